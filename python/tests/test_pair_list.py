"""A pair list's pairs and forces against NumPy."""

import numpy as np
import pytest
from conftest import library
from numpy.testing import assert_allclose
from systems import assert_same_pairs, brute_force

import nearkin
from nearkin import Ewald, FixedSchedule, LennardJones, PairList, ReactionField

CUTOFF, CELL, PBC = 2.0, np.array([[4.0, 0, 0], [1, 4, 0], [0, 0, 4]]), [True] * 3
TYPES, CHARGES = np.arange(64) % 2, np.resize([0.5, -0.25, -0.25], 64)
SIGMAS, EPSILONS = np.array([0.6, 0.8]), np.array([1.0, 0.25])
EXCLUSIONS = np.array([[0, 1], [5, 4]])


def liquid(seed):
    return np.indices((4, 4, 4)).reshape(3, -1).T + np.random.default_rng(seed).uniform(-0.15, 0.15, (64, 3))


def half_pairs(positions, cell=CELL):
    i, j, *rest = brute_force(positions, CUTOFF, cell, PBC, reach=2)
    return [array[i < j] for array in (i, j, *rest)]


def reference(positions, energy_of, is_excluded_kept=False):
    """Forces, energy and virial of a pair energy, which is differentiated by a complex step."""
    i, j, _, D, d = half_pairs(positions)
    is_kept = is_excluded_kept | ~(((i == 0) & (j == 1)) | ((i == 4) & (j == 5)))
    i, j, D, d = (array[is_kept] for array in (i, j, D, d))
    energies = energy_of(i, j, d + 1e-30j)
    on_i, forces = (energies.imag / 1e-30 / d)[:, None] * D, np.zeros((64, 3))
    np.add.at(forces, i, on_i)
    np.add.at(forces, j, -on_i)
    return forces, energies.real.sum(), -D.T @ on_i


def lennard_jones(mix, shifted=False):
    def energy(i, j, r):
        sigma, epsilon = mix(SIGMAS[TYPES[i]], SIGMAS[TYPES[j]]), np.sqrt(EPSILONS[TYPES[i]] * EPSILONS[TYPES[j]])
        at = [4 * epsilon * ((sigma / x) ** 12 - (sigma / x) ** 6) for x in (r, CUTOFF)]
        return at[0] - shifted * at[1]

    return energy


def erfc(x):
    return library("scipy.special").erfc(x)


def coulomb(law):
    return lambda i, j, r: 3 * CHARGES[i] * CHARGES[j] * law(r)


TERMS = {
    "mixed": (LennardJones(SIGMAS[TYPES], EPSILONS[TYPES]), lennard_jones(lambda a, b: (a + b) / 2)),
    "geometric": (
        LennardJones(SIGMAS[TYPES], EPSILONS[TYPES], mixing="geometric", shifted=True),
        lennard_jones(lambda a, b: np.sqrt(a * b), shifted=True),
    ),
    "table": (
        LennardJones(np.maximum.outer(SIGMAS, SIGMAS), np.outer(EPSILONS, EPSILONS) ** 0.5, types=TYPES),
        lennard_jones(np.maximum),
    ),
    "field": (ReactionField(CHARGES, 3, np.inf, excluded_terms=False), coulomb(lambda r: 1 / r + r * r / 16 - 0.75)),
    "ewald": (Ewald(CHARGES, 3, 1.25, excluded_terms=False), coulomb(lambda r: erfc(1.25 * r) / r)),
}


@pytest.mark.parametrize("name", TERMS)
def test_forces_energies_and_the_virial_are_those_of_the_law(kind, name):
    (term, energy_of), positions = TERMS[name], liquid(0)
    terms = {"lennard_jones" if isinstance(term, LennardJones) else "coulomb": term}
    pairs = PairList(kind.put(positions), CUTOFF, CELL, exclusions=kind.put(EXCLUSIONS), **terms, **kind.options)
    (forces, energies), expected = pairs.forces_and_energies(), reference(positions, energy_of)
    for ours, theirs in zip((kind.get(forces), energies.total, energies.virial), expected, strict=True):
        assert_allclose(ours, theirs, atol=1e-9)


def test_excluded_pairs_have_their_own_coulomb_terms():
    positions = liquid(0)
    pairs = PairList(positions, CUTOFF, CELL, exclusions=EXCLUSIONS, coulomb=Ewald(CHARGES, 3, 1.25))
    energies, d = pairs.forces_and_energies()[1], np.linalg.norm(positions[[0, 4]] - positions[[1, 5]], axis=1)
    assert_allclose(energies.coulomb_excluded, 3 * (CHARGES[[0, 4]] * CHARGES[[1, 5]] * (erfc(1.25 * d) - 1) / d).sum())
    assert_allclose(energies.coulomb_self, -3 * 1.25 / np.sqrt(np.pi) * (CHARGES**2).sum())
    assert energies.lennard_jones == 0 != energies.coulomb_pairs
    assert len(pairs.export(with_excluded=True)[0]) == len(pairs.export()[0]) + 2 == pairs.stats().pairs


def test_it_follows_the_atoms_and_leaves_held_forces_alone(kind):
    term, energy_of = TERMS["mixed"]
    frames = [liquid(seed).astype(np.float32) for seed in range(3)]
    pairs = PairList(kind.put(frames[0]), CUTOFF, 9.0, lennard_jones=term, exclusions=EXCLUSIONS, **kind.options)
    held = []
    for step, frame in enumerate(frames):
        pairs.update(kind.put(frame), None if step else kind.put(CELL))
        held.append(pairs.forces())
    for forces, frame in zip(map(kind.get, held), frames, strict=True):
        assert forces.dtype == np.float32
        assert_allclose(forces, reference(frame, energy_of)[0], atol=1e-3)
    assert_same_pairs(kind.get(pairs.export(with_excluded=True)), half_pairs(frames[-1]))
    assert pairs.audit() == 0


def test_the_audit_counts_what_a_lazy_schedule_misses(kind):
    schedule = FixedSchedule(build_every=9, prune_every=9, parts=1)
    pairs = PairList(kind.put(3 * liquid(0)), CUTOFF, radii=(2.0, 2.1), schedule=schedule, **kind.options)
    pairs.update(kind.put(liquid(0)))
    stats, everything = pairs.stats(), len(nearkin.neighbor_list(liquid(0), CUTOFF, half=True, quantities="i"))
    assert stats.builds == 1 and pairs.audit() == everything - stats.pairs > 0


def test_a_force_that_is_not_finite_is_an_error_once(kind):
    pairs = PairList(kind.put(np.zeros((2, 3))), CUTOFF, lennard_jones=LennardJones(1, 1), **kind.options)
    with pytest.raises(ValueError, match="^positions: the force on atom 0"):
        pairs.forces()
    pairs.update(kind.put(np.eye(3)[:2] / 2**0.5))
    assert_allclose(np.linalg.norm(kind.get(pairs.forces()), axis=1), 24)
    pairs.update(kind.put(np.eye(3)))
    with pytest.raises(ValueError, match="is for 2 atoms"):
        pairs.forces()
    pairs.set_force_field(LennardJones(1, 0))
    assert not pairs.forces().any()
