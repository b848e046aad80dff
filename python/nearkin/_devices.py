"""The device that a call runs on, and the scratch that the one-line calls keep."""

import re
import sys
from typing import Any, Generic, TypeVar

import numpy as np

from . import _core
from ._places import Array, ArrayLike, Place, locate

Worker = TypeVar("Worker")

# On the CPU, no more than this is kept for each kind of call. A GPU's pool would hold on to the memory anyway.
_MOST_HOST_BYTES = 64 << 20

_runners: dict[int, _core.Runner] = {}
_spares: "dict[tuple[type, int | None], Loan[Any]]" = {}


def choose_gpu(device: object, positions: ArrayLike) -> int | None:
    """The GPU that `device` names, or None for the CPU. It is also None where the positions are left to decide."""
    if device is None:
        return None
    found = re.fullmatch(r"cpu|(cuda)(?::(\d{1,4}))?", str(device).lower())
    if not found:
        raise ValueError(f"device is {device!r}; it must be 'cpu', 'cuda' or such as 'cuda:1'")
    place, _ = locate(positions, "positions")
    gpu = None if not found[1] else int(found[2]) if found[2] else place.gpu or 0
    if place.gpu not in (None, gpu):
        raise ValueError(f"device is {device!r}, and positions is {place.description}; leave `device` out")
    return gpu


def runner(gpu: int | None) -> _core.Runner:
    """The one for a GPU, or a new one for the CPU, which counts its own memory."""
    if gpu is None:
        return _core.Runner(None, [])
    return _runners.get(gpu) or _runners.setdefault(gpu, _core.Runner(gpu, [str(folder) for folder in sys.path]))


def on_host(place: Place, array: Array) -> Array:
    """A small array as NumPy's. From a GPU that is in use, the compiled half fetches it sooner than its library."""
    known = None if place.gpu is None else _runners.get(place.gpu)
    if known and 0 not in array.shape and (dtype := place.plain_type(array)):
        return np.ndarray(array.shape, dtype, known.download(place.stream(), place.capsule(place.cast(array, dtype))))
    return place.to_numpy(array)


class Loan(Generic[Worker]):
    """An object of the compiled half that one call has to itself."""

    def __init__(self, kind: type[Worker], gpu: int | None, arguments: tuple[Any, ...]) -> None:
        self.gpu, self.arguments, self.runner = gpu, arguments, runner(gpu)
        self.worker = kind(self.runner, *arguments)  # type: ignore[call-arg]

    def keep(self) -> None:
        """Leaves it, with its scratch, for the next call."""
        if self.gpu is not None or self.runner.memory_in_use() <= _MOST_HOST_BYTES:
            _spares[type(self.worker), self.gpu] = self


def borrow(kind: type[Worker], gpu: int | None, arguments: tuple[Any, ...]) -> Loan[Worker]:
    """The spare one if it was made from the same arguments, or else a new one."""
    spare = _spares.pop((kind, gpu), None)
    return spare if spare and spare.arguments == arguments else Loan(kind, gpu, arguments)


def release_memory() -> None:
    """Frees the scratch that the one-line calls keep for later ones, and gives GPU memory back to the driver.

    A `Search` or a `PairList` holds its own until it is deleted.

    >>> nearkin.release_memory()
    """
    _spares.clear()
    for known in list(_runners.values()):
        known.trim_memory()
