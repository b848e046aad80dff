//! Piles, mixed softenings and wide splines, which the tree must get right without summing every pair.

use nearkin_nbody::{Combine, Device, Method, Result};
use nearkin_testkit::{self as testkit, Rng, Stopper};

use crate::common::{Accuracy, At, Case, Lengths, PRECISIONS, Precision, native_devices, size_for};

const LAWS: [(bool, Combine); 4] =
    [(false, Combine::Larger), (false, Combine::Mean), (true, Combine::Larger), (true, Combine::Mean)];

fn gaussian(count: usize, width: f64) -> Case {
    let mut rng = Rng::new(1);
    let positions = (0..count).map(|_| [(); 3].map(|()| width * rng.normal())).collect();
    Case::new(Precision::F32, positions, (0..count).map(|_| 0.5 + rng.uniform()).collect(), 0.05)
}

/// Particles at three points, and a tenth of them around those.
fn piles(count: usize) -> Case {
    let mut case = gaussian(count, 1.0);
    (3..count).filter(|i| i % 10 > 0).for_each(|i| case.positions[i] = case.positions[i % 3]);
    case
}

/// This many distinct lengths from `least` to four times that.
fn lengths(count: usize, distinct: usize, least: f64) -> Lengths {
    let mut rng = Rng::new(2);
    Lengths::ForEach(
        (0..count).map(|_| least * (1.0 + 3.0 * rng.below(distinct) as f64 / (distinct - 1) as f64)).collect(),
    )
}

/// There are many cases, and the oracle takes most of their time.
fn count_for(device: &Device) -> usize {
    size_for(device).min(25_000)
}

fn check_tree(device: &Device, case: &Case) {
    case.check_on(std::slice::from_ref(device), &[Method::Tree]);
}

/// The emulator is slow to compile each law and precision, so it takes some.
fn laws_and_precisions(device: &Device) -> Vec<((bool, Combine), Precision)> {
    match testkit::is_emulated(device) {
        true => vec![(LAWS[0], Precision::F32), (LAWS[3], Precision::F32)],
        false => LAWS.into_iter().flat_map(|law| PRECISIONS.map(|precision| (law, precision))).collect(),
    }
}

#[test]
fn piles_may_have_any_softenings_and_targets() {
    for device in testkit::devices() {
        let count = count_for(&device).max(700);
        for ((is_spline, combine), precision) in laws_and_precisions(&device) {
            for lengths in [Lengths::ForAll(0.05), lengths(count, 2, 0.02), lengths(count, 1000, 0.02)] {
                let case = Case { lengths, is_spline, combine, precision, ..piles(count) };
                check_tree(&device, &case);
                if combine == Combine::Larger && precision == Precision::F32 {
                    check_tree(&device, &Case { at: At::Indices((0..count as u32).rev().collect()), ..case.clone() });
                    check_tree(&device, &Case { at: At::Points(case.positions.clone()), ..case.clone() });
                    let masses = case.masses.iter().enumerate().map(|(i, mass)| mass * (i % 7) as f64).collect();
                    check_tree(&device, &Case { masses, ..case });
                }
            }
        }
    }
}

#[test]
fn the_heaviest_of_a_pile_feels_only_the_others() {
    let mut case = Case::new(Precision::F32, vec![[1.0, 2.0, 3.0]; 600], vec![1.0; 600], 0.5);
    case.masses[300] = 1e12;
    case.check();
}

#[test]
fn a_large_pile_has_its_known_potential_or_is_refused() -> Result<()> {
    for device in testkit::devices() {
        let count = if testkit::is_emulated(&device) { 4000 } else { 200_000 };
        for softening in [0.5, 2_f64.powi(-40)] {
            let mut case = Case::new(Precision::F32, vec![[0.0; 3]; count], vec![1.0; count], softening);
            (case.positions[0], case.audits) = ([1.0, 0.0, 0.0], !testkit::is_emulated(&device));
            let got = case.run(&device, Method::Tree)?;
            let right = -((count - 2) as f64) / softening - 1.0 / softening.hypot(1.0);
            assert!(got.potentials[1..].iter().all(|got| (got / right - 1.0).abs() < 1e-5), "on {device}");
            let error = Case { lengths: Lengths::ForAll(0.0), ..case }.run(&device, Method::Tree).unwrap_err();
            assert!(error.to_string().starts_with("particle 1 coincides"), "{error} on {device}");
        }
    }
    Ok(())
}

#[test]
fn mixed_lengths_meet_the_tolerance() {
    for device in testkit::devices() {
        let count = count_for(&device);
        for ((is_spline, combine), precision) in laws_and_precisions(&device) {
            for (distinct, least) in [(2, 0.02), (2, 0.3), (5, 0.1), (1000, 0.02), (1000, 0.3)] {
                let lengths = lengths(count, distinct, least);
                check_tree(&device, &Case { lengths, is_spline, combine, precision, ..gaussian(count, 1.0) });
            }
        }
        let case = Case { lengths: lengths(count, 2, 0.3), ..gaussian(count, 1.0) };
        check_tree(&device, &Case { at: At::Indices((0..count as u32).step_by(3).collect()), ..case.clone() });
        check_tree(&device, &Case { at: At::Points(testkit::plummer(count, 1)), ..case });
    }
}

#[test]
fn a_spline_may_hold_any_share_of_the_system() {
    for device in testkit::devices() {
        for width in [0.1, 0.02, 0.005, 1e-4, 1e-12] {
            let case = Case { is_spline: true, ..gaussian(count_for(&device), width) };
            check_tree(&device, &case);
            check_tree(&device, &Case { is_spline: false, ..case.clone() });
            if !testkit::is_emulated(&device) {
                check_tree(&device, &Case { precision: Precision::F64, accuracy: Accuracy::Tolerance(1e-6), ..case });
            }
        }
    }
}

/// The CPU asks its callback once for each leaf and each full tile of pairs, so the calls count its work.
#[test]
fn the_work_is_near_that_for_one_small_softening() -> Result<()> {
    const COUNT: usize = 30_000;
    let stopper = Stopper::new(&Device::cpu());
    let work = |case: Case| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
        let (outcome, shares) = pool.install(|| stopper.run(None, || case.run(stopper.device(), Method::Tree)));
        outcome.map(|_| shares.len())
    };
    let plain = work(gaussian(COUNT, 1.0))?;
    let two = Case { lengths: lengths(COUNT, 2, 0.02), ..gaussian(COUNT, 1.0) };
    let cases = [
        Case { combine: Combine::Mean, ..two.clone() },
        Case { lengths: two.lengths.clone(), ..piles(COUNT) },
        two,
        piles(COUNT),
        Case { is_spline: true, ..gaussian(COUNT, 1e-4) },
    ];
    for (k, case) in cases.into_iter().enumerate() {
        let work = work(case)?;
        assert!(work < 3 * plain, "case {k} takes {work} steps, and one softening {plain}");
    }
    Ok(())
}

#[test]
fn the_automatic_method_is_direct_where_the_tree_would_sum_most_pairs() -> Result<()> {
    for device in native_devices() {
        let count = if device.is_cpu() { 20_000 } else { 100_000 };
        let crowded = gaussian(count, 1e-3);
        assert_eq!(crowded.run(&device, Method::Auto)?.report.method(), Method::Tree, "on {device}");
        let mixed = Case { lengths: lengths(count, 1000, 0.02), ..crowded };
        assert_eq!(mixed.run(&device, Method::Auto)?.report.method(), Method::Direct, "on {device}");
    }
    Ok(())
}
