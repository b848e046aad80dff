"""The pairs are those of ASE, vesin and SciPy."""

import numpy as np
import pytest
from conftest import library
from numpy.testing import assert_allclose, assert_array_equal
from systems import assert_same_pairs, in_order, random_cell

import nearkin

CUTOFFS = {
    "scalar": 5.5,
    "integer": 3,
    "radii": np.linspace(0.2, 2, 30),
    "list": [1.0, 1.5] * 15,
    "symbols": {("H", "O"): 2.5, ("C", "H"): 1.5, ("O", "O"): 3.5, ("Xe", "H"): 9.0},
    "numbers": {(8, 1): 2.5, (6, "C"): 3.0, (1, 8): 2.0},
}


def random_atoms(seed):
    positions, cell, pbc = random_cell(seed, 30)
    return library("ase").Atoms(np.random.default_rng(seed).choice([1, 6, 8], 30), positions, cell=cell, pbc=pbc)


def assert_as_ase(atoms, cutoff, self_interaction=False):
    found = nearkin.ase.neighbor_list("ijSDd", atoms, cutoff, self_interaction)
    expected = library("ase.neighborlist").neighbor_list("ijSDd", atoms, cutoff, self_interaction)
    assert [array.dtype for array in found] == [array.dtype for array in expected]
    assert_array_equal(found[0], expected[0])
    assert_same_pairs(found[:3], expected)
    for ours, theirs in zip(in_order(*found)[3:], in_order(*expected)[3:], strict=True):
        assert_allclose(ours, theirs, atol=1e-13)


@pytest.mark.parametrize("cutoff", CUTOFFS)
def test_the_drop_in_gives_ases_pairs(cutoff):
    for seed in range(6):
        assert_as_ase(random_atoms(seed), CUTOFFS[cutoff], self_interaction=seed >= 4)


def test_the_drop_in_takes_atoms_without_a_cell_or_without_atoms():
    assert_as_ase(library("ase").Atoms("C30", random_cell(0, 30)[0]), 3.0)
    assert_as_ase(library("ase").Atoms("H", cell=[2, 0, 0], pbc=[True, True, False]), 2.5)
    for cutoff in [1.0, [], {("H", "H"): 1.0}]:
        assert nearkin.ase.neighbor_list("S", library("ase").Atoms(), cutoff).shape == (0, 3)
    assert nearkin.ase.neighbor_list(["d"], a=random_atoms(0), cutoff={}).shape == (0,)


@pytest.mark.parametrize("cutoff", [{("H", "Hx"): 1.0}, {"H": 1.0}, {("H", "O"): np.nan}, {(1, 2, 3): 1.0}, [1.0]])
def test_the_drop_in_names_a_bad_cutoff(cutoff):
    with pytest.raises(ValueError, match="^cutoff"):
        nearkin.ase.neighbor_list("i", random_atoms(0), cutoff)


@pytest.mark.parametrize("count", [5, 300, 20_000])
def test_the_pairs_are_vesins(kind, count):
    for seed in range(2):
        positions, cell, pbc = random_cell(seed, count)
        cutoff = 10 / count ** (1 / 3)
        expected = library("vesin").NeighborList(cutoff=cutoff, full_list=True).compute(positions, cell, pbc, "ijS")
        assert_same_pairs(kind.call(nearkin.neighbor_list, positions, cutoff, cell, pbc), expected)


@pytest.mark.parametrize("box", [None, [1.0, 2.0, 1.5]])
def test_pairs_nearest_and_counts_are_scipys(kind, box):
    positions = np.random.default_rng(0).random((3000, 3))
    tree = library("scipy.spatial").cKDTree(positions, boxsize=box)
    i, j = kind.call(nearkin.neighbor_list, positions, 0.1, box, half=True, quantities="ij")
    assert set(zip(i.tolist(), j.tolist(), strict=True)) == tree.query_pairs(0.1)

    (distances, indices), expected = kind.call(nearkin.nearest, positions, 12, box), tree.query(positions, 13)
    assert_array_equal(indices, expected[1][:, 1:])
    assert_allclose(distances, expected[0][:, 1:], atol=1e-15)

    edges = np.linspace(0, 0.2, 9)
    assert_array_equal(
        2 * kind.call(nearkin.histogram, positions, edges, box), np.diff(tree.count_neighbors(tree, edges))
    )
