"""The derivatives of the D and d that a search has written, in eager PyTorch.

The vectors are linear in the positions, the targets and the cells. The compiled half does the transpose of that map in
one pass, and the map itself is the derivative of its transpose, so they can be differentiated any number of times.
"""

from typing import Any

import torch
from torch import Tensor

from . import _core
from ._arguments import needs_gradient
from ._devices import shared_runner
from ._formula import Ends, directions, rows_of
from ._libraries import _torch
from ._particles import Particles, Targets

Counts = tuple[int, int | None, int | None]
"""Those of the particles, of any separate targets and of any cells that have a gradient."""


def _pull_back(
    ends: Ends, counts: Counts, vectors: Tensor, by_vectors: Tensor | None, by_distances: Tensor | None
) -> Any:
    library = _torch.library_on(vectors.get_device() if vectors.is_cuda else None)
    dimensions, dtype = vectors.shape[1], "float32" if vectors.dtype is torch.float32 else "float64"
    shapes = {"by_positions": (dimensions,), "by_targets": (dimensions,), "by_cell": (dimensions, dimensions)}
    wanted = {name: (count, *shapes[name]) for name, count in zip(shapes, counts, strict=True) if count is not None}
    results = library.results({name: (shape, dtype) for name, shape in wanted.items()})
    arrays = {"i": ends.i, "j": ends.j, "S": ends.shifts, "batch": ends.systems, "D": vectors.detach(), **results}
    for name, gradient in ("by_D", by_vectors), ("by_d", by_distances):
        arrays[name] = None if gradient is None else library.cast(gradient, dtype)
    _core.pull_back(shared_runner(library.gpu), library.arguments(arrays, {"may_be_captured": True}))
    return tuple(map(results.get, shapes))


def _is_plain(*gradients: Tensor | None) -> bool:
    """Whether the compiled half may take them. A GPU adds in any order."""
    for gradient in gradients:
        if gradient is not None:
            if _torch.is_traced(torch, gradient) or not _torch.has_memory(gradient):
                return False
            if gradient.is_cuda and torch.are_deterministic_algorithms_enabled():
                return False
    return True


def _spread(ends: Ends, counts: Counts, vectors: Tensor, gradient: Tensor) -> Any:
    if _is_plain(gradient):
        return _Spread.apply(ends, counts, vectors.detach(), gradient)
    spread = ends.pulled_back(gradient, *counts)
    if ends.is_padded and len(vectors):
        poison = 0 * vectors.detach()[0, 0]
        return tuple(each if each is None else each + poison for each in spread)
    return tuple(spread)


def _gathered(ends: Ends, counts: Counts, like: Tensor, *changes: Tensor | None) -> Tensor:
    """The change in the vectors. One that is None is zero."""
    positions, targets, cells = (None if change is None else change.to(like.dtype) for change in changes)
    positions = like.new_zeros(counts[0], like.shape[1]) if positions is None else positions
    if targets is None and counts[1] is not None:
        targets = like.new_zeros(counts[1], like.shape[1])
    return ends.vectors(positions, targets, cells)


class _Spread(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, ends: Ends, counts: Counts, vectors: Tensor, gradient: Tensor) -> Any:
        ctx.given = ends, counts, vectors
        ctx.set_materialize_grads(False)
        return _pull_back(ends, counts, vectors, gradient, None)

    @staticmethod
    def backward(ctx: Any, *changes: Tensor | None) -> Any:
        return None, None, None, _gathered(*ctx.given, *changes)

    @staticmethod
    def jvp(ctx: Any, *changes: Any) -> Any:
        ends, counts, vectors = ctx.given
        return _spread(ends, counts, vectors, changes[3])


class _Measured(torch.autograd.Function):
    """Gives the vectors and any distances that were `found` the derivatives of the formula."""

    @staticmethod
    def forward(ctx: Any, ends: Ends, found: list[Tensor], *inputs: Tensor | None) -> Any:
        ctx.counts = tuple(None if each is None else each.shape[0] for each in inputs)
        ctx.is_padded, ctx.outputs = ends.is_padded, len(found)
        saved = found[0], ends.i, ends.j, ends.shifts, ends.systems
        ctx.save_for_backward(*saved)
        ctx.save_for_forward(*saved)
        ctx.set_materialize_grads(False)
        return tuple(found)

    @staticmethod
    def backward(ctx: Any, by_vectors: Tensor | None, by_distances: Tensor | None = None) -> Any:
        vectors, *arrays = ctx.saved_tensors
        ends = Ends(*arrays, ctx.is_padded)  # type: ignore[call-arg]
        is_last = not torch.is_grad_enabled() and torch.autograd.forward_ad._current_level < 0
        if is_last and _is_plain(by_vectors, by_distances):
            return None, None, *_pull_back(ends, ctx.counts, vectors, by_vectors, by_distances)
        if by_distances is not None:
            along = by_distances[:, None] * directions(vectors)
            by_vectors = along if by_vectors is None else by_vectors + along
        return None, None, *((None,) * 3 if by_vectors is None else _spread(ends, ctx.counts, vectors, by_vectors))

    @staticmethod
    def jvp(ctx: Any, *changes: Any) -> Any:
        vectors, *arrays = ctx.saved_tensors
        change = _gathered(Ends(*arrays, ctx.is_padded), ctx.counts, vectors, *changes[2:])  # type: ignore[call-arg]
        return (change, (change * directions(vectors)).sum(-1))[: ctx.outputs]


def attach_gradients(
    particles: Particles, targets: Targets, results: dict[str, Tensor], quantities: str, is_padded: bool
) -> None:
    """As `attach`, for the arguments of a query."""
    positions, origins, cells = particles.points.given, None, None
    if points := targets.points:
        origins = points.given if torch.is_tensor(points.given) else points.array
    elif targets.arrays:
        picks = targets.arrays["target_indices"].clamp(0, len(positions))
        origins = torch.cat([positions, positions.new_zeros(1, positions.shape[1])]).index_select(0, picks)
    if needs_gradient(particles.cells.cell, "cell"):
        cells = particles.cells.differentiable().to(positions.device)  # type: ignore[union-attr]
    systems = None if cells is None or len(cells) == 1 else particles.batch
    attach(results, quantities, (positions, origins, cells), systems, is_padded)


def attach(
    results: dict[str, Tensor],
    quantities: str,
    inputs: tuple[Tensor, Tensor | None, Tensor | None],
    systems: Tensor | None,
    is_padded: bool,
) -> None:
    """`results` have i, j, S and D of edges, or j, S and D of padded rows. They become differentiable in the `inputs`:
    the positions, any separate targets and any cells."""
    j, shifts = results["j"], results["S"]
    found, are_rows = [results[letter] for letter in "Dd" if letter in results], j.ndim == 2
    if are_rows:
        ends = Ends(rows_of(j), j.flatten(), shifts.flatten(0, 1), systems, True)
        found = [each.flatten(0, 1).detach() for each in found]
    else:
        ends = Ends(results["i"], j, shifts, systems, is_padded)
    vectors, *distances = _Measured.apply(ends, found, *inputs)
    # The caller may change what it gets in place, and the backward reads the vectors.
    if "D" in quantities:
        results["D"] = vectors.view(shifts.shape).clone() if are_rows else vectors.clone()
    if distances:
        results["d"] = distances[0].view(j.shape) if are_rows else distances[0]
