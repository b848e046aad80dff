"""A search that is kept between steps."""

from typing import Any

from . import _core, _queries
from ._arguments import explain_clipped
from ._cells import Cells
from ._devices import choose_gpu, runner
from ._errors import described
from ._libraries import Array, ArrayLike, Library, TorchLibrary
from ._locked import Locked
from ._particles import Particles, targets_among


def _copy(library: Library, array: Array) -> Array:
    with library.current():
        return array.clone() if isinstance(library, TorchLibrary) else array.copy()


def _update(search: _core.Search, particles: Particles) -> None:
    capsules = particles.capsules()
    try:
        search.update(particles.points.library.stream(), capsules)
    except ValueError as error:
        explain_clipped(error, particles.points.library, batch=particles.batch)
        raise
    particles.points.array = None


class Search(Locked):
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
            self._batch = particles.batch = _copy(particles.points.library, particles.batch)
        return particles

    def _take(self, particles: Particles, search: _core.Search) -> None:
        self._wide: tuple[_core.Search, Particles] | None = None
        self._is_ready = False
        _update(search, particles)
        # Only a gradient, or a search in a wider type, reads the positions again.
        points = particles.points
        is_read_again = isinstance(points.library, TorchLibrary) or points.dtype == "float32"
        points.given = _copy(points.library, points.given) if is_read_again else None
        self._particles, self._search, self._is_ready = particles, search, True

    def _fit_for(self, *lengths: ArrayLike) -> tuple[_core.Search, Particles]:
        """The search, or a second one in float64 if its type would round the targets or the radii."""
        if not self._is_ready:
            raise described(ValueError("the search is empty, because its last update failed; update it again"))
        if not self._particles.is_too_narrow(*lengths):
            return self._search, self._particles
        if self._wide is None:
            particles = self._particles.widened()
            search = _core.Search(runner(particles.gpu), *particles.arguments)
            _update(search, particles)
            self._wide = search, particles
        return self._wide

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
        with self._locked():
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
        with self._locked():
            search, particles = self._fit_for(targets, cutoff, target_radii)
            chosen = targets_among(particles, targets, target_indices, target_radii, target_batch)
            options: _queries.Options = {"half": bool(half), "with_self": bool(with_self), "sorted": bool(sorted)}
            query = _queries.within(particles, chosen, cutoff, rule, at_most, quantities, options)
            return _queries.run(search, particles, query, is_new=False)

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
        with self._locked():
            search, particles = self._fit_for(targets, cutoff, target_radii)
            chosen = targets_among(particles, targets, target_indices, target_radii, target_batch)
            query = _queries.nearest(particles, chosen, k, cutoff, with_self, quantities)
            return _queries.run(search, particles, query, is_new=False)

    def histogram(
        self,
        edges: ArrayLike,
        *,
        targets: ArrayLike | None = None,
        target_indices: ArrayLike | None = None,
        target_batch: ArrayLike | None = None,
    ) -> Array:
        """As `nearkin.histogram`."""
        with self._locked():
            search, particles = self._fit_for(targets)
            chosen = targets_among(particles, targets, target_indices, None, target_batch)
            return _queries.histogram(search, particles, chosen, edges, is_new=False)
