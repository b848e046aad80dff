"""A search that is kept between steps."""

import threading
from typing import Any

from . import _core, _queries
from ._arguments import named
from ._cells import Cells
from ._devices import choose_gpu, runner
from ._particles import Particles, targets_among
from ._places import Array, ArrayLike, TorchPlace


class Search:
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
        self._lock, self._device = threading.Lock(), device
        particles = Particles(positions, Cells(cell, pbc), batch, choose_gpu(device, positions))
        self._take(particles, _core.Search(runner(particles.gpu), *particles.arguments))

    def _take(self, particles: Particles, search: _core.Search) -> None:
        points, capsules = particles.points, particles.capsules()
        try:
            search.update(points.place.stream(), capsules)
        except ValueError as error:
            raise named(error) from None
        # Later calls read these: a gradient needs the positions, and an update the batch.
        is_torch = isinstance(points.place, TorchPlace)
        points.array, points.given = None, points.given.clone() if is_torch else None
        if particles.batch is not None:
            particles.batch = particles.batch.clone() if is_torch else particles.batch.copy()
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
        with self._lock:
            earlier, gpu = self._particles, choose_gpu(self._device, positions)
            batch = earlier.batch if batch is None else batch
            particles = Particles(positions, Cells(cell, pbc, earlier.cells), batch, gpu)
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
        with self._lock:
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
        with self._lock:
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
        with self._lock:
            chosen = targets_among(self._particles, targets, target_indices, None, target_batch)
            return _queries.histogram(self._search, self._particles, chosen, edges, is_new=False)
