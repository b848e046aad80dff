//! The integrator follows known orbits, keeps the caller's order, and says where a run fails.

use std::array::from_fn;
use std::f64::consts::TAU;

use nearkin_nbody::oracle::System;
use nearkin_nbody::{
    Bodies, Combine, Device, ErrorKind, Gravity, Leapfrog, Method, Positions, Real, Result, Softening, Totals,
};
use nearkin_testkit::{Emulator, devices, emulator, uniform};

/// Enough particles to be sorted, and enough steps to be sorted again.
const SORTED: usize = 1100;
const STEPS: usize = 18;
const DT: f64 = 1.0 / 256.0;

#[derive(Clone)]
struct Start<T> {
    positions: Vec<[T; 3]>,
    velocities: Vec<[T; 3]>,
    masses: Vec<T>,
    softenings: Vec<T>,
}

impl<T: Real> Start<T> {
    /// A cube with 12 unequal masses. The rest are tracers, which keeps the sums short.
    fn cube(count: usize) -> Self {
        let each = |value: &dyn Fn(usize) -> f64| (0..count).map(|i| T::from_f64(value(i))).collect();
        Self {
            positions: uniform(count, 1),
            velocities: uniform(count, 2),
            masses: each(&|i| if i % (count / 12) == 5 { 0.125 + i as f64 / count as f64 } else { 0.0 }),
            softenings: each(&|i| 0.125 + (i % 7) as f64 / 32.0),
        }
    }

    fn with(&self, gravity: Gravity<T>) -> Result<Leapfrog<T>> {
        let bodies =
            Bodies::new(&self.positions, &self.masses, Softening::spline_each(&self.softenings).combine(Combine::Mean));
        Leapfrog::new(gravity, &bodies, &self.velocities)
    }

    fn on(&self, device: &Device) -> Result<Leapfrog<T>> {
        self.with(Gravity::builder(device).method(Method::Direct).build()?)
    }
}

fn advance<T: Real>(run: &mut Leapfrog<T>, steps: usize, dt: f64) -> Result<()> {
    (0..steps).try_for_each(|_| run.step(dt))
}

fn largest_difference<T: Real>(got: &[T], right: &[f64]) -> f64 {
    assert_eq!(got.len(), right.len());
    got.iter().zip(right).map(|(&got, right)| (got.into() - right).abs()).max_by(f64::total_cmp).unwrap()
}

/// The cube after some steps of a plain loop over the oracle, and its potentials.
fn plain_run(count: usize, steps: usize) -> (Start<f64>, Vec<f64>) {
    let Start { positions, mut velocities, masses, softenings } = Start::<f64>::cube(count);
    let mut system = System { positions, masses, softenings, is_spline: true, combine: Combine::Mean };
    let mut fields = system.at_all();
    for _ in 0..steps {
        for ((x, v), (a, _)) in system.positions.iter_mut().zip(&mut velocities).zip(&fields) {
            *v = from_fn(|axis| v[axis] + a[axis] * DT / 2.0);
            *x = from_fn(|axis| x[axis] + v[axis] * DT);
        }
        fields = system.at_all();
        velocities.iter_mut().zip(&fields).for_each(|(v, (a, _))| *v = from_fn(|axis| v[axis] + a[axis] * DT / 2.0));
    }
    let System { positions, masses, softenings, .. } = system;
    (Start { positions, velocities, masses, softenings }, fields.iter().map(|field| field.1).collect())
}

fn miss_of_totals(totals: Totals, end: &Start<f64>, potentials: &[f64]) -> f64 {
    let mut sums = [0.0; 8];
    for (i, mass) in end.masses.iter().enumerate() {
        let ([x, y, z], [u, v, w]) = (end.positions[i], end.velocities[i]);
        let kinetic = (u * u + v * v + w * w) / 2.0;
        let terms = [kinetic, potentials[i] / 2.0, u, v, w, y * w - z * v, z * u - x * w, x * v - y * u];
        sums = from_fn(|k| sums[k] + mass * terms[k]);
    }
    let energies = [totals.kinetic_energy(), totals.potential_energy()];
    largest_difference(&[&energies[..], &totals.momentum(), &totals.angular_momentum()].concat(), &sums)
}

fn matches_a_plain_loop<T: Real>(device: &Device, count: usize, steps: usize, limit: f64) -> Result<()> {
    let (end, potentials) = plain_run(count, steps);
    let mut run = Start::<T>::cube(count).on(device)?;
    advance(&mut run, steps, DT)?;
    assert_eq!((run.steps(), run.time(), run.report().method()), (steps as u64, steps as f64 * DT, Method::Direct));

    let totals = run.totals()?;
    let differences = [
        largest_difference(run.positions()?.as_flattened(), end.positions.as_flattened()),
        largest_difference(run.velocities()?.as_flattened(), end.velocities.as_flattened()),
        largest_difference(&run.potentials()?, &potentials),
        miss_of_totals(totals, &end, &potentials),
    ];
    assert!(differences.iter().all(|&difference| difference < limit), "{differences:?} on {device}");
    assert_eq!(run.totals()?, totals, "on {device}");
    Ok(())
}

#[test]
fn orbits_and_totals_match_a_plain_loop_in_the_callers_order() -> Result<()> {
    for device in devices() {
        matches_a_plain_loop::<f64>(&device, SORTED, STEPS, 1e-11)?;
        matches_a_plain_loop::<f32>(&device, 100, 4, 2e-4)?;
    }
    Ok(())
}

#[test]
fn more_particles_than_one_task_or_grid_holds_all_move_and_count() -> Result<()> {
    let start = Start::<f64>::cube(140_000);
    for device in &crate::common::native_devices() {
        let mut run = start.on(device)?;
        let (ids, accelerations) = (run.state().ids().to_vec()?, run.state().accelerations().to_vec()?);
        let mut right = start.positions.clone();
        for (i, a) in ids.into_iter().map(|id| id as usize).zip(accelerations) {
            right[i] = from_fn(|axis| right[i][axis] + (start.velocities[i][axis] + a[axis] * DT / 2.0) * DT);
        }
        run.step(DT)?;
        let end = Start { positions: run.positions()?, velocities: run.velocities()?, ..start.clone() };
        assert!(largest_difference(end.positions.as_flattened(), right.as_flattened()) < 1e-14, "on {device}");
        assert!(miss_of_totals(run.totals()?, &end, &run.potentials()?) < 1e-11, "on {device}");
    }
    Ok(())
}

#[test]
fn the_energy_error_falls_as_the_square_of_the_step() -> Result<()> {
    // From the far end of an ellipse with a = 1 and e = 0.6 to the near end, where the error is largest.
    let (positions, velocities) = ([[-0.4, 0.0, 0.0], [1.2, 0.0, 0.0]], [[0.0, -0.125, 0.0], [0.0, 0.375, 0.0]]);
    let bodies = Bodies::new(&positions, &[0.75, 0.25], Softening::plummer(0.0));
    for device in devices() {
        let error = |steps: usize| -> Result<f64> {
            let mut run = Leapfrog::new(Gravity::builder(&device).build()?, &bodies, &velocities)?;
            advance(&mut run, steps, TAU / 2.0 / steps as f64)?;
            let totals = run.totals()?;
            assert!((totals.angular_momentum()[2] - 0.15).abs() < 1e-14, "on {device}");
            Ok(totals.energy() / (-3.0 / 32.0) - 1.0)
        };
        let ratio = error(64)? / error(128)?;
        assert!((ratio - 4.0).abs() < 0.1, "{ratio} on {device}");
    }
    Ok(())
}

#[test]
fn a_restarted_run_agrees_with_an_unbroken_one_and_negative_steps_undo_it() -> Result<()> {
    let start = Start::<f64>::cube(SORTED);
    for device in devices() {
        let mut unbroken = start.on(&device)?;
        advance(&mut unbroken, 3, DT)?;
        let middle = Start { positions: unbroken.positions()?, velocities: unbroken.velocities()?, ..start.clone() };
        let mut restarted = middle.on(&device)?;
        restarted.set_clock(unbroken.time(), unbroken.steps())?;
        advance(&mut unbroken, 2, DT)?;
        advance(&mut restarted, 2, DT)?;
        let apart = largest_difference(restarted.positions()?.as_flattened(), unbroken.positions()?.as_flattened());
        assert!(apart < 1e-14, "{apart} on {device}");

        advance(&mut restarted, 5, -DT)?;
        let apart = largest_difference(restarted.positions()?.as_flattened(), start.positions.as_flattened());
        assert!(apart < 1e-14, "{apart} on {device}");
        assert_eq!((restarted.time(), restarted.steps()), (0.0, 10));
    }
    Ok(())
}

#[test]
fn the_state_follows_the_curve_and_carries_ids() -> Result<()> {
    let start = Start::<f64>::cube(SORTED);
    for device in devices() {
        let mut run = start.on(&device)?;
        let first_ids = run.state().ids().to_vec()?;
        assert_eq!(first_ids, nearkin_sfc::curve_order(&device, &start.positions)?, "on {device}");
        advance(&mut run, STEPS, DT)?;
        let (state, positions) = (run.state(), run.positions()?);
        let ids = state.ids().to_vec()?;
        assert_ne!(ids, first_ids, "on {device}");
        let by_id: (Vec<_>, Vec<_>) = ids.iter().map(|&id| (positions[id as usize], start.masses[id as usize])).unzip();
        assert_eq!((state.positions().to_vec()?, state.masses().to_vec()?), by_id, "on {device}");
    }
    Ok(())
}

#[test]
fn any_layout_and_no_particles_will_do() -> Result<()> {
    for device in devices() {
        let (rows, mass) = (device.upload(&[[1.0, 2.0, 3.0, 9.0]])?, device.upload(&[2.0])?);
        let bodies = Bodies::new(Positions::from_padded(&rows), &mass, Softening::plummer(0.0));
        let velocities = Positions::from_axis_slices([&[4.0], &[0.0], &[-2.0]])?;
        let mut run = Leapfrog::<f64>::new(Gravity::builder(&device).build()?, &bodies, velocities)?;
        run.step(0.5)?;
        assert_eq!((run.positions()?, run.totals()?.energy()), (vec![[3.0, 2.0, 2.0]], 20.0), "on {device}");

        let mut run = Start::<f64>::cube(0).on(&device)?;
        advance(&mut run, 10, 0.1)?;
        assert_eq!((run.positions()?.len(), run.totals()?.energy(), run.time()), (0, 0.0, 1.0), "on {device}");
    }
    Ok(())
}

#[test]
fn a_step_allocates_nothing_and_adds_no_wait() -> Result<()> {
    let (emulated, start) = (Emulator::new().start(), Start::<f64>::cube(SORTED));
    let mut run = start.on(&emulated.device())?;
    let before = emulated.counts();
    advance(&mut run, STEPS, DT)?;
    let used = emulated.counts() - before;
    // The one wait of a direct sum is its survey.
    assert_eq!((used.allocations, used.waits), (0, STEPS));
    Ok(())
}

#[test]
fn bad_input_is_named_and_changes_nothing() -> Result<()> {
    for device in devices() {
        let refusal = |change: fn(&mut Start<f64>)| {
            let mut start = Start::cube(SORTED);
            change(&mut start);
            start.on(&device).unwrap_err().to_string()
        };
        let mut run = Start::<f64>::cube(100).on(&device)?;
        let before = run.positions()?;
        for (message, start) in [
            (
                refusal(|start| start.velocities[700] = [1.0, f64::NAN, 0.0]),
                "the velocity of particle 700 is [1.0, NaN",
            ),
            (refusal(|start| start.velocities.truncate(3)), "there are 3 velocities and 1100 positions"),
            (refusal(|start| start.masses[800] = -1.0), "the mass of particle 800 is -1.0"),
            (run.step(f64::NAN).unwrap_err().to_string(), "the time step is NaN"),
            (run.step(f64::NEG_INFINITY).unwrap_err().to_string(), "the time step is -inf"),
            (run.set_clock(f64::INFINITY, 1).unwrap_err().to_string(), "the time is inf"),
        ] {
            assert!(message.starts_with(start), "{message} on {device}");
        }
        assert_eq!((run.positions()?, run.steps()), (before, 0), "on {device}");
    }
    Ok(())
}

/// The first error of a run of unit steps that counts from 40. Every later call must repeat it.
fn first_error(start: &Start<f64>, gravity: Gravity<f64>, steps: usize) -> Result<String> {
    let mut run = start.with(gravity)?;
    run.set_clock(0.0, 40)?;
    let error = advance(&mut run, steps, 1.0).and_then(|()| run.check()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidInput);
    for again in [run.positions().map(drop), run.totals().map(drop), run.step(1.0)] {
        assert_eq!(again, Err(error.clone()));
    }
    Ok(error.to_string())
}

#[test]
fn a_run_that_becomes_non_finite_names_the_step_and_the_callers_particle() -> Result<()> {
    // One mass, too light to bend a path, which a tracer hits at the end of the third step.
    let mut collision = Start { masses: vec![0.0; SORTED], softenings: vec![0.0; SORTED], ..Start::cube(SORTED) };
    (collision.positions[9], collision.velocities[9], collision.masses[9]) = ([-1.0; 3], [0.0; 3], 1e-30);
    (collision.positions[700], collision.velocities[700]) = ([-4.0; 3], [1.0; 3]);
    let mut escape = Start { masses: vec![0.0; SORTED], ..collision.clone() };
    escape.velocities[800][1] = 1e308;

    for device in devices() {
        for (method, steps) in [(Method::Direct, 3), (Method::Direct, 5), (Method::Tree, 3)] {
            let message =
                first_error(&collision, Gravity::builder(&device).method(method).audit(false).build()?, steps)?;
            assert!(message.starts_with("the run stopped at step 43: particle 700 coincides"), "{message} on {device}");
        }
        let message = first_error(&escape, Gravity::builder(&device).build()?, 5)?;
        assert!(
            message.starts_with("the run stopped at step 42: the position of particle 800"),
            "{message} on {device}"
        );
    }
    Ok(())
}

#[test]
fn a_step_that_runs_out_of_memory_can_be_finished() -> Result<()> {
    let _ = emulator();
    // All but one particle meet in a speck, so the tree gets deeper and outgrows its buffers.
    let mut start = Start::<f64>::cube(100);
    start.velocities = start.positions.iter().map(|position| position.map(|x| -0.9999 * x)).collect();
    start.velocities[0] = [0.0; 3];
    start.masses.iter_mut().for_each(|mass| *mass *= 1e-9);
    let device = Emulator::new().with_memory(1 << 26).device();
    let on_tree = || start.with(Gravity::builder(&device).method(Method::Tree).audit(false).build()?);
    let (mut unbroken, mut run) = (on_tree()?, on_tree()?);
    unbroken.step(1.0)?;
    let all_the_rest = device.zeros::<u8>(device.available_memory()?)?;
    assert_eq!(run.step(1.0).unwrap_err().kind(), ErrorKind::OutOfMemory);
    drop(all_the_rest);
    assert_eq!((run.steps(), run.positions()?), (0, start.positions.clone()));
    run.step(1.0)?;
    assert_eq!((run.steps(), run.velocities()?), (1, unbroken.velocities()?));
    Ok(())
}
