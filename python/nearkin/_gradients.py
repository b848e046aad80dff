"""Vectors and distances as PyTorch operations on i, j and S, so that they can be differentiated any number of times.

They follow the pair formula in float64 and are then rounded, as the compiled half's are.
"""

from typing import Any

from ._arguments import needs_gradient, refuse_gradients
from ._libraries import Array, TorchLibrary
from ._particles import Particles, Targets


def are_needed(particles: Particles, targets: Targets) -> bool:
    """Whether D and d must have a gradient. It refuses one that the positions' library would lose."""
    library, cell, points = particles.points.library, particles.cells.tensor, targets.points and targets.points.given
    if not isinstance(library, TorchLibrary):
        refuse_gradients(f"{library.description}, like the positions,", cell=cell, targets=points)
        return False
    of_positions = library.needs_gradient(particles.points.given)
    return of_positions or needs_gradient(cell, "cell") or needs_gradient(points, "targets")


def _cell_vectors(particles: Particles, library: Any) -> Array | None:
    """Of shape (systems, dimensions, dimensions)."""
    cells, dimensions = particles.cells, particles.points.dimensions
    if cells.vectors is None:
        return None
    cell = library.from_numpy(cells.vectors) if cells.tensor is None else cells.tensor.to(library.device).double()
    return (cell.expand(dimensions).diag() if cell.ndim < 2 else cell).reshape(-1, dimensions, dimensions)


def _vectors(particles: Particles, targets: Targets, i: Array, j: Array, shifts: Array) -> Array:
    library: Any = particles.points.library
    positions = origins = particles.points.given.double()
    if points := targets.points:
        origins = points.given if library.torch.is_tensor(points.given) else points.array
        origins = origins.to(positions.device, library.dtypes[points.dtype]).double()
    elif targets.arrays:
        origins = positions.index_select(0, targets.arrays["target_indices"])
    vectors = positions.index_select(0, j) - origins.index_select(0, i)
    cell = _cell_vectors(particles, library)
    if cell is None:
        return vectors
    systems = None if particles.batch is None else particles.batch.index_select(0, j)
    axes = [axis if systems is None else axis.index_select(0, systems) for axis in cell.unbind(1)]
    return vectors + sum(shift[:, None] * axis for shift, axis in zip(shifts.unbind(1), axes, strict=True))


def _lengths(vectors: Array) -> Array:
    """A length of zero has derivatives of zero, where a plain square root would make them NaN."""
    squares = sum(component * component for component in vectors.unbind(-1))
    is_zero = squares == 0
    return squares.masked_fill(is_zero, 1).sqrt().masked_fill(is_zero, 0)  # type: ignore[union-attr]


def measure(particles: Particles, targets: Targets, results: dict[str, Array], quantities: str) -> None:
    """Adds D, and d if it is wanted, to `results`. Those have i, j and S of edges, or j and S of padded rows."""
    library: Any = particles.points.library
    j, shifts, dtype = results["j"], results["S"], library.dtypes[particles.points.dtype]
    if "i" in results:
        vectors = _vectors(particles, targets, results["i"], j, shifts)
    else:
        i, slots = (j >= 0).nonzero(as_tuple=True)
        found = _vectors(particles, targets, i, j[i, slots], shifts[i, slots])
        vectors = found.new_zeros(shifts.shape).index_put((i, slots), found)
    results["D"] = vectors.to(dtype)
    if "d" in quantities:
        distances = _lengths(vectors)
        results["d"] = (distances if "i" in results else distances.masked_fill(j < 0, float("inf"))).to(dtype)
