"""Switches, tails, tables, PME and each atom's terms, against OpenMM and against formulas."""

import numpy as np
import pytest
from conftest import library
from numpy.testing import assert_allclose

from nearkin import Ewald, LennardJones, PairList, Pme, Tabulated

CONSTANT, CUTOFF = 138.93545764438198, 0.9
CELL = np.array([[2.1, 0, 0], [0.5, 2.1, 0], [-0.4, 0.6, 2.1]])
RANDOM = np.random.default_rng(0)
POSITIONS = (np.indices((6, 6, 6)).reshape(3, -1).T + RANDOM.uniform(-0.15, 0.15, (216, 3))) / 6 @ CELL
TYPES, CHARGES = RANDOM.integers(0, 2, 216), RANDOM.uniform(-0.5, 0.6, 216)
SIGMAS, EPSILONS = np.array([0.25, 0.3]), np.array([1.0, 0.4])
SIGMA_TABLE, EPSILON_TABLE = np.add.outer(SIGMAS, SIGMAS) / 2, np.sqrt(np.outer(EPSILONS, EPSILONS))
EXCLUSIONS = np.arange(60).reshape(30, 2)


def ours(positions=POSITIONS, per_atom=False, **terms):
    pairs = PairList(positions, CUTOFF, CELL, exclusions=EXCLUSIONS, **terms)
    return pairs.forces_and_energies(per_atom=per_atom)


def theirs(force, scale=1):
    openmm = library("openmm")
    system = openmm.System()
    system.setDefaultPeriodicBoxVectors(*(scale * CELL))
    for _ in POSITIONS:
        system.addParticle(1)
    force.setCutoffDistance(CUTOFF)
    system.addForce(force)
    context = openmm.Context(system, openmm.VerletIntegrator(1), openmm.Platform.getPlatformByName("Reference"))
    context.setPositions(scale * POSITIONS)
    state = context.getState(getForces=True, getEnergy=True)
    return state.getForces(asNumpy=True)._value, state.getPotentialEnergy()._value


def nonbonded(method, charges, sigmas, epsilons):
    force = library("openmm").NonbondedForce()
    force.setNonbondedMethod(getattr(force, method))
    for parameters in np.broadcast(charges, sigmas, epsilons):
        force.addParticle(*parameters)
    for i, j in EXCLUSIONS:
        force.addException(i, j, 0, 1, 0)
    force.setExceptionsUsePeriodicBoundaryConditions(True)
    return force


@pytest.mark.parametrize("switch_from", [None, 0.7])
def test_the_potential_switch_and_the_tail_are_openmms(switch_from):
    force = nonbonded("CutoffPeriodic", np.zeros(216), 0.3, 0.4)
    force.setUseSwitchingFunction(switch_from is not None)
    force.setSwitchingDistance(switch_from or 0)
    forces, energies = ours(lennard_jones=LennardJones(0.3, 0.4, switch_from=switch_from, tail=True))
    right, energy = theirs(force)
    assert_allclose(forces, right, atol=1e-9)
    assert energies.tail < -1 and energies.total == pytest.approx(energy, rel=1e-9)


@pytest.mark.parametrize("tolerance", [1e-3, 1e-5])
def test_pme_is_openmms_ewald_sum_within_the_tolerance(kind, tolerance):
    force = nonbonded("PME", CHARGES, 1, 0)
    force.setPMEParameters(4.5, 80, 80, 80)
    (right, energy), (forces, energies) = (
        theirs(force),
        ours(kind.put(POSITIONS), coulomb=Pme(CHARGES, CONSTANT, tolerance), **kind.options),
    )
    assert np.linalg.norm(kind.get(forces) - right) < tolerance * np.linalg.norm(right)
    assert energies.total == energies.coulomb == pytest.approx(energy, abs=tolerance * CONSTANT * CHARGES @ CHARGES)


def test_a_table_by_type_is_openmms_formula():
    force = library("openmm").CustomNonbondedForce("2000 * (1 + t1 + t2) * exp(-r / 0.04) - 1e-3 / r^6")
    force.setNonbondedMethod(force.CutoffPeriodic)
    force.addPerParticleParameter("t")
    for kind in TYPES:
        force.addParticle([kind])
    for i, j in EXCLUSIONS:
        force.addExclusion(i, j)
    right, energy = theirs(force)
    for r in (np.linspace(0.15, CUTOFF, 2000), np.geomspace(0.15, 1.2, 2000)):
        buckingham = 2000 * np.array([[1, 2], [2, 3]])[:, :, None] * np.exp(-r / 0.04) - 1e-3 / r**6
        forces, energies = ours(table=Tabulated(r, buckingham, TYPES))
        assert_allclose(forces, right, atol=1e-4)
        assert energies.table == pytest.approx(energy, rel=1e-8)


def test_the_force_switch_with_cutoffs_by_type_is_gromacss_formula():
    cutoffs, starts = 3 * SIGMA_TABLE, 2.4 * SIGMA_TABLE
    term = LennardJones(SIGMA_TABLE, EPSILON_TABLE, types=TYPES, cutoffs=cutoffs, switch_from=starts, switch="force")
    r, end, start = np.linspace(0.15, CUTOFF, 4000), cutoffs[:, :, None], starts[:, :, None]

    def switched(n):
        a = -n * ((n + 4) * end - (n + 1) * start) / (end ** (n + 2) * (end - start) ** 2)
        b = n * ((n + 3) * end - (n + 1) * start) / (end ** (n + 2) * (end - start) ** 3)
        values = [x**-n - a / 3 * (x - start).clip(0) ** 3 - b / 4 * (x - start).clip(0) ** 4 for x in (r, end)]
        return (r < end) * (values[0] - values[1]) * SIGMA_TABLE[:, :, None] ** n

    table = Tabulated(r, 4 * EPSILON_TABLE[:, :, None] * (switched(12) - switched(6)), TYPES)
    (forces, energies), (right, tabulated) = ours(lennard_jones=term), ours(table=table)
    assert_allclose(forces, right, atol=1e-3)
    assert energies.total == pytest.approx(tabulated.total, rel=1e-8)


def test_ewalds_shift_is_the_energy_of_each_pair_at_the_cutoff():
    dimer = [
        PairList([[0, 0, 0], [2 - 1e-9, 0, 0]], 2, coulomb=Ewald([1, 2], 3, 0.5, shifted=on)) for on in (False, True)
    ]
    (force, plain), (same, shifted) = (pairs.forces_and_energies() for pairs in dimer)
    assert plain.coulomb_pairs > 0.4 and abs(shifted.coulomb_pairs) < 1e-8 and (force == same).all()


def test_each_atoms_terms_add_up_and_the_virial_is_the_slope_under_a_strain(kind):
    r = np.linspace(0.1, CUTOFF, 300)
    terms = {
        "lennard_jones": LennardJones(SIGMAS[TYPES], EPSILONS[TYPES], switch_from=0.7, tail=True),
        "coulomb": Pme(CHARGES, CONSTANT, 1e-7),
        "table": Tabulated(r, 50 * (CUTOFF - r) ** 3),
    }
    pairs = PairList(kind.put(POSITIONS), CUTOFF, CELL, exclusions=EXCLUSIONS, **terms, **kind.options)
    found = kind.pickled(pairs).forces_and_energies(per_atom=True)[1]
    assert kind.get(found.atom_energies).sum() == pytest.approx(found.total, rel=1e-12)
    assert_allclose(kind.get(found.atom_virials).sum(axis=0), found.virial, atol=1e-8)
    assert pairs.forces_and_energies()[1].atom_energies is None

    strain, energies = np.array([[1, 2, -1], [2, 3, 0.5], [-1, 0.5, -2]]), []
    for step in (-1e-6, 1e-6):
        pairs.update(kind.put(POSITIONS @ (np.eye(3) + step * strain)), CELL @ (np.eye(3) + step * strain))
        energies.append(pairs.forces_and_energies()[1].total)
    assert (energies[0] - energies[1]) / 2e-6 == pytest.approx((found.virial * strain).sum(), rel=1e-6)


R = np.linspace(0.1, 1, 4)


@pytest.mark.parametrize(
    ("argument", "terms"),
    [
        ("r", {"table": Tabulated(R[:3], R[:3])}),
        ("r", {"table": Tabulated(R[::-1], R)}),
        ("r", {"table": Tabulated([R], R)}),
        ("energy", {"table": Tabulated(R, [[R]])}),
        ("energy", {"table": Tabulated(R, R, TYPES)}),
        ("energy", {"table": Tabulated(R, [np.inf, 1, 1, 1])}),
        ("types", {"table": Tabulated(R, [[R]], TYPES)}),
        ("positions", {"table": Tabulated(R + 0.3, R)}),
        ("switch_from", {"lennard_jones": LennardJones(0.3, 1, switch_from=CUTOFF)}),
        ("switch_from", {"lennard_jones": LennardJones(0.3, 1, switch="force")}),
        ("switch", {"lennard_jones": LennardJones(0.3, 1, switch_from=0.5, switch="charmm")}),
        ("cutoffs", {"lennard_jones": LennardJones(0.3, 1, cutoffs=[[0.5]])}),
        ("cutoffs", {"lennard_jones": LennardJones(SIGMA_TABLE, EPSILON_TABLE, types=TYPES, cutoffs=4 * SIGMA_TABLE)}),
        ("tolerance", {"coulomb": Pme(CHARGES, 1, 0)}),
        ("cell", {"coulomb": Pme(CHARGES, 1), "pbc": [True, True, False]}),
        ("cell", {"lennard_jones": LennardJones(0.3, 1, tail=True), "pbc": False}),
    ],
)
def test_a_bad_term_names_its_argument(argument, terms):
    with pytest.raises(ValueError) as caught:
        ours(**terms)
    assert caught.value.argument == argument
