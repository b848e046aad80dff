"""Vectors and distances as PyTorch operations on i, j and S, so that they can be differentiated any number of times.

They follow the pair formula in float64 and are then rounded, as the compiled half's are.
"""

from typing import Any

from ._libraries import Array
from ._particles import Particles, Targets


def _cell_vectors(particles: Particles, library: Any) -> Array | None:
    """Of shape (systems, dimensions, dimensions)."""
    cells, dimensions = particles.cells, particles.points.dimensions
    if cells.vectors is None:
        return None
    cell = library.from_numpy(cells.vectors) if cells.tensor is None else cells.tensor.to(library.device).double()
    return (cell.expand(dimensions).diag() if cell.ndim < 2 else cell).reshape(-1, dimensions, dimensions)


def _vectors(particles: Particles, targets: Targets | None, i: Array, j: Array, shifts: Array) -> Array:
    library: Any = particles.points.library
    positions = origins = particles.points.given.double()
    if targets and targets.points:
        points = targets.points
        origins = points.given if library.torch.is_tensor(points.given) else points.array
        origins = origins.to(positions.device, library.dtypes[points.dtype]).double()
    elif targets:
        origins = positions.index_select(0, targets.indices)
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


def measure(particles: Particles, targets: Targets | None, results: dict[str, Array], quantities: str) -> None:
    """Adds D, and d if it is wanted, to `results`. Those have i, j and S of edges, or j and S of padded rows."""
    library: Any = particles.points.library
    i, j, shifts = results["i"], results["j"], results["S"]
    if i is None:
        i, slots = (j >= 0).nonzero(as_tuple=True)
        found = _vectors(particles, targets, i, j[i, slots], shifts[i, slots])
        vectors = found.new_zeros(shifts.shape).index_put((i, slots), found)
        distances = _lengths(vectors).masked_fill(j < 0, float("inf")) if "d" in quantities else None
    else:
        vectors = _vectors(particles, targets, i, j, shifts)
        distances = _lengths(vectors) if "d" in quantities else None
    dtype = library.dtypes[particles.points.dtype]
    results.update(D=vectors.to(dtype), d=None if distances is None else distances.to(dtype))
