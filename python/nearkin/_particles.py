"""The particles and the targets of a search, checked."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from . import _core
from ._arguments import Points, call, indices, reals
from ._cells import Cells
from ._devices import borrow
from ._errors import bad_value, described
from ._libraries import Array, ArrayLike


class Particles:
    """The particles of one call. `settings` are those of a compiled search that can take them."""

    def __init__(self, points: Points, cells: Cells, batch: Array | None) -> None:
        self.points, self.cells, self.batch = points, cells, batch
        self.settings: dict[str, object] = {"dtype": points.dtype, "dimensions": points.dimensions}

    def widened(self) -> "Particles":
        """The same particles, for a search in float64."""
        return Particles(self.points.widened(), self.cells, self.batch)

    def search(self) -> AbstractContextManager[_core.Search]:
        return borrow(_core.Search, self.points.gpu, self.settings)

    def call(self, method: Callable[[Any], Any], arrays: dict[str, Array], others: dict[str, object]) -> Any:
        """Calls a method of that search. It takes the particles first, unless their array has been dropped."""
        points, cells, batch = self.points, self.cells, self.batch
        library, dimensions = points.library, points.dimensions
        if points.array is not None:
            others["cells"] = cells.of_one(dimensions) if batch is None else cells.of_batch(dimensions, library, batch)
        return call(method, library, {"positions": points.array, "batch": batch, **arrays}, others)


def checked(positions: ArrayLike, cells: Cells, batch: ArrayLike | None, device: object) -> Particles:
    points = Points(positions, "positions", device)
    return Particles(points, cells, None if batch is None else indices(batch, "batch", points.library, points.count))


class Targets:
    """All particles, some of them, or separate `points`. `arrays` has the arguments that are given, by their names."""

    def __init__(
        self, sources: Points, targets: ArrayLike, picks: ArrayLike, radii: ArrayLike = None, batch: ArrayLike = None
    ) -> None:
        self.points: Points | None = None
        self.arrays: dict[str, Array] = {}
        self.count = sources.count
        if targets is not None and picks is not None:
            raise bad_value("targets", "and target_indices are both given; give separate points or particles, not both")
        if targets is not None:
            self.points = points = Points(targets, "targets", like=sources)
            self.count, self.arrays["targets"] = points.count, points.array
            if radii is not None:
                self.arrays["target_radii"] = reals(radii, "target_radii", points, exact=True)
            if batch is not None:
                self.arrays["target_batch"] = indices(batch, "target_batch", sources.library, points.count)
        elif radii is not None or batch is not None:
            message = "target_radii and target_batch belong to separate points; give `targets` too"
            raise described(ValueError(message), "targets")
        elif picks is not None:
            self.arrays["target_indices"] = picks = indices(picks, "target_indices", sources.library)
            self.count = len(picks)
