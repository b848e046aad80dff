"""A search that is kept between steps."""

from typing import Any, cast

from . import _core, _queries
from ._arguments import named
from ._cells import Cells
from ._devices import choose_gpu, runner
from ._kept import Kept
from ._particles import Particles, targets_among
from ._places import Array, ArrayLike, TorchPlace


class Search(Kept):
    """Particles that are ready for queries. It keeps its tree between queries and its scratch between updates.

    The arguments are those of `neighbor_list`. It copies them, so yours may change at once. Each query returns new
    arrays. Threads may share a search, and take turns on it.

    >>> search = nearkin.Search([[0.5], [5.0]], cell=[10.0])
    >>> search.neighbor_list(2.0, quantities="j").tolist()
    []
    >>> search.update([[0.5], [9.5]])
    >>> search.neighbor_list(2.0, quantities="j").tolist()
    [1, 0]
    """

    def __init__(
        self,
        positions: ArrayLike,
        cell: ArrayLike | None = None,
        pbc: ArrayLike | None = None,
        batch: ArrayLike | None = None,
        *,
        device: object = None,
    ) -> None:
        super().__init__()
        self._device, self._cells = device, Cells(cell, pbc)
        self._batch: Array | None = None
        particles = self._checked(positions, batch)
        self._take(particles, _core.Search(runner(particles.gpu), *particles.arguments))

    def _checked(self, positions: ArrayLike, batch: ArrayLike | None) -> Particles:
        gpu = choose_gpu(self._device, positions)
        particles = Particles(positions, self._cells, self._batch if batch is None else batch, gpu)
        if batch is not None:
            place, indices = particles.points.place, cast(Array, particles.batch)
            with place.current():
                self._batch = particles.batch = indices.clone() if isinstance(place, TorchPlace) else indices.copy()
        return particles

    def _take(self, particles: Particles, search: _core.Search) -> None:
        points, capsules = particles.points, particles.capsules()
        try:
            search.update(points.place.stream(), capsules)
        except ValueError as error:
            raise named(error) from None
        # Only a gradient reads the positions again.
        points.array, points.given = None, points.given.clone() if isinstance(points.place, TorchPlace) else None
        self._particles, self._search = particles, search

    def update(
        self,
        positions: ArrayLike,
        cell: ArrayLike | None = None,
        pbc: ArrayLike | None = None,
        batch: ArrayLike | None = None,
    ) -> None:
        """Takes new positions, whose number may change. What is left out keeps the value that it had when last given.

        On a GPU, a coordinate that is not finite may be reported only by the next query.
        """
        with self._turn():
            self._cells = Cells(cell, pbc, self._cells)
            earlier, particles = self._particles, self._checked(positions, batch)
            fits = (particles.gpu, particles.arguments) == (earlier.gpu, earlier.arguments)
            self._take(particles, self._search if fits else _core.Search(runner(particles.gpu), *particles.arguments))

    def neighbor_list(
        self,
        cutoff: ArrayLike,
        *,
        half: bool = False,
        quantities: str = "ijS",
        rule: str | None = None,
        at_most: int | None = None,
        sorted: bool = False,
        with_self: bool = False,
        targets: ArrayLike | None = None,
        target_indices: ArrayLike | None = None,
        target_radii: ArrayLike | None = None,
        target_batch: ArrayLike | None = None,
    ) -> Any:
        """As `nearkin.neighbor_list`."""
        with self._turn():
            chosen = targets_among(self._particles, targets, target_indices, target_radii, target_batch)
            form = (half, with_self, sorted)
            query = _queries.within(self._particles, chosen, cutoff, rule, at_most, quantities, form)
            return _queries.run(self._search, self._particles, query, is_new=False)

    def nearest(
        self,
        k: int,
        *,
        cutoff: ArrayLike | None = None,
        quantities: str = "dj",
        with_self: bool = False,
        targets: ArrayLike | None = None,
        target_indices: ArrayLike | None = None,
        target_radii: ArrayLike | None = None,
        target_batch: ArrayLike | None = None,
    ) -> Any:
        """As `nearkin.nearest`."""
        with self._turn():
            chosen = targets_among(self._particles, targets, target_indices, target_radii, target_batch)
            query = _queries.nearest(self._particles, chosen, k, cutoff, with_self, quantities)
            return _queries.run(self._search, self._particles, query, is_new=False)

    def histogram(
        self,
        edges: ArrayLike,
        *,
        targets: ArrayLike | None = None,
        target_indices: ArrayLike | None = None,
        target_batch: ArrayLike | None = None,
    ) -> Array:
        """As `nearkin.histogram`."""
        with self._turn():
            chosen = targets_among(self._particles, targets, target_indices, None, target_batch)
            return _queries.histogram(self._search, self._particles, chosen, edges, is_new=False)
