"""Seeded random systems, and their pairs by brute force."""

import itertools

import numpy as np
from numpy.testing import assert_array_equal


def random_cell(seed, count=40, dimensions=3):
    """Unwrapped positions in a skewed cell of about 5 a side. Even seeds are periodic on every axis."""
    rng = np.random.default_rng(seed)
    cell = 5 * (np.eye(dimensions) + rng.uniform(-0.25, 0.25, (dimensions, dimensions)))
    pbc = rng.random(dimensions) < (0.6 if seed % 2 else 1)
    return rng.uniform(-0.4, 1.4, (count, dimensions)) @ cell, cell, pbc


def brute_force(positions, radius, cell=None, pbc=None, targets=None, reach=5):
    """i, j, S, D and d, sorted. `radius` is a number, or has a row for each i and a column for each j."""
    positions, dimensions = positions.astype(float), positions.shape[1]
    origins = positions if targets is None else targets.astype(float)
    if cell is None:
        cell, pbc = np.zeros((dimensions, dimensions)), [False] * dimensions
    shifts = np.array(list(itertools.product(*(range(-reach, reach + 1) if flag else [0] for flag in pbc))))
    offsets = sum(shifts[:, [axis]] * cell[axis] for axis in range(dimensions))
    vectors = (positions[None] - origins[:, None])[:, :, None] + offsets
    distances = np.sqrt(sum(vectors[..., axis] ** 2 for axis in range(dimensions)))
    i, j, image = np.nonzero(distances < np.asarray(radius)[..., None])
    is_kept = (i != j) | shifts[image].any(axis=1) | (targets is not None)
    at = i[is_kept], j[is_kept], image[is_kept]
    return at[0], at[1], shifts[at[2]], vectors[at], distances[at]


def in_order(i, j, shifts, *rest):
    order = np.lexsort((*shifts.T[::-1], j, i))
    return tuple(array[order] for array in (i, j, shifts, *rest))


def assert_same_pairs(found, expected):
    """Every array that was found is the expected one rounded to its type, whatever the order of the pairs."""
    assert len(expected[0]) > 0
    for ours, theirs in zip(in_order(*found), in_order(*expected), strict=False):
        assert_array_equal(ours, theirs.astype(ours.dtype))
