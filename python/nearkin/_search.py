"""A search that is kept between steps."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

from . import _core
from ._arguments import refuse_wider
from ._cells import Cells
from ._devices import runner
from ._errors import described
from ._libraries import Array, ArrayLike, TorchLibrary
from ._locked import Locked
from ._particles import Particles, checked
from ._queries import Query


class _Kept(Particles):
    """Particles that a compiled search of their own has taken: that of `earlier` ones, if it fits."""

    def __init__(self, particles: Particles, earlier: "_Kept | None" = None) -> None:
        super().__init__(points := particles.points, particles.cells, particles.batch)
        if earlier and (earlier.points.gpu, earlier.settings) == (points.gpu, self.settings):
            self._search: _core.Search = earlier._search
        else:
            self._search = _core.Search(runner(points.gpu), self.settings)
        self.call(self._search.update, {}, {})
        points.array = None
        self._wide: _Kept | None = None

    def widened(self) -> Particles:
        self._wide = self._wide or _Kept(super().widened())
        return self._wide

    def search(self) -> AbstractContextManager[_core.Search]:
        return nullcontext(self._search)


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
        self._particles: _Kept | None = None
        self._take(positions, batch)
        self._first_dtype = self._ready().points.dtype

    def _take(self, positions: ArrayLike, batch: ArrayLike | None) -> None:
        particles = checked(positions, self._cells, self._batch if batch is None else batch, self._device)
        points, library = particles.points, particles.points.library
        if batch is not None:
            self._batch = particles.batch = library.copy(particles.batch)
        # Only a gradient, or a search in a wider type, reads the positions again.
        is_read_again = isinstance(library, TorchLibrary) or points.dtype == "float32"
        points.given = library.copy(points.given) if is_read_again else None
        earlier, self._particles = self._particles, None
        self._particles = _Kept(particles, earlier)

    def _ready(self) -> Particles:
        if self._particles is None:
            raise described(ValueError("the search is empty, because its last update failed; update it again"))
        return self._particles

    def update(
        self,
        positions: ArrayLike,
        cell: ArrayLike | None = None,
        pbc: ArrayLike | None = None,
        batch: ArrayLike | None = None,
    ) -> None:
        """Takes new positions, whose number may change. What is left out keeps the value that it had when last given.

        A search that was made in float32 takes no wider type. On a GPU, a coordinate that is not finite may be
        reported only by the next query.
        """
        with self._locked():
            refuse_wider(positions, self._first_dtype, "search")
            self._cells = Cells(cell, pbc, self._cells)
            self._take(positions, batch)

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
            query = Query(self._ready(), cutoff, targets, target_indices, target_radii, target_batch)
            return query.within(quantities, rule, at_most, half=half, sorted=sorted, with_self=with_self)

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
            query = Query(self._ready(), cutoff, targets, target_indices, target_radii, target_batch)
            return query.nearest(k, quantities, with_self=with_self)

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
            return Query(self._ready(), None, targets, target_indices, None, target_batch).histogram(edges)
