"""The usual call of `neighbor_list`, on arrays that the compiled half can take as they are.

Converting and checking arguments takes longer than a small search. So this only looks at types and shapes, and leaves
whatever else it meets, errors included, to the general path.
"""

from traceback import walk_tb
from typing import Any

import numpy as np

from . import _core, _edges, _frameworks
from ._arguments import clipped
from ._devices import borrow
from ._libraries import HOST, Library, _torch

_SETTINGS: dict[str, dict[str, object]] = {real: {"dtype": real, "dimensions": 3} for real in ("float32", "float64")}
_REALS = {np.dtype(real): real for real in _SETTINGS}
_FLOAT64 = np.dtype(float)


def _of_tensors(torch: Any, positions: Any, cell: Any, pbc: Any, batch: Any) -> tuple[Library, str] | None:
    """Their library and the positions' type, if they are plain."""
    dtype, tensor = positions.dtype, torch.Tensor
    real = "float64" if dtype is torch.float64 else "float32" if dtype is torch.float32 else None
    if not real or positions.is_neg() or torch.autograd.forward_ad._current_level >= 0:
        return None
    if cell is not None and (type(cell) is not tensor or cell.is_neg()):
        return None
    if pbc is not None and type(pbc) is not tensor:
        return None
    if batch is not None and (type(batch) is not tensor or batch.dtype not in (torch.int64, torch.int32)):
        return None
    if not (positions.is_cpu or (positions.is_cuda and not torch.version.hip)):
        return None
    return _torch.library_on(None if positions.is_cpu else positions.get_device()), real


def _attach_gradients(
    library: Library, results: _edges.Arrays, quantities: str, positions: Any, cell: Any, batch: Any
) -> None:
    from ._autograd import attach

    cells = None
    if cell is not None and cell.requires_grad:
        cells = (cell[None] if batch is None else cell).to(positions.device)
    systems = None if cells is None or len(cells) == 1 else clipped(library, batch)
    attach(results, quantities, (positions, None, cells), systems, is_padded=False)


def _is_from_a_capsule(error: Exception) -> bool:
    *_, (frame, _) = walk_tb(error.__traceback__)
    return frame.f_code is Library.arguments.__code__


def neighbor_list(positions: Any, cutoff: float, cell: Any, pbc: Any, batch: Any, half: bool, quantities: str) -> Any:
    """None unless it has the answer. Tensors are not being traced."""
    if type(positions) is np.ndarray:
        library, real, has_gradients = HOST, _REALS.get(positions.dtype), False
        if not real or batch is not None or (pbc is not None and type(pbc) is not np.ndarray):
            return None
        if cell is not None and (type(cell) is not np.ndarray or cell.dtype is not _FLOAT64):
            return None
    elif (operator := _frameworks.operator) and type(positions) is operator.Tensor:
        if not (found := _of_tensors(operator.torch, positions, cell, pbc, batch)):
            return None
        library, real = found
        has_gradients = positions.requires_grad or (cell is not None and cell.requires_grad)
    else:
        return None

    shape = positions.shape
    if len(shape) != 2 or shape[1] != 3 or not quantities or quantities.strip("ijSDd"):
        return None
    if batch is None:
        fits = pbc is None if cell is None else cell.shape == (3, 3) and (pbc is None or pbc.shape == (3,))
    else:
        fits = batch.shape == shape[:1] and batch.device == positions.device and cell is not None
        fits = fits and cell.shape[1:] == (3, 3) and (pbc is None or pbc.shape in (cell.shape[:2], (1, 3)))
    if not fits:
        return None

    arrays = {"positions": positions, "cell": cell, "pbc": pbc, "batch": batch}
    letters, ends, is_differentiable = quantities, "int64", False
    if has_gradients:
        arrays["positions"], arrays["cell"] = positions.detach(), None if cell is None else cell.detach()
        is_differentiable = operator.torch.is_grad_enabled() and quantities.strip("ijS") != ""
    if is_differentiable:
        letters, ends = "ijSDd" if "d" in quantities else "ijSD", "int64" if {"i", "j"} & set(quantities) else "int32"
    options = {"cutoff": cutoff, "half": half, "quantities": letters, "ordered": True}
    try:
        with borrow(_core.Search, library.gpu, _SETTINGS[real]) as search:
            results, _ = _edges.find(search, library, arrays, options, _edges.Wanted(letters, shape[0], 3, real, ends))
    except (BufferError, RuntimeError, ValueError) as error:
        # What has no capsule, or what the compiled half refuses, may have another form or a better message. But a
        # signal handler's exception must end the call.
        if not (hasattr(error, "argument") or _is_from_a_capsule(error)):
            raise
        return None
    if is_differentiable:
        _attach_gradients(library, results, quantities, positions, cell, batch)
    return results[quantities] if len(quantities) == 1 else tuple(map(results.get, quantities))
