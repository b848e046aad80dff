//! Legal input that is degenerate, or extreme in scale.

use nearkin_nbody::{Device, Method, Result};
use nearkin_testkit::{self as testkit, Distribution};

use crate::common::{At, Case, Lengths, METHODS, PRECISIONS, Precision};

/// Checks the case that `make` gives in each precision.
fn check(make: impl Fn(Precision) -> Case) {
    PRECISIONS.into_iter().for_each(|precision| make(precision).check());
}

fn assert_no_field(case: &Case, targets: usize) -> Result<()> {
    for device in testkit::devices() {
        for method in METHODS {
            let (got, context) = (case.run(&device, method)?, case.context(&device, method));
            assert_eq!((got.accelerations, got.potentials), (vec![[0.0; 3]; targets], vec![0.0; targets]), "{context}");
        }
    }
    Ok(())
}

#[test]
fn no_targets_give_an_empty_field() -> Result<()> {
    let cube = |count| Case::of(Distribution::Cube, Precision::F32, count);
    assert_no_field(&cube(0), 0)?;
    assert_no_field(&Case { at: At::Indices(Vec::new()), ..cube(10) }, 0)?;
    assert_no_field(&Case { at: At::Points(Vec::new()), ..cube(10) }, 0)
}

#[test]
fn one_body_does_not_act_on_itself() -> Result<()> {
    for precision in PRECISIONS {
        for (softening, is_spline) in [(0.0, false), (0.5, false), (0.5, true)] {
            let body = Case { is_spline, ..Case::new(precision, vec![[1.0, -2.0, 3.0]], vec![5.0], softening) };
            assert_no_field(&body, 1)?;
            assert_no_field(&Case { at: At::Indices(vec![0, 0]), ..body }, 2)?;
        }
    }
    Ok(())
}

#[test]
fn without_a_mass_there_is_no_field() -> Result<()> {
    for precision in PRECISIONS {
        assert_no_field(&Case::new(precision, testkit::duplicates(200, 20, 1), vec![0.0; 200], 0.0), 200)?;
        let nothing = Case::new(precision, Vec::new(), Vec::new(), 0.0);
        assert_no_field(&Case { at: At::Points(testkit::uniform(3, 1)), ..nothing }, 3)?;
    }
    Ok(())
}

#[test]
fn one_mass_pulls_many_tracers() {
    let masses: Vec<f64> = (0..400).map(|i| f64::from(i == 123)).collect();
    check(|precision| Case::new(precision, testkit::plummer(400, 1), masses.clone(), 0.0));
}

#[test]
fn softened_piles_may_be_larger_than_a_leaf() {
    for (points, is_spline) in [(1, false), (3, false), (3, true)] {
        let positions = testkit::duplicates(450, points, 1);
        check(|precision| Case { is_spline, ..Case::new(precision, positions.clone(), vec![0.25; 450], 1e-3) });
    }
}

#[test]
fn of_two_coincident_masses_only_one_needs_a_softening() {
    check(|precision| {
        let mut case = Case::of(Distribution::Cube, precision, 200);
        case.positions[150] = case.positions[20];
        Case { lengths: Lengths::ForEach((0..200).map(|i| if i == 150 { 0.01 } else { 0.0 }).collect()), ..case }
    });
}

#[test]
fn coincident_tracers_need_no_softening() {
    let positions = [testkit::uniform(200, 1), testkit::duplicates(300, 2, 2)].concat();
    let masses = [vec![0.5; 200], vec![0.0; 300]].concat();
    check(|precision| Case::new(precision, positions.clone(), masses.clone(), 0.0));
}

#[test]
fn an_escaper_costs_the_rest_no_accuracy() {
    for softening in [0.0, 1e-2] {
        check(|precision| {
            let mut case = Case::of(Distribution::Plummer, precision, 400);
            case.positions[77] = [1e9, -3e8, 2e7];
            Case { lengths: Lengths::ForAll(softening), ..case }
        });
    }
}

#[test]
fn particles_may_lie_on_a_line() {
    let line: Vec<_> = testkit::uniform::<f64, 1>(400, 1).iter().map(|&[x]| [0.25, x, -3.0]).collect();
    check(|precision| Case::new(precision, line.clone(), vec![1.0; 400], 1e-3));
}

#[test]
fn a_float64_cluster_may_be_far_smaller_than_its_distance_from_the_origin() {
    let mut case = Case::of(Distribution::Plummer, Precision::F64, 400);
    case.positions.iter_mut().for_each(|position| *position = [position[0] + 1e10, position[1] - 1e11, position[2]]);
    case.check();
}

/// The CPU sums some pairs in float32, which could tell none of these apart.
#[test]
fn float64_resolves_tight_binaries_and_tiny_or_light_clusters() {
    let cluster = testkit::plummer::<f64, 3>(1500, 1);
    let beside = |scale: f64, mass: f64| {
        let positions = [[1.0; 3]].into_iter().chain(cluster.iter().map(|point| point.map(|x| x * scale))).collect();
        Case::new(Precision::F64, positions, [vec![1.0], vec![mass; cluster.len()]].concat(), 0.0)
    };
    let binaries = cluster.iter().flat_map(|&[x, y, z]| [[x, y, z], [x + 1e-10, y, z]]).collect();
    for case in [Case::new(Precision::F64, binaries, vec![1.0; 3000], 0.0), beside(1e-25, 1.0), beside(1.0, 1e-50)] {
        case.check_on(&[Device::cpu()], &[Method::Tree]);
    }
}

#[test]
fn a_softening_may_be_too_small_to_matter() {
    for (precision, softening) in PRECISIONS.into_iter().zip([1e-30, 1e-300]) {
        Case { lengths: Lengths::ForAll(softening), ..Case::of(Distribution::Cube, precision, 100) }.check();
    }
}

#[test]
fn a_distance_may_exceed_the_largest_number() -> Result<()> {
    for (precision, largest) in PRECISIONS.into_iter().zip([2_f64.powi(127), 2_f64.powi(1023)]) {
        let positions = vec![[-largest, 0.0, 0.0], [largest, 0.0, 0.0]];
        let case = Case { constant: largest / 16.0, ..Case::new(precision, positions, vec![largest; 2], 0.0) };
        for device in testkit::devices() {
            for method in METHODS {
                let got = case.run(&device, method)?;
                let ratios = [64.0 * got.accelerations[0][0], -32.0 * (got.potentials[1] / largest)];
                assert!(ratios.iter().all(|ratio| (ratio - 1.0).abs() < 1e-6), "{got:?} on {device}");
            }
        }
    }
    Ok(())
}

/// Scaling by powers of two is exact, so the oracle works in ordinary units, where it cannot overflow.
#[test]
fn any_units_work() -> Result<()> {
    let narrow = [[-100, -100, -40], [110, 120, 60], [0, -100, 120], [55, 100, -34]];
    let wide = [[-900, -900, -500], [900, 1000, 300], [0, -900, 1000], [-400, 100, -600]];
    for (precision, exponents) in PRECISIONS.into_iter().zip([narrow, wide]) {
        let ordinary = Case { lengths: Lengths::ForAll(0.125), ..Case::of(Distribution::Plummer, precision, 300) };
        let expected = ordinary.expected();
        for [length, mass, constant] in exponents {
            let scaled = |value: f64, exponent: i32| value * 2_f64.powi(exponent);
            let case = Case {
                positions: ordinary.positions.iter().map(|position| position.map(|x| scaled(x, length))).collect(),
                masses: ordinary.masses.iter().map(|&value| scaled(value, mass)).collect(),
                lengths: Lengths::ForAll(scaled(0.125, length)),
                constant: scaled(1.0, constant),
                ..ordinary.clone()
            };
            for device in testkit::devices() {
                for method in METHODS {
                    let (mut got, back) = (case.run(&device, method)?, length - mass - constant);
                    got.accelerations.as_flattened_mut().iter_mut().for_each(|x| *x = scaled(*x, back + length));
                    got.potentials.iter_mut().for_each(|potential| *potential = scaled(*potential, back));
                    let context = ordinary.context(&device, method);
                    expected.assert_matches(&got, &format!("at 2^{:?} {context}", [length, mass, constant]));
                }
            }
        }
    }
    Ok(())
}
