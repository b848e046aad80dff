"""`Simulation` follows known orbits with arrays of any kind, and survives its user's function."""

import copy
import gc
import os
import runpy
import subprocess
import sys
import weakref
from pathlib import Path

import numpy as np
import pytest
from conftest import library
from numpy.testing import assert_allclose, assert_array_equal

import nearkin
from nearkin import NFW, Expansion, Hernquist, MiyamotoNagai, PointMass, Simulation

CIRCLE = np.array([[1.0, 0, 0]]), np.array([[0, 1.0, 0]])


def cluster(count, dtype=np.float64):
    rng = np.random.default_rng(1)
    return rng.normal(size=(count, 3)).astype(dtype), 0.3 * rng.normal(size=(count, 3)).astype(dtype), 1 / count, 0.05


def test_a_binary_goes_round_and_back_in_arrays_of_its_own_kind(kind):
    positions, velocities = np.array([[0.5, 0, 0], [-0.5, 0, 0]]), np.array([[0, 0.5, 0], [0, -0.5, 0]])
    run = Simulation(kind.put(positions), kind.put(velocities), 0.25, 0, G=2, **kind.options)
    run.integrate(np.pi)
    assert run.time == np.pi and 100 < run.steps < 1000
    assert_allclose(kind.get(run.positions), -positions, atol=1e-3)
    assert_allclose(kind.get(run.velocities), -velocities, atol=1e-3)
    assert_allclose(kind.get(run.potentials), -0.5, rtol=1e-3)
    totals = run.totals()
    assert_allclose([totals.kinetic_energy, totals.potential_energy], [0.0625, -0.125], rtol=1e-3)
    assert_allclose([run.energy(), totals.balance, run.angular_momentum()[2]], [-0.0625, -0.0625, 0.125], rtol=1e-6)
    run.integrate(0)
    assert_allclose(kind.get(run.positions), positions, atol=1e-4)


def test_fields_add_up_and_count_in_the_energy():
    fields = PointMass(1, center=[0, 0, 4]) + NFW(2, 3) + Hernquist(3, 1) + MiyamotoNagai(4, 1, 3)
    run = Simulation([[3, 0, 0]], [[0, 1, 0]], 2, 0, fields)
    assert_allclose(run.totals().external_energy, -2 * (1 / 5 + 2 * np.log(2) / 3 + 3 / 4 + 4 / 5))
    first = run.energy()
    run.integrate(20)
    assert_allclose(run.energy(), first, rtol=1e-4)


def test_a_function_gets_arrays_of_the_runs_kind_and_adds_to_other_fields(kind):
    times = []

    def spring(positions, time):
        times.append(time)
        assert kind.get(positions).shape == (1, 3)
        return -0.25 * positions

    run = Simulation(*map(kind.put, CIRCLE), 1, 0, [spring, PointMass(0.5), spring], time=1, **kind.options)
    run.integrate(1 + np.pi / 2)
    assert (times[0], times[-1]) == (1, run.time)
    assert_allclose(kind.get(run.positions), [[0, 1, 0]], atol=1e-3)


@pytest.mark.parametrize("count", [20, 600])
def test_a_functions_exception_comes_through_and_the_run_goes_on(count):
    fails_after = [0.1]

    def field(positions, time):
        if time > fails_after[0]:
            raise KeyError("mine")
        return np.zeros_like(positions)

    run, unbroken = (Simulation(*cluster(count), own, reproducible=True) for own in (field, lambda x, _: 0 * x))
    with pytest.raises(KeyError, match="mine"):
        run.integrate(0.25)
    assert run.time <= 0.1
    fails_after[0] = 1
    run.integrate(0.25), unbroken.integrate(0.25)
    assert_array_equal(run.positions, unbroken.positions)


def test_a_function_may_call_nearkin_even_with_one_thread():
    script = """
import numpy as np, nearkin
points = np.random.default_rng(1).normal(size=(600, 3))
field = lambda x, t: nearkin.gravity(points + 9, 1 / 600, 0.1, targets=x, quantities="a")
run = nearkin.Simulation(points, 0 * points, 0, 0, field)
run.integrate(0.1)
assert (run.velocities > 0).all()
"""
    subprocess.run([sys.executable, "-c", script], env=os.environ | {"RAYON_NUM_THREADS": "1"}, check=True, timeout=120)


@pytest.mark.parametrize("count", [2, 600])
def test_a_function_that_uses_its_simulation_gets_an_error_and_keeps_nothing_alive(count):
    holder = []
    holder.append(Simulation(*cluster(count), lambda x, _, runs=holder: runs[0].positions if runs else 0 * x))
    with pytest.raises(RuntimeError, match="cannot use the simulation that calls it"):
        holder[0].integrate(1)
    alive = weakref.ref(holder[0])
    del holder
    gc.collect()
    assert alive() is None


def test_a_copy_continues_as_the_original(kind):
    positions, velocities, *rest = cluster(40, np.float32)
    run = Simulation(
        kind.put(positions + 50), kind.put(velocities), *rest, NFW(1, 2), reproducible=True, **kind.options
    )
    fresh = copy.copy(run)
    run.integrate(0.3), fresh.integrate(0.3)
    copies = [fresh, copy.deepcopy(run), kind.pickled(run)]
    for each in [run, *copies]:
        each.integrate(0.7)
        assert each.steps == run.steps
        assert_allclose(kind.get(each.velocities), kind.get(run.velocities), rtol=1e-6)
    assert kind.get(run.positions).dtype == np.float32


def test_peculiar_velocities_decay_in_an_expanding_box(kind):
    start, mass = (kind.put([[0.9, 0.5, 0.5]]), kind.put([[0.8, 0, 0]])), 3 / (8 * np.pi)
    run = Simulation(
        *start, mass, 0, cell=[1, 1, 1], time=0.25, expansion=Expansion(1, 1), step_accuracy=0.5, **kind.options
    )
    run = copy.copy(run)
    run.integrate(1)
    assert_allclose(kind.get(run.positions), [[0.3, 0.5, 0.5]], atol=1e-6)
    assert_allclose(kind.get(run.velocities), [[0.2, 0, 0]], atol=1e-6)


def test_it_keeps_its_own_arrays_and_takes_no_write():
    positions, velocities = (array.copy() for array in CIRCLE)
    masses = np.ones(1)
    run = Simulation(positions, velocities, masses, 0)
    positions[:] = velocities[:] = masses[:] = 7
    assert_array_equal(run.positions, CIRCLE[0])
    assert copy.copy(run).energy() == 0.5
    with pytest.raises(ValueError, match="read-only"):
        run.positions[0] = 0


@pytest.mark.parametrize(
    ("keywords", "argument", "words"),
    [
        ({"velocities": np.zeros((2, 3))}, "velocities", "2 velocities and 1 positions"),
        ({"velocities": [[np.nan, 0, 0]]}, "velocities", "particle 0"),
        ({"external": NFW}, "external", "must be a field such as"),
        ({"external": NFW(1, -1)}, "external", "scale radius -1"),
        ({"external": PointMass(1, center=[1, 0, 0])}, "external", "particle 0 is not finite"),
        ({"external": lambda x, t: None}, "external", "gave None"),
        ({"external": lambda x, t: [0, 0, -1]}, "external", r"gave the shape \(3,\) for 1 positions"),
        ({"external": lambda x, t: np.nan * x}, "external", "not finite"),
        ({"step_accuracy": 0}, "step_accuracy", "above 0"),
        ({"max_energy_error": -1}, "max_energy_error", "above 0"),
        ({"expansion": Expansion(0.3, 100)}, "time", "scale factor"),
        ({"expansion": Expansion(0.3, 100), "time": 0.1}, "expansion", "periodic cell"),
        ({"expansion": Expansion(0.3, 100), "time": 0.1, "cell": [9] * 3}, "expansion", "omega_matter of"),
    ],
)
def test_bad_arguments_are_named(keywords, argument, words):
    with pytest.raises((ValueError, TypeError), match=words) as refusal:
        Simulation(**{"positions": CIRCLE[0], "velocities": CIRCLE[1], "masses": 1, "softening": 0} | keywords)
    assert refusal.value.argument == argument


def test_a_collision_and_a_lost_energy_stop_the_run_where_it_can_be_read():
    run = Simulation([[0.5, 0, 0], [-0.5, 0, 0]], np.zeros((2, 3)), 0.5, 0, max_energy_error=np.inf)
    with pytest.raises(ValueError, match="particle 0 vanishes") as refusal:
        run.integrate(2)
    assert refusal.value.index == 0 and abs(run.time - np.pi / 8**0.5) < 1e-4 and 0 < run.positions[0, 0] < 1e-3
    run = Simulation([[2, 0, 0]], [[0, 0.07, 0]], 1, 0, PointMass(1), step_accuracy=0.5, max_energy_error=0.01)
    with pytest.raises(ValueError, match="^max_energy_error: .* do not resolve the orbits"):
        run.integrate(100)


def test_the_example_forms_halos(tmp_path):
    library("matplotlib")
    example = runpy.run_path(str(Path(__file__).parents[1] / "examples/cosmic_web.py"))
    halos = example["main"](8, "cpu", tmp_path / "web.png", step_accuracy=0.1)
    assert (halos == 0).sum() >= 20 and (tmp_path / "web.png").stat().st_size > 10_000
    nearkin.release_memory()
