"""Cells and periodic axes, in the forms that users give them."""

from typing import Any

import numpy as np

from ._arguments import expect_exact, numeric
from ._devices import on_host
from ._errors import bad_type, bad_value
from ._libraries import HOST, Array, ArrayLike, Library, locate


class Cells:
    """A copy of the `cell` and `pbc` arguments. `tensor` is one of the cell that keeps its gradient, if it has one."""

    __slots__ = ("pbc", "tensor", "vectors")

    def __init__(self, cell: ArrayLike | None, pbc: ArrayLike | None, earlier: "Cells | None" = None) -> None:
        """What is None is taken from the `earlier` cells."""
        self.vectors: Array | None = earlier and earlier.vectors
        self.tensor: Array | None = earlier and earlier.tensor
        self.pbc: Array | None = earlier and earlier.pbc
        if cell is not None:
            library, array = numeric(cell, "cell")
            vectors = on_host(library, array)
            expect_exact(cell, HOST, vectors, "cell")
            self.vectors = np.array(vectors, np.float64, order="C")
            self.tensor = array.clone() if library.needs_gradient(array) else None
        if pbc is not None:
            library, flags = locate(pbc, "pbc")
            flags = on_host(library, flags)
            if flags.dtype.kind != "b" and (flags.dtype.kind not in "iuf" or not np.isin(flags, (0, 1)).all()):
                raise bad_type("pbc", f"must hold True or False, not {pbc!r}")
            self.pbc = flags.astype(np.uint8)

    def is_open(self) -> bool:
        """Whether there is no cell."""
        if self.vectors is None and self.pbc is not None and self.pbc.any():
            raise bad_value("pbc", "marks an axis as periodic, and there is no cell; give one")
        return self.vectors is None

    def of_one(self, dimensions: int) -> tuple[bytes, bytes] | None:
        """The cell and the flags of a single system, as the compiled half takes them."""
        if self.is_open():
            return None
        vectors: Any = self.vectors
        square = (dimensions, dimensions)
        if vectors.shape in ((), (dimensions,)):
            vectors = np.diag(np.broadcast_to(vectors, dimensions))
        elif vectors.shape not in (square, (1, *square)):
            raise bad_value(
                "cell",
                f"has the shape {vectors.shape}; it must be {square} with one vector a row, or the lengths of "
                "a box. A cell for each system needs `batch`",
            )
        if self.pbc is None:
            return vectors.tobytes(), b"\1" * dimensions
        if self.pbc.shape not in ((), (dimensions,), (1, dimensions)):
            way_out = f"give one flag, or one for each of {dimensions} axes"
            raise bad_value("pbc", f"has the shape {self.pbc.shape}; {way_out}")
        return vectors.tobytes(), self.pbc.tobytes() * (dimensions // self.pbc.size)

    def of_batch(self, dimensions: int, library: Library, batch: Array) -> tuple[bytes, bytes]:
        """Those of a batch. Without a cell, its largest index is waited for."""
        if self.is_open():
            with library.current():
                systems = max(int(batch.max()), 0) + 1 if len(batch) else 0
            if systems > max(len(batch), 2**20):
                raise bad_value("batch", f"has an index of {systems - 1} or more; number the systems from 0")
            return bytes(8 * systems * dimensions**2), bytes(systems * dimensions)
        cells: Any = self.vectors
        if cells.shape[1:] != (dimensions, dimensions):
            raise bad_value(
                "cell", f"has the shape {cells.shape}; with `batch` it must be (systems, {dimensions}, {dimensions})"
            )
        flags = np.empty((len(cells), dimensions), np.uint8)
        flags[:] = 1 if self.pbc is None else _flags_of_batch(self.pbc, len(cells), dimensions)
        return cells.tobytes(), flags.tobytes()


def _flags_of_batch(pbc: Array, systems: int, dimensions: int) -> Array:
    """A row of flags that differ is never read as the axes of every system, or it would mean two things in a batch of
    three. There it is not read as the systems either."""
    if pbc.shape in ((), (systems, dimensions), (systems, 1), (1, dimensions)):
        return pbc
    if pbc.shape == (dimensions,) and pbc.min() == pbc.max():
        return pbc
    if pbc.shape == (systems,) and systems != dimensions:
        return pbc[:, None]
    doubt = ", which could mean the axes or the systems" if pbc.shape == (systems,) else ""
    raise bad_value(
        "pbc",
        f"has the shape {pbc.shape}{doubt}; for these cells give ({systems}, {dimensions}) with the axes of each "
        f"system, ({systems}, 1) with one flag for each system, or one flag",
    )
