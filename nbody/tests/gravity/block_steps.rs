//! Steps that choose themselves follow hard orbits, spare the slow particles, and continue as if unbroken.

use std::f64::consts::{PI, TAU};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use nearkin_nbody::{Bodies, Device, ErrorKind, Gravity, Leapfrog, LeapfrogBuilder, Real, Result, Softening};
use nearkin_testkit::{self as testkit, Stopper, devices, is_emulated};

use crate::common::native_devices;

fn builder<'a, T: Real>(device: &Device) -> Result<LeapfrogBuilder<'a, T>> {
    Ok(Leapfrog::builder(Gravity::builder(device).reproducible(true).build()?))
}

/// Two halves of a unit mass at the far end of an orbit with a period of 2 pi, in these units of length.
fn binary(builder: LeapfrogBuilder<f64>, eccentricity: f64, unit: f64) -> Result<Leapfrog<f64>> {
    let (x, v) = (0.5 * (1.0 + eccentricity) * unit, 0.5 * ((1.0 - eccentricity) / (1.0 + eccentricity)).sqrt() * unit);
    let (positions, masses) = ([[x, 0.0, 0.0], [-x, 0.0, 0.0]], [0.5 * unit.powi(3); 2]);
    builder.start(&Bodies::new(&positions, &masses, Softening::plummer(0.0)), &[[0.0, v, 0.0], [0.0, -v, 0.0]])
}

/// A Hernquist sphere, whose steps span several levels.
fn sphere<T: Real>(builder: LeapfrogBuilder<T>, count: usize) -> Result<Leapfrog<T>> {
    let ([positions, velocities], masses) =
        (testkit::hernquist(count, 1), vec![T::from_f64(1.0 / count as f64); count]);
    builder.start(&Bodies::new(&positions, &masses, Softening::plummer(0.01)), &velocities)
}

#[test]
fn a_plunging_binary_keeps_its_orbit_in_any_units_and_in_both_directions() -> Result<()> {
    for device in native_devices() {
        for (unit, end) in [(1.0, 5.0 * TAU), (1e-9, -2.0 * TAU), (1e12, TAU)] {
            let mut run = binary(builder(&device)?, 0.99, unit)?;
            let first = run.totals()?;
            run.advance_to(end)?;
            assert_eq!(run.time(), end);
            let (energy_error, x) = (run.totals()?.energy() / first.energy() - 1.0, run.positions()?[0][0] / unit);
            assert!(energy_error.abs() < 2e-3 && (x - 0.995).abs() < 4e-3, "{energy_error:e} and {x} on {device}");
            // One shared step would need some 400,000 for an orbit.
            assert!((run.steps() as f64) < 3000.0 * end.abs() / TAU, "{} steps", run.steps());
        }
    }
    Ok(())
}

#[test]
fn the_error_falls_with_the_accuracy() -> Result<()> {
    let miss = |accuracy: f64| -> Result<f64> {
        let mut run = binary(builder(&Device::cpu())?.step_accuracy(accuracy), 0.5, 1.0)?;
        run.advance_to(PI)?;
        let [x, y, _] = run.positions()?[0];
        Ok((x + 0.25).hypot(y))
    };
    let (coarse, fine) = (miss(0.04)?, miss(0.005)?);
    assert!(coarse < 2e-3 && fine < coarse / 20.0, "{coarse:e} and {fine:e}");
    Ok(())
}

#[test]
fn only_the_active_particles_get_new_forces() -> Result<()> {
    for device in native_devices() {
        let (count, asked) = (1200, Arc::new(AtomicUsize::new(0)));
        let counter = asked.clone();
        let counting = builder::<f32>(&device)?.external_function(move |positions, _, _| {
            counter.fetch_add(positions.len(), Relaxed);
            Ok(())
        });
        let mut run = sphere(counting, count)?;
        let first = run.totals()?.energy();
        run.advance_to(1.0)?;
        let (share, error) =
            (asked.load(Relaxed) as f64 / (run.steps() * count as u64) as f64, run.totals()?.energy() / first);
        assert!(share < 0.25 && (error - 1.0).abs() < 5e-4, "{share} and {error} on {device}");
    }
    Ok(())
}

#[test]
fn a_softened_cluster_does_not_cool_by_steps_that_lag() -> Result<()> {
    let drift = |seed| -> Result<f64> {
        let [positions, velocities] = testkit::hernquist::<f64>(256, seed);
        let bodies = Bodies::new(&positions, &[1.0 / 256.0; 256], Softening::plummer(0.05));
        let mut run = builder(&Device::cpu())?.start(&bodies, &velocities)?;
        let first = run.totals()?.energy();
        run.advance_to(20.0).and_then(|()| Ok(run.totals()?.energy() / first - 1.0))
    };
    let mean = (1..=8).map(drift).sum::<Result<f64>>()? / 8.0;
    assert!(mean.abs() < 3e-3, "{mean:e}");
    Ok(())
}

#[test]
fn a_gpu_takes_the_steps_that_the_cpu_does() -> Result<()> {
    let run_on = |device: &Device| -> Result<_> {
        let mut run = sphere::<f64>(builder(device)?.step_accuracy(0.05), 40)?;
        run.advance_to(0.7)?;
        Ok((run.steps(), run.positions()?, run.wanted_steps()?))
    };
    let (steps, positions, wanted) = run_on(&Device::cpu())?;
    let [least, most] = [f64::min, f64::max].map(|pick| wanted.iter().copied().reduce(pick).unwrap());
    assert!(steps > 8 && most > 8.0 * least, "{steps} steps from {least} to {most}");
    for device in testkit::gpus() {
        let got = run_on(&device)?;
        assert_eq!(got.0, steps, "on {device}");
        assert!(got.1.as_flattened().iter().zip(positions.as_flattened()).all(|(a, b)| (a - b).abs() < 1e-11));
        assert!(got.2.iter().zip(&wanted).all(|(a, b)| (a / b - 1.0).abs() < 1e-6), "on {device}");
    }
    Ok(())
}

#[test]
fn a_restart_continues_as_the_unbroken_run_does() -> Result<()> {
    for device in devices() {
        let (count, accuracy) = if is_emulated(&device) { (30, 0.1) } else { (300, 0.02) };
        let mut run = sphere::<f32>(builder(&device)?.step_accuracy(accuracy), count)?;
        run.advance_to(0.3)?;
        let (x, v, wanted) = (run.position_remainders()?, run.velocity_remainders()?, run.wanted_steps()?);
        let (positions, masses) = (run.positions()?, vec![(1.0 / count as f64) as f32; count]);
        let again = builder(&device)?.step_accuracy(accuracy).clock(run.time(), run.steps());
        let bodies = Bodies::new(&positions, &masses, Softening::plummer(0.01));
        let mut again = again.remainders(&x, &v).wanted_steps(&wanted).start(&bodies, &run.velocities()?)?;
        run.advance_to(0.7).and_then(|()| again.advance_to(0.7))?;
        assert_eq!(again.steps(), run.steps(), "on {device}");
        let ends = [again.positions()?, run.positions()?];
        let miss =
            ends[0].as_flattened().iter().zip(ends[1].as_flattened()).map(|(a, b)| (a - b).abs() / b.abs().max(1.0));
        assert!(miss.fold(0.0, f32::max) < 1e-6, "on {device}");
    }
    Ok(())
}

#[test]
fn a_stopped_run_is_at_a_time_that_all_reached_and_goes_on_to_the_same_bits() -> Result<()> {
    for device in native_devices() {
        let stopper = Stopper::new(&device);
        let (mut unbroken, mut run) =
            (sphere::<f64>(builder(&device)?, 200)?, sphere(builder(stopper.device())?, 200)?);
        let (first, mut stops) = (unbroken.totals()?.energy(), 0);
        while run.time() < 0.5 {
            match stopper.run(Some(7 * stops), || run.advance_to(0.5)).0 {
                Err(error) if error.kind() == ErrorKind::Stopped => stops += 1,
                result => result?,
            }
            assert!((run.totals()?.energy() / first - 1.0).abs() < 1e-4, "at {} on {device}", run.time());
        }
        while unbroken.time() < 0.5 {
            unbroken.step_toward(0.5)?;
        }
        assert!(stops >= 3, "on {device}");
        assert_eq!((run.steps(), run.positions()?), (unbroken.steps(), unbroken.positions()?), "on {device}");
    }
    Ok(())
}

#[test]
fn a_step_that_would_vanish_is_an_error_that_names_its_particle() -> Result<()> {
    for device in devices() {
        let positions = [[0.0, 90.0, 0.0], [0.5, 0.0, 0.0], [-0.5, 0.0, 0.0]];
        let bodies = Bodies::new(&positions, &[0.0, 0.5, 0.5], Softening::plummer(0.0));
        // Late in a run little is left of the time's digits, so the fall ends after fewer steps.
        let start = if is_emulated(&device) { 2e11 } else { 0.0 };
        let mut run = builder::<f64>(&device)?.clock(start, 0).start(&bodies, &[[0.0; 3]; 3])?;
        let error = run.advance_to(start + 2.0).unwrap_err();
        assert!(error.to_string().contains("the step of particle 1 vanishes"), "{error} on {device}");
        let [_, first, second] = run.positions()?[..] else { unreachable!() };
        let early = PI / 8.0_f64.sqrt() - (run.time() - start);
        assert!(first[0] > second[0] && (start > 0.0 || early.abs() < 1e-4), "{early:e} on {device}");
    }
    Ok(())
}

#[test]
fn particles_that_feel_nothing_cross_any_time_at_once() -> Result<()> {
    for count in [0, 1, 3] {
        let (positions, velocities) = (testkit::uniform::<f64, 3>(count, 1), vec![[1.0, 0.0, 0.0]; count]);
        let masses = vec![f64::from(count == 1); count];
        let mut run =
            builder(&Device::cpu())?.start(&Bodies::new(&positions, &masses, Softening::plummer(0.0)), &velocities)?;
        run.advance_to(1e6)?;
        assert!(run.time() == 1e6 && run.steps() < 20, "{} steps", run.steps());
        assert!(run.positions()?.iter().zip(&positions).all(|(end, start)| (end[0] - start[0] - 1e6).abs() < 1e-8));
    }
    Ok(())
}

#[test]
fn bad_settings_and_a_broken_energy_are_errors() -> Result<()> {
    let cpu = || builder(&Device::cpu());
    let refused = |builder| binary(builder, 0.5, 1.0).unwrap_err().argument().map(str::to_owned);
    for accuracy in [0.0, 1.5, f64::NAN] {
        assert_eq!(refused(cpu()?.step_accuracy(accuracy)).unwrap(), "step_accuracy");
    }
    assert_eq!(refused(cpu()?.max_energy_error(0.0)).unwrap(), "max_energy_error");
    assert_eq!(refused(cpu()?.wanted_steps(&[0.1, 0.0])).unwrap(), "wanted_steps");
    assert_eq!(refused(cpu()?.wanted_steps(&[0.1])).unwrap(), "wanted_steps");
    assert_eq!(binary(cpu()?, 0.5, 1.0)?.advance_to(f64::INFINITY).unwrap_err().argument(), Some("time"));
    let error = binary(cpu()?.step_accuracy(0.5).max_energy_error(0.01), 0.99, 1.0)?.advance_to(100.0).unwrap_err();
    assert!(error.to_string().contains("the steps do not resolve the orbits"), "{error}");
    Ok(())
}
