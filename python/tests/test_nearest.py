"""The k nearest, histograms and curve order."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from systems import brute_force, random_cell

from nearkin import curve_order, histogram, nearest


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("has_targets", [False, True])
def test_rows_are_the_nearest_and_short_ones_are_padded(kind, dtype, has_targets):
    positions, cell, pbc = random_cell(0)
    positions, targets = positions.astype(dtype), random_cell(1, 30)[0].astype(dtype) if has_targets else None
    i, j, S, D, d = brute_force(positions, 1.6, cell, pbc, targets)
    found = kind.call(nearest, positions, 5, cell, targets=targets, cutoff=1.6, quantities="djSD")
    assert [array.dtype for array in found] == [dtype, np.int64, np.int32, dtype]
    assert len(found[0]) == (30 if has_targets else 40) and 0 < (found[1][:, -1] == -1).mean() < 1
    for row in range(len(found[0])):
        order = np.nonzero(i == row)[0][np.argsort(d[i == row])][:5]
        for ours, theirs, filler in zip(found, (d, j, S, D), (np.inf, -1, 0, 0), strict=True):
            assert_array_equal(ours[row, : len(order)], theirs[order].astype(ours.dtype))
            assert (ours[row, len(order) :] == filler).all()


def test_k_may_be_zero_or_above_the_count(kind):
    points = np.array([[0.0], [1.0]])
    distances, indices = kind.call(nearest, points, 3)
    assert (distances.tolist(), indices.tolist()) == ([[1, np.inf, np.inf]] * 2, [[1, -1, -1], [0, -1, -1]])
    assert [array.shape for array in kind.call(nearest, points, 0)] == [(2, 0), (2, 0)]
    assert kind.call(nearest, points, 2, with_self=True, quantities="j").tolist() == [[0, 1], [1, 0]]
    assert kind.call(nearest, points[:0], 1, targets=points, quantities="j").tolist() == [[-1], [-1]]
    assert kind.call(nearest, points, 1, batch=np.array([1, 0]), quantities="j").tolist() == [[-1], [-1]]


def test_each_target_may_have_its_own_reach(kind):
    points = np.array([[0.0], [1.0]])
    assert kind.call(nearest, points, 1, cutoff=np.array([2, 0.5]), quantities="j").tolist() == [[1], [-1]]
    found = kind.call(nearest, points, 2, targets=points, target_radii=[0.5, 2], quantities="j")
    assert found.tolist() == [[0, -1], [1, 0]]


def test_a_histogram_counts_each_pair_once_or_each_targets_row(kind):
    (positions, cell, pbc), (targets, _, _) = random_cell(2), random_cell(3, 9)
    edges = np.array([0.5, 1, 2.25, 4])
    counts = kind.call(histogram, positions, edges, cell)
    assert counts.dtype == np.int64
    assert_array_equal(2 * counts, np.histogram(brute_force(positions, 4.0, cell, pbc)[4], edges)[0])
    expected = np.histogram(brute_force(positions, 4.0, cell, pbc, targets)[4], edges)[0]
    assert_array_equal(kind.call(histogram, positions, edges, cell, targets=targets), expected)


def test_the_hilbert_curve_steps_from_each_cell_to_a_neighbor(kind):
    grid = np.random.default_rng(0).permutation(np.indices((8, 8, 8)).reshape(3, -1).T)
    steps = {}
    for curve in ["hilbert", "Morton"]:
        order = kind.call(curve_order, grid, curve=curve)
        assert order.dtype == np.int64 and sorted(order) == list(range(512))
        steps[curve] = np.abs(np.diff(grid[order], axis=0)).sum(axis=1).max()
    assert steps["hilbert"] == 1 < steps["Morton"]
    assert kind.call(curve_order, np.empty((0, 2))).shape == (0,)
