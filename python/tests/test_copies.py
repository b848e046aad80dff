"""Every object can be copied and pickled."""

import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from systems import assert_same_pairs, random_cell

import nearkin


def pickled(value):
    return pickle.loads(pickle.dumps(value))


WAYS = [copy.copy, copy.deepcopy, pickled]


@pytest.mark.parametrize("duplicate", WAYS)
def test_a_copy_of_a_search_goes_its_own_way(kind, duplicate):
    (positions, cell, pbc), systems = random_cell(1), np.arange(40) % 2
    given = kind.put(positions)
    search = nearkin.Search(given[:9], kind.put(cell), pbc, **kind.options)
    search.update(given, batch=kind.put(systems))
    expected, twin = (
        nearkin.neighbor_list(positions, 2.5, cell, pbc, systems),
        (kind.pickled if duplicate is pickled else duplicate)(search),
    )
    search.update(given[:2], 9.0, batch=[0, 0])
    assert_same_pairs(kind.get(twin.neighbor_list(2.5)), expected)
    twin.update(given / 2)
    assert_same_pairs(kind.get(twin.neighbor_list(2.5)), nearkin.neighbor_list(positions / 2, 2.5, cell, pbc, systems))
    assert len(search.nearest(1)[0]) == 2


@pytest.mark.parametrize("duplicate", WAYS)
def test_a_copy_of_a_pair_list_has_its_last_positions_and_its_forces(kind, duplicate):
    positions = 1.1 * np.indices((4, 4, 4)).reshape(3, -1).T + np.random.default_rng(0).uniform(0, 0.1, (64, 3))
    charges, exclusions = np.resize([1.0, -1.0], 64), np.array([[0, 1]], np.int32)
    terms = {"lennard_jones": nearkin.LennardJones(1.0, 1.0), "coulomb": nearkin.Ewald(charges, 1.0, 1.5)}
    pairs = nearkin.PairList(kind.put(positions), 2.0, 4.4, exclusions=exclusions, **terms, **kind.options)
    moved = kind.put(positions * 1.01)
    pairs.update(moved, 4.444)
    expected = kind.get(pairs.forces())
    moved *= 0
    charges[:], exclusions[:] = 0, [5, 6]
    twin = (kind.pickled if duplicate is pickled else duplicate)(pairs)
    pairs.update(kind.put(positions))
    assert_allclose(kind.get(twin.forces()), expected, atol=1e-9)
    assert twin.stats().excluded_pairs == 1


def test_a_copy_keeps_its_type_and_its_failure():
    search = nearkin.Search(np.zeros((2, 1), np.float32))
    with pytest.raises(ValueError, match="^positions"):
        search.update(np.full((2, 1), np.nan, np.float32))
    twin = copy.deepcopy(search)
    with pytest.raises(ValueError, match="its last update failed"):
        twin.nearest(1)
    with pytest.raises(ValueError, match="wider than float32"):
        twin.update(np.zeros((2, 1)))


def test_only_a_shallow_copy_shares_the_history_of_a_tensor(tensors):
    x = tensors.put([[0.0], [1.0]]).requires_grad_()
    search = nearkin.Search(2 * x)
    copy.copy(search).nearest(1, quantities="d").sum().backward()
    assert x.grad.tolist() == [[-4], [4]] and not copy.deepcopy(search).nearest(1, quantities="d").requires_grad


def test_so_can_the_rest():
    pairs = nearkin.PairList(np.eye(3), 2.0, lennard_jones=nearkin.LennardJones(1.0, 1.0))
    report = nearkin.gravity(np.eye(3), 1.0, 0.1, quantities="r")
    terms = [nearkin.Plummer(1.0), nearkin.Spline(1.0), nearkin.ReactionField(1, 1, 1), nearkin.FixedSchedule(1, 1, 1)]
    for each in [pairs.stats(), pairs.forces_and_energies()[1], report, *terms]:
        assert all(repr(duplicate(each)) == repr(each) for duplicate in WAYS)
