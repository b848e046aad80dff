"""JAX's arrays: those that have values, its tracers, and the buffers that a compiled function lends to a callback."""

import math
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from typing import Any, NoReturn

import numpy as np

from .._errors import bad_value, described
from ._host import Array, Library, out_of_memory

# Fewer entries than this are sent from the host, which spares JAX a compilation for their shape.
_WORTH_COMPILING = 1 << 20


class JaxLibrary(Library):
    """JAX names no stream, so a call waits for its arrays, and then for its own work."""

    def __init__(self, device: Any) -> None:
        self.jax, self.device = sys.modules["jax"], device
        self.functions, self.description = self.jax.numpy, f"a JAX array on {device}"
        self.is_remote = device is None or device.platform != "cpu"
        self.gpu = device.local_hardware_id if device and self.is_remote else None

    @contextmanager
    def current(self) -> Iterator[None]:
        with self.jax.enable_x64(True), self.jax.ensure_compile_time_eval(), self.jax.default_device(self.device):
            yield

    def kind(self, array: Array) -> Any:
        return "f" if self.functions.issubdtype(array.dtype, self.functions.floating) else array.dtype.kind

    def usual(self, dtype: str) -> str:
        return str(self.jax.dtypes.canonicalize_dtype(dtype))

    def cast(self, array: Array, dtype: str, may_stride: bool = False) -> Array:
        if array.dtype == dtype:
            return array
        with self.current():
            return array.astype(dtype)

    def full(self, shape: tuple[int, ...], value: float, dtype: str) -> Array:
        # A copy of an array that is not committed to its device would go to the default one.
        return self.from_numpy(super().full(shape, value, dtype))

    def capsule(self, array: Array) -> object:
        return array.block_until_ready().__dlpack__()

    def from_numpy(self, array: Array) -> Array:
        with self.current():
            return self.jax.device_put(array, self.device)

    def to_numpy(self, array: Array) -> Array:
        is_foreign = self.kind(array) == "f" and array.dtype.itemsize < 4
        return np.asarray(array, np.float32 if is_foreign else None)

    def ordering(self) -> dict[str, object]:
        return {"then_wait": True}

    def _empty(self, shape: tuple[int, ...], dtype: str) -> Array:
        """Nothing has read the new array's memory, so it can still be written."""
        if self.gpu is None or math.prod(shape) < _WORTH_COMPILING:
            return self.from_numpy(np.empty(shape, dtype))
        try:
            with self.current():
                return self.functions.zeros(shape, dtype, device=self.device).block_until_ready()
        except self.jax.errors.JaxRuntimeError as error:
            raise (out_of_memory(error, shape, dtype) if "RESOURCE_EXHAUSTED" in str(error) else error) from None


class TracedLibrary(JaxLibrary):
    is_traced = True

    def __init__(self) -> None:
        super().__init__(None)
        self.description = "a traced JAX array"

    def current(self) -> Any:
        return nullcontext()

    def cast(self, array: Array, dtype: str, may_stride: bool = False) -> Array:
        return self.jax.lax.stop_gradient(self.rounded(array, dtype))

    def rounded(self, array: Array, dtype: str) -> Array:
        return array.astype(self.usual(dtype))

    def full(self, shape: tuple[int, ...], value: float, dtype: str) -> Array:
        return self.functions.full(shape, value, self.usual(dtype))

    def from_numpy(self, array: Array) -> Array:
        return self.functions.asarray(array)

    def needs_gradient(self, array: Array) -> bool:
        return isinstance(array, self.jax.core.Tracer)

    def _refuse(self, *_: object) -> NoReturn:
        message = (
            "an array is being traced, as by jax.jit or jax.grad; those can follow only nearkin.nearest, and "
            "nearkin.neighbor_list with `fixed_n_pairs` or `padded_to`, and not a cutoff that is one traced number"
        )
        raise described(ValueError(message))

    capsule = to_numpy = _empty = _refuse  # type: ignore[assignment]


class LentBuffers(Library):
    """Those of one callback."""

    def __init__(self, context: Any, first: Array) -> None:
        kind, number = first.__dlpack_device__()
        self.gpu, self.context = None if kind == 1 else number, context
        # JAX clears any exception when a used one is freed, so they outlive those that the callback raises.
        self.capsules: list[object] = []

    def capsule(self, array: Array) -> object:
        self.capsules.append(array.__dlpack__())
        return self.capsules[-1]

    def ordering(self) -> dict[str, object]:
        return {} if self.gpu is None else {"stream": self.context.stream}


library_on, traced_library = cache(JaxLibrary), cache(TracedLibrary)


def library_of(jax: Any, array: Array, name: str) -> Library:
    if isinstance(array, jax.core.Tracer):
        return traced_library()
    device, *others = array.devices()
    if others or not (device.platform == "cpu" or "cuda" in device.client.platform_version.lower()):
        raise bad_value(name, f"is on {', '.join(map(str, array.devices()))}; move it to the CPU or one NVIDIA GPU")
    return library_on(device)
