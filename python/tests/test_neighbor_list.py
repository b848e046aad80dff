"""Each option of `neighbor_list` gives the pairs of brute force, bit for bit."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from systems import assert_same_pairs, brute_force, random_cell

from nearkin import neighbor_list

RULES = {
    "target": lambda ri, rj: ri + 0 * rj,
    "source": lambda ri, rj: rj + 0 * ri,
    "mean": lambda ri, rj: (ri + rj) * 0.5,
    "max": np.maximum,
    "sum": np.add,
}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("dimensions", [1, 2, 3])
def test_every_quantity_follows_the_formula(kind, dtype, dimensions):
    for seed in range(2):
        positions, cell, pbc = random_cell(seed, 20, dimensions)
        positions = positions.astype(dtype)
        found = kind.call(neighbor_list, positions, 5.5, cell, pbc, quantities="ijSDd")
        assert [array.dtype for array in found] == [np.int64, np.int64, np.int32, dtype, dtype]
        assert (np.diff(found[0]) >= 0).all()
        assert_same_pairs(found, brute_force(positions, 5.5, cell, pbc))


def test_letters_choose_the_arrays_and_their_order(kind):
    positions, cell, pbc = random_cell(0)
    expected = dict(zip("ijSDd", brute_force(positions, 2.0, cell, pbc), strict=True))
    for letter, array in expected.items():
        assert_array_equal(kind.call(neighbor_list, positions, 2.0, cell, quantities=letter, sorted=True), array)
    d, j = kind.call(neighbor_list, positions, 2.0, cell, quantities="dj", sorted=True)
    assert_array_equal(d, expected["d"])
    assert_array_equal(j, expected["j"])


def test_a_cell_may_be_a_box_and_pbc_one_flag(kind):
    positions, _, _ = random_cell(0)
    periodic = brute_force(positions, 2.0, np.diag([6.0] * 3), [True] * 3)
    for cell, pbc in [(6, None), ([6, 6, 6], True), (np.diag([6] * 3), [1, 1, 1]), (np.diag([6.0] * 3)[None], None)]:
        assert_same_pairs(kind.call(neighbor_list, positions, 2.0, cell, pbc), periodic)
    for cell in [None, 6, np.zeros((3, 3))]:
        assert_same_pairs(kind.call(neighbor_list, positions, 2.0, cell, False), brute_force(positions, 2.0))


def test_a_half_list_has_each_pair_once_and_self_pairs_are_kept_on_request(kind):
    positions, cell, pbc = random_cell(2, 10)
    i, j, S, _, _ = brute_force(positions, 6.5, cell, pbc)
    first = S[np.arange(len(S)), (S != 0).argmax(axis=1)]
    is_kept = (i < j) | ((i == j) & (first > 0))
    assert_same_pairs(kind.call(neighbor_list, positions, 6.5, cell, half=True), (i[is_kept], j[is_kept], S[is_kept]))
    with_self = brute_force(positions, 2.0, cell, pbc, targets=positions)
    assert_same_pairs(kind.call(neighbor_list, positions, 2.0, cell, with_self=True), with_self)


@pytest.mark.parametrize("rule", RULES)
def test_radii_combine_by_their_rule(kind, rule):
    (positions, cell, pbc), (targets, _, _) = random_cell(4), random_cell(5, 7)
    radii, own = np.linspace(0, 2.5, 40), np.linspace(1, 2, 7)
    expected = brute_force(positions, RULES[rule](radii[:, None], radii), cell, pbc)
    assert_same_pairs(kind.call(neighbor_list, positions, radii, cell, rule=rule), expected)

    cutoff = None if rule == "target" else radii
    found = kind.call(neighbor_list, positions, cutoff, cell, rule=rule, targets=targets, target_radii=own)
    assert_same_pairs(found, brute_force(positions, RULES[rule](own[:, None], radii), cell, pbc, targets))


def test_i_numbers_the_targets(kind):
    (positions, cell, pbc), (targets, _, _) = random_cell(6), random_cell(7, 9)
    found = kind.call(neighbor_list, positions, 2.0, cell, targets=targets, quantities="ijSD")
    assert_same_pairs(found, brute_force(positions, 2.0, cell, pbc, targets))
    picks = np.array([30, 2, 30])
    found = kind.call(neighbor_list, positions, 3.0, cell, target_indices=picks, with_self=True)
    assert_same_pairs(found, brute_force(positions, 3.0, cell, pbc, positions[picks]))


def test_at_most_keeps_the_nearest_in_range(kind):
    positions, cell, pbc = random_cell(8)
    i, j, _, _, d = brute_force(positions, 1.3, cell, pbc)
    expected = [j[i == row][np.argsort(d[i == row])][:4] for row in range(40)]
    assert {len(row) for row in expected} > {4}
    assert_array_equal(kind.call(neighbor_list, positions, 1.3, cell, at_most=4, quantities="j"), np.hstack(expected))


@pytest.mark.parametrize("flags", ["axes", "systems", "no cell"])
def test_no_pair_crosses_the_systems_of_a_batch(kind, flags):
    systems = [random_cell(seed, 12) for seed in range(3)]
    batch = np.random.default_rng(0).permutation(np.repeat(np.arange(3), 12))
    cells, pbc = np.stack([cell for _, cell, _ in systems]), np.stack([pbc for _, _, pbc in systems])
    given = {"axes": (cells, pbc), "systems": (cells, np.array([[1], [0], [1]], bool)), "no cell": (None, None)}[flags]
    if flags != "axes":
        pbc[:] = False if given[1] is None else given[1]
    positions, parts, targets = np.empty((36, 3)), [], []
    for system, (points, cell, _) in enumerate(systems):
        (members,) = np.nonzero(batch == system)
        positions[members] = points
        i, j, S, D, _ = brute_force(points, 3.0, cell, pbc[system])
        parts.append((members[i], members[j], S, D))
        i, j, S, _, _ = brute_force(points, 4.0, cell, pbc[system], np.ones((1, 3)))
        targets.append((i + 2 - system, members[j], S))
    found = kind.call(neighbor_list, positions, 3.0, *given, batch, quantities="ijSD")
    assert_same_pairs(found, [np.concatenate(arrays) for arrays in zip(*parts, strict=True)])
    found = kind.call(neighbor_list, positions, 4.0, *given, batch, targets=np.ones((3, 3)), target_batch=[2, 1, 0])
    assert_same_pairs(found, [np.concatenate(arrays) for arrays in zip(*targets, strict=True)])


def test_empty_input_gives_empty_output(kind):
    for positions, options in [(np.empty((0, 3)), {}), (np.empty((0, 3)), {"batch": []}), (np.eye(3), {"targets": []})]:
        found = kind.call(neighbor_list, positions, 1.0, quantities="ijSDd", **options)
        assert [array.shape for array in found] == [(0,), (0,), (0, 3), (0, 3), (0,)]
