"""The one-line neighbor queries."""

from typing import Any

from ._cells import Cells
from ._libraries import Array, ArrayLike
from ._particles import checked
from ._queries import Query


def neighbor_list(
    positions: ArrayLike,
    cutoff: ArrayLike,
    cell: ArrayLike | None = None,
    pbc: ArrayLike | None = None,
    batch: ArrayLike | None = None,
    half: bool = False,
    quantities: str = "ijS",
    *,
    rule: str | None = None,
    at_most: int | None = None,
    sorted: bool = False,
    with_self: bool = False,
    targets: ArrayLike | None = None,
    target_indices: ArrayLike | None = None,
    target_radii: ArrayLike | None = None,
    target_batch: ArrayLike | None = None,
    device: object = None,
) -> Any:
    """Every pair that is strictly closer than `cutoff`, in ascending order of i.

    Each periodic image in range is a pair of its own, with the vector `positions[j] - positions[i] + S @ cell`.

    Args:
        positions: Of shape (N, 3), (N, 2) or (N, 1). They may lie outside the cell.
        cutoff: One radius for all, or one for each particle, which needs a `rule`.
        cell: One vector a row, or the lengths of a box. With `batch`, a cell for each system.
        pbc: Which cell vectors are periodic; by default all. With `batch`, of the shape (systems, 3) or (systems, 1).
        batch: The system of each particle. No pair crosses systems.
        half: Keeps each pair once, with i <= j.
        quantities: Which arrays to return: `i` and `j` (int64), the shift `S` (int32), the vector `D` and the
            distance `d`. With PyTorch, `D` and `d` are differentiable in the positions, the targets and the cell.
        rule: How the radii of i and j make their pair's: "target", "source", "mean", "max" or "sum".
        at_most: Keeps only this many of each i's neighbors: the nearest, in that order unless `sorted`.
        sorted: Sorts each i's neighbors by j and then S, which makes the list the same on every device.
        with_self: Keeps the pair of each particle with itself.
        targets: Separate points whose neighbors to find. Then i numbers those.
        target_indices: The particles whose neighbors to find. Then i numbers the entries of this array.
        target_radii: A radius for each of `targets`. Under the rule "target", `cutoff` is then None.
        target_batch: The system of each of `targets`.
        device: "cuda" or such as "cuda:1" sends the work on host arrays to a GPU.

    Returns:
        An array for each letter of `quantities`, as a tuple if there are several.

    >>> i, j, d = nearkin.neighbor_list([[0.0], [1.0], [2.5]], 2.0, half=True, quantities="ijd")
    >>> i.tolist(), j.tolist(), d.tolist()
    ([0, 1], [1, 2], [1.0, 1.5])
    """
    particles = checked(positions, Cells(cell, pbc), batch, device)
    query = Query(particles, cutoff, targets, target_indices, target_radii, target_batch)
    return query.within(quantities, rule, at_most, half=half, sorted=sorted, with_self=with_self)


def nearest(
    positions: ArrayLike,
    k: int,
    cell: ArrayLike | None = None,
    pbc: ArrayLike | None = None,
    targets: ArrayLike | None = None,
    *,
    batch: ArrayLike | None = None,
    cutoff: ArrayLike | None = None,
    quantities: str = "dj",
    with_self: bool = False,
    target_indices: ArrayLike | None = None,
    target_radii: ArrayLike | None = None,
    target_batch: ArrayLike | None = None,
    device: object = None,
) -> Any:
    """The distances and the indices of the `k` nearest of each particle or target, as rows of `k`.

    A row is in order of distance, then index, then shift. A particle itself is left out, and each periodic image
    counts on its own. A short row is padded with infinity and -1.

    Args:
        cutoff: Leaves out what is not strictly closer than this: one radius for all, or one for each particle.
        quantities: Which arrays to return, of `d`, `j`, `S` and `D`.
        target_radii: What `cutoff` is to particles, for each of `targets`.

    The other arguments are those of `neighbor_list`.

    >>> distances, indices = nearkin.nearest([[0.0], [1.0], [3.0]], 2, cutoff=2.5)
    >>> distances.tolist(), indices.tolist()
    ([[1.0, inf], [1.0, 2.0], [2.0, inf]], [[1, -1], [0, 2], [1, -1]])
    """
    particles = checked(positions, Cells(cell, pbc), batch, device)
    query = Query(particles, cutoff, targets, target_indices, target_radii, target_batch)
    return query.nearest(k, quantities, with_self=with_self)


def histogram(
    positions: ArrayLike,
    edges: ArrayLike,
    cell: ArrayLike | None = None,
    pbc: ArrayLike | None = None,
    targets: ArrayLike | None = None,
    *,
    batch: ArrayLike | None = None,
    target_indices: ArrayLike | None = None,
    target_batch: ArrayLike | None = None,
    device: object = None,
) -> Array:
    """The exact number of pairs in each bin of distance, as int64, without a list.

    `edges` ascend, and a bin includes only its lower one. Among all particles each pair counts once; targets count
    all their neighbors. A batch is summed over its systems. The other arguments are those of `neighbor_list`.

    >>> nearkin.histogram([[0.0], [1.0], [3.0]], [0, 2, 4]).tolist()
    [1, 2]
    """
    particles = checked(positions, Cells(cell, pbc), batch, device)
    return Query(particles, None, targets, target_indices, None, target_batch).histogram(edges)
