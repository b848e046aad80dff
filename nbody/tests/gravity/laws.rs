//! The laws of force, against values that do not come from the oracle.

use nearkin_nbody::{Combine, Device, Method, Result, Softening, gravity};
use nearkin_testkit as testkit;

use crate::common::{At, Case, Lengths, METHODS, PRECISIONS, Precision};

/// Fails unless every device, method and precision gives these forces along x and these potentials.
fn assert_field(case: &Case, expected: &[(f64, f64)]) -> Result<()> {
    for (precision, rounding) in PRECISIONS.into_iter().zip([2e-6, 1e-13]) {
        for device in testkit::devices() {
            for method in METHODS {
                let case = Case { precision, ..case.clone() };
                let (got, context) = (case.run(&device, method)?, case.context(&device, method));
                assert_eq!(got.potentials.len(), expected.len(), "{context}");
                for (row, &(force, potential)) in expected.iter().enumerate() {
                    let [x, y, z] = got.accelerations[row];
                    let is_near = |got: f64, right: f64| (got - right).abs() <= rounding * right.abs();
                    assert!(is_near(x, force) && y == 0.0 && z == 0.0, "row {row} of {got:?} {context}");
                    assert!(is_near(got.potentials[row], potential), "potential {row} of {got:?} {context}");
                }
            }
        }
    }
    Ok(())
}

fn on_x_axis(xs: &[f64]) -> Vec<[f64; 3]> {
    xs.iter().map(|&x| [x, 0.0, 0.0]).collect()
}

fn pair(distance: f64, masses: [f64; 2], softening: f64) -> Case {
    Case::new(Precision::F64, on_x_axis(&[0.0, distance]), masses.to_vec(), softening)
}

/// A unit mass at the origin under the spline of unit length, felt at these distances.
fn unit_spline(distances: &[f64]) -> Case {
    let mass = Case::new(Precision::F64, vec![[0.0; 3]], vec![1.0], 1.0);
    Case { is_spline: true, at: At::Points(on_x_axis(distances)), ..mass }
}

#[test]
fn each_of_a_pair_feels_the_mass_of_the_other_times_g() -> Result<()> {
    assert_field(&Case { constant: 3.0, ..pair(2.0, [8.0, 4.0], 0.0) }, &[(3.0, -6.0), (-6.0, -12.0)])
}

#[test]
fn plummers_law_adds_its_length_in_quadrature() -> Result<()> {
    assert_field(&pair(3.0, [125.0, 250.0], 4.0), &[(6.0, -50.0), (-3.0, -25.0)])
}

#[test]
fn a_pair_uses_the_larger_of_its_lengths() -> Result<()> {
    for lengths in [vec![4.0, 1.0], vec![0.0, 4.0]] {
        let lengths = Lengths::ForEach(lengths);
        let plummer = Case { lengths: lengths.clone(), ..pair(3.0, [125.0, 250.0], 0.0) };
        assert_field(&plummer, &[(6.0, -50.0), (-3.0, -25.0)])?;
        let spline = Case { lengths, is_spline: true, ..pair(2.0, [30.0, 60.0], 0.0) };
        assert_field(&spline, &[(9.5, -28.0), (-4.75, -14.0)])?;
    }
    Ok(())
}

#[test]
fn a_pair_can_use_the_mean_of_its_lengths() -> Result<()> {
    for lengths in [Lengths::ForEach(vec![7.0, 1.0]), Lengths::ForEach(vec![0.0, 8.0]), Lengths::ForAll(4.0)] {
        let plummer = Case { lengths, combine: Combine::Mean, ..pair(3.0, [125.0, 250.0], 0.0) };
        assert_field(&plummer, &[(6.0, -50.0), (-3.0, -25.0)])?;
        assert_field(&Case { at: At::Indices(vec![1]), ..plummer.clone() }, &[(-3.0, -25.0)])?;
        let spline = Case { positions: on_x_axis(&[0.0, 2.0]), masses: vec![30.0, 60.0], is_spline: true, ..plummer };
        assert_field(&spline, &[(9.5, -28.0), (-4.75, -14.0)])?;
    }
    Ok(())
}

#[test]
fn a_separate_point_uses_the_length_of_each_mass() -> Result<()> {
    let (lengths, at) = (Lengths::ForEach(vec![4.0, 0.0]), At::Points(on_x_axis(&[3.0])));
    let case = Case { lengths, at, ..pair(5.0, [125.0, 8.0], 0.0) };
    assert_field(&case, &[(-3.0 + 2.0, -25.0 - 4.0)])?;
    assert_field(&Case { combine: Combine::Mean, ..case }, &[(-3.0 + 2.0, -25.0 - 4.0)])
}

/// The fractions are exact integrals of the kernel. At the center the depth is that of Plummer's law with 1 / 2.8.
#[test]
fn the_spline_has_its_known_values() -> Result<()> {
    let expected = [
        (0.0, -2.8),
        (-263.0 / 120.0, -1199.0 / 480.0),
        (-38.0 / 15.0, -28.0 / 15.0),
        (-1843.0 / 1080.0, -383.0 / 288.0),
        (-1.0, -1.0),
        (-0.25, -0.5),
    ];
    assert_field(&unit_spline(&[0.0, 0.25, 0.5, 0.75, 1.0, 2.0]), &expected)
}

#[test]
fn the_spline_is_continuous_where_its_pieces_meet() -> Result<()> {
    const GAP: f64 = 1e-9;
    let case = unit_spline(&[0.5 - GAP, 0.5 + GAP, 1.0 - GAP, 1.0 + GAP]);
    for device in testkit::devices() {
        let got = case.run(&device, Method::Direct)?;
        for row in [0, 2] {
            let jumps = [
                got.accelerations[row][0] - got.accelerations[row + 1][0],
                got.potentials[row] - got.potentials[row + 1],
            ];
            assert!(jumps.iter().all(|jump| jump.abs() < 10.0 * GAP), "{jumps:?} on {device}");
        }
    }
    Ok(())
}

#[test]
fn the_splines_pull_is_the_slope_of_its_potential() -> Result<()> {
    const STEP: f64 = 1e-5;
    let distances: Vec<f64> = (1..40).flat_map(|k| [-STEP, 0.0, STEP].map(|step| f64::from(k) / 32.0 + step)).collect();
    for device in testkit::devices() {
        let got = unit_spline(&distances).run(&device, Method::Direct)?;
        for (forces, potentials) in got.accelerations.chunks(3).zip(got.potentials.chunks(3)) {
            let slope = (potentials[2] - potentials[0]) / (2.0 * STEP);
            assert!((forces[1][0] + slope).abs() < 1e-7, "{forces:?} and a slope of {slope} on {device}");
        }
    }
    Ok(())
}

#[test]
fn the_one_line_call_gives_both_parts_of_the_field() -> Result<()> {
    let call =
        |device: &Device| gravity(device, &[[0.0_f32; 3], [0.0, 2.0, 0.0]], &[8.0, 4.0], Softening::plummer(0.0));
    for device in testkit::devices() {
        assert_eq!(call(&device)?, (vec![[0.0, 1.0, 0.0], [0.0, -2.0, 0.0]], vec![-2.0, -4.0]), "on {device}");
    }
    Ok(())
}
