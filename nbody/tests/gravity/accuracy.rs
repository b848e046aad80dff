//! What a tolerance, an opening angle and a reported error promise.

use std::slice;

use nearkin_nbody::{Method, Result};
use nearkin_testkit::{self as testkit, Distribution};

use crate::common::{Accuracy, At, Case, Lengths, PRECISIONS, Precision, Wanted, size_for};

/// Checks the tree on each device, with the case that `make` gives for that device's size.
fn check_tree(make: impl Fn(usize) -> Case) {
    for device in testkit::devices() {
        make(size_for(&device)).check_on(slice::from_ref(&device), &[Method::Tree]);
    }
}

macro_rules! the_default_tolerance_holds {
    ($($test:ident: $distribution:ident,)*) => {
        mod the_default_tolerance_holds {
            use super::*;
            $(
                #[test]
                fn $test() {
                    for precision in PRECISIONS {
                        check_tree(|size| Case::of(Distribution::$distribution, precision, size));
                    }
                }
            )*
        }
    };
}

the_default_tolerance_holds! {
    in_a_plummer_sphere: Plummer,
    in_a_uniform_cube: Cube,
    in_a_thin_disc_with_a_heavy_center: Disc,
    in_two_distant_clusters: TwoClusters,
    in_500_clumps: Clumps,
    in_a_hollow_shell_with_tracers: Shell,
    with_masses_over_twelve_decades: WideMasses,
    in_si_units_far_from_the_origin: SiCluster,
}

#[test]
fn every_tolerance_of_the_ladder_is_met() {
    let ladders = [(Precision::F32, &[1e-2, 1e-4][..]), (Precision::F64, &[1e-2, 1e-4, 1e-5, 1e-6, 1e-7])];
    for (precision, tolerances) in ladders {
        for accuracy in tolerances.iter().copied().map(Accuracy::Tolerance) {
            check_tree(|size| Case { accuracy, ..Case::of(Distribution::Plummer, precision, size) });
        }
    }
}

#[test]
fn the_tolerance_holds_when_softening_spans_many_leaves() {
    for (is_spline, is_for_each) in [(false, false), (false, true), (true, false), (true, true)] {
        check_tree(|size| {
            let each = || Lengths::ForEach((0..size).map(|i| if i % 50 == 0 { 1.0 } else { 0.01 }).collect());
            let lengths = if is_for_each { each() } else { Lengths::ForAll(0.5) };
            Case { is_spline, lengths, ..Case::of(Distribution::Plummer, Precision::F32, size) }
        });
    }
}

#[test]
fn the_tolerance_holds_at_a_sparse_subset_and_at_points_far_and_near() {
    let clumps = |size| Case::of(Distribution::Clumps, Precision::F32, size);
    check_tree(|size| Case { at: At::Indices((0..size as u32).rev().step_by(37).collect()), ..clumps(size) });
    check_tree(|size| Case { at: At::Points(testkit::plummer(size / 2, 2)), ..clumps(size) });
}

#[test]
fn a_narrower_opening_angle_gives_a_smaller_error() -> Result<()> {
    for device in testkit::devices() {
        let case = Case { audits: false, ..Case::of(Distribution::Plummer, Precision::F32, 2 * size_for(&device)) };
        let (expected, mut errors) = (case.expected(), Vec::new());
        for angle in [0.8, 0.5, 0.3] {
            let outcome = Case { accuracy: Accuracy::Angle(angle), ..case.clone() }.run(&device, Method::Tree)?;
            errors.push(expected.error_of(&outcome));
        }
        assert!(errors.is_sorted_by(|wide, narrow| *wide > 2.0 * narrow), "{errors:?} on {device}");
        assert!(errors[1] < 1e-2, "{errors:?} on {device}");
    }
    Ok(())
}

#[test]
fn the_reported_error_is_within_a_factor_of_two_of_the_true_one() -> Result<()> {
    /// Below this, the audit's own rounding in float32 counts.
    const NOISE: f64 = 2e-6;
    for device in testkit::devices() {
        for (distribution, precision, accuracy, method) in [
            (Distribution::Plummer, Precision::F32, Accuracy::Default, Method::Tree),
            (Distribution::Disc, Precision::F32, Accuracy::Angle(0.7), Method::Tree),
            (Distribution::Shell, Precision::F32, Accuracy::Angle(0.7), Method::Tree),
            (Distribution::Clumps, Precision::F64, Accuracy::Tolerance(1e-2), Method::Tree),
            (Distribution::Cube, Precision::F64, Accuracy::Tolerance(1e-6), Method::Tree),
            (Distribution::Plummer, Precision::F32, Accuracy::Default, Method::Direct),
        ] {
            let case = Case { accuracy, ..Case::of(distribution, precision, size_for(&device)) };
            let outcome = case.run(&device, method)?;
            let (reported, real) = (outcome.report.error().expect("it audits"), case.expected().error_of(&outcome));
            assert!(!matches!(accuracy, Accuracy::Angle(_)) || outcome.report.passes() == 1, "on {device}");
            let noise = if precision == Precision::F32 { NOISE } else { 1e-12 };
            assert!(
                reported.max(real) <= 2.0 * reported.min(real) + noise,
                "{reported:.2e} is reported for {real:.2e} in {distribution:?} {}",
                case.context(&device, method)
            );
        }
    }
    Ok(())
}

#[test]
fn without_the_audit_there_is_one_pass_and_no_reported_error() -> Result<()> {
    // This is the emulator's deepest tree, since the audit is most of its time.
    let case = Case { audits: false, ..Case::of(Distribution::Plummer, Precision::F32, 2500) };
    let expected = case.expected();
    for device in testkit::devices() {
        for method in [Method::Direct, Method::Tree] {
            let outcome = case.run(&device, method)?;
            assert_eq!((outcome.report.error(), outcome.report.passes()), (None, 1), "by {method:?} on {device}");
            expected.assert_matches(&outcome, &case.context(&device, method));
        }
    }
    Ok(())
}

#[test]
fn the_tree_audits_accelerations_even_for_potentials_alone() -> Result<()> {
    let case = Case::of(Distribution::Plummer, Precision::F32, 400);
    for device in testkit::devices() {
        let error = |wanted| Case { wanted, ..case.clone() }.run(&device, Method::Tree).map(|got| got.report.error());
        let (alone, both) = (error(Wanted::Potentials)?.expect("it audits"), error(Wanted::Both)?.expect("it audits"));
        assert!((alone - both).abs() <= 0.1 * both, "{alone:e} and {both:e} on {device}");
    }
    Ok(())
}

/// Points near the center of a shell with point symmetry, where each force all but cancels its opposite.
fn canceling(precision: Precision) -> Case {
    let mut case = Case::of(Distribution::Shell, precision, 300);
    case.positions.extend(case.positions.clone().iter().map(|position| position.map(|x| -x)));
    case.masses.extend(case.masses.clone());
    let points = testkit::uniform::<f64, 3>(200, 2).iter().map(|point| point.map(|x| 1e-3 * x)).collect();
    Case { at: At::Points(points), accuracy: Accuracy::Tolerance(1e-5), ..case }
}

#[test]
fn a_tolerance_that_float32_cannot_reach_suggests_float64_which_does() {
    for device in testkit::devices() {
        let message =
            canceling(Precision::F32).run(&device, Method::Tree).map(|got| got.report).unwrap_err().to_string();
        assert!(message.starts_with("the tolerance 1e-5 is out of reach: in float32"), "{message} on {device}");
        assert!(message.ends_with("use float64, or a larger tolerance"), "{message} on {device}");
    }
    canceling(Precision::F64).check();
    Case { accuracy: Accuracy::Default, ..canceling(Precision::F64) }.check();
}

#[test]
fn a_float32_direct_sum_that_misses_the_tolerance_is_redone() -> Result<()> {
    let case = canceling(Precision::F32);
    for device in testkit::devices() {
        let outcome = case.run(&device, Method::Direct)?;
        assert_eq!(outcome.report.passes(), 2, "on {device}");
        case.expected().assert_matches(&outcome, &case.context(&device, Method::Direct));
    }
    Ok(())
}
