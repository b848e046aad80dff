"""The particles and the targets of a search, checked."""

from copy import copy
from typing import Any

from ._arguments import Points, indices, is_number, is_wide, needs_gradient, reals
from ._cells import Cells
from ._errors import bad_value, described
from ._libraries import Array, ArrayLike, Library


class Particles:
    """`gpu` is where the work is done, and `arguments` are those of a compiled search that can take them."""

    __slots__ = ("arguments", "batch", "cells", "gpu", "points")

    def __init__(self, positions: ArrayLike, cells: Cells, batch: ArrayLike | None, gpu: int | None) -> None:
        self.points = points = Points(positions, "positions", gpu)
        self.cells = cells
        self.batch: Array | None = None if batch is None else indices(batch, "batch", points.library, points.count)
        self.gpu = gpu if points.library.gpu is None else points.library.gpu
        self.arguments = (points.dtype, points.dimensions)

    def is_too_narrow(self, targets: ArrayLike, cutoff: ArrayLike = None, target_radii: ArrayLike = None) -> bool:
        """Whether the positions' type would round these. One cutoff for all is never rounded, unless radii join it."""
        if self.points.dtype == "float64":
            return False
        if target_radii is None and cutoff is not None and is_number(cutoff, "cutoff"):
            cutoff = None
        return is_wide(targets, "targets") or is_wide(cutoff, "cutoff") or is_wide(target_radii, "target_radii")

    def widened(self) -> "Particles":
        """The same particles, for a search in float64."""
        wide = copy(self)
        wide.points, wide.arguments = self.points.widened(self.gpu), ("float64", self.points.dimensions)
        return wide

    def capsules(self) -> dict[str, object]:
        points, library = self.points, self.points.library
        if self.batch is None:
            cells = self.cells.of_one(points.dimensions)
        else:
            cells = self.cells.of_batch(points.dimensions, library, self.batch)
        return {"positions": library.capsule(points.array), "cells": cells, "batch": library.optional(self.batch)}

    def needs_gradient(self) -> bool:
        return self.points.library.needs_gradient(self.points.given) or needs_gradient(self.cells.tensor, "cell")


class Targets:
    """Separate points with their radii and batch indices, or indices of particles."""

    __slots__ = ("batch", "count", "indices", "points", "radii")

    def __init__(
        self,
        sources: Points,
        gpu: int | None,
        targets: ArrayLike | None,
        target_indices: ArrayLike | None,
        target_radii: ArrayLike | None = None,
        target_batch: ArrayLike | None = None,
    ) -> None:
        self.points: Points | None = None
        self.indices: Array | None = None
        self.radii: Array | None = None
        self.batch: Array | None = None
        self.count = sources.count
        if targets is not None and target_indices is not None:
            raise bad_value("targets", "and target_indices are both given; give separate points or particles, not both")
        if targets is not None:
            self.points = points = Points(targets, "targets", gpu, like=sources)
            self.count = points.count
            if target_radii is not None:
                self.radii = reals(target_radii, "target_radii", points)
            if target_batch is not None:
                self.batch = indices(target_batch, "target_batch", sources.library, points.count)
        elif target_radii is not None or target_batch is not None:
            message = "target_radii and target_batch belong to separate points; give `targets` too"
            raise described(ValueError(message), "targets")
        elif target_indices is not None:
            self.indices = indices(target_indices, "target_indices", sources.library)
            self.count = len(self.indices)

    def capsules(self, library: Library) -> dict[str, object]:
        return {
            "points": self.points and library.capsule(self.points.array),
            "indices": library.optional(self.indices),
            "radii": library.optional(self.radii),
            "batch": library.optional(self.batch),
        }


def targets_among(particles: Particles, *arguments: Any) -> Targets | None:
    """The targets of these four arguments, or None for all particles."""
    points, picks, radii, batch = arguments
    if points is None and picks is None and radii is None and batch is None:
        return None
    targets = Targets(particles.points, particles.gpu, points, picks, radii, batch)
    if points is not None and (batch is None) != (particles.batch is None):
        raise bad_value(
            "target_batch", "gives the system of each of `targets`; give it if and only if there is a batch"
        )
    return targets
