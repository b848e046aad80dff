//! One solver and one field over many calls, and what makes two results the same.

use nearkin_nbody::{Bodies, Field, Gravity, Method, Positions, Query, Result, Softening};
use nearkin_testkit::{self as testkit, Distribution, Emulator};

use crate::common::{Accuracy, At, Case, Lengths, METHODS, PRECISIONS, Precision, random, size_for};

fn reproducible(distribution: Distribution, precision: Precision, count: usize) -> Case {
    Case { is_reproducible: true, ..Case::of(distribution, precision, count) }
}

#[test]
fn the_tree_and_the_one_sided_sum_give_the_same_bits_on_every_run() -> Result<()> {
    for device in testkit::devices() {
        for method in METHODS {
            // The tree does not have to be asked.
            let is_reproducible = method == Method::Direct;
            let case = Case { is_reproducible, ..Case::of(Distribution::Disc, Precision::F32, size_for(&device)) };
            let (first, second) = (case.run(&device, method)?, case.run(&device, method)?);
            assert!(first.bits() == second.bits() && first.report == second.report, "by {method:?} on {device}");
        }
    }
    Ok(())
}

#[test]
fn reproducible_bits_do_not_depend_on_the_order_of_gpu_threads() -> Result<()> {
    let [one, other] = [1, 2].map(|seed| Emulator::new().with_seed(seed).device());
    let case = reproducible(Distribution::Clumps, Precision::F32, 500);
    for method in METHODS {
        assert!(case.run(&one, method)?.bits() == case.run(&other, method)?.bits(), "by {method:?}");
    }
    Ok(())
}

#[test]
fn reproducible_bits_do_not_depend_on_the_number_of_cpu_threads() -> Result<()> {
    let (device, case) = (nearkin_nbody::Device::cpu(), reproducible(Distribution::Clumps, Precision::F32, 5000));
    for method in METHODS {
        let [one, five] = [1, 5].map(|threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| case.run(&device, method))
        });
        assert!(one?.bits() == five?.bits(), "by {method:?}");
    }
    Ok(())
}

#[test]
fn a_reused_solver_gives_the_bits_of_a_fresh_one() -> Result<()> {
    for (precision, seeds) in PRECISIONS.into_iter().zip([0..7, 10..13]) {
        let settings = Case { accuracy: Accuracy::Default, ..reproducible(Distribution::Cube, precision, 0) };
        for device in testkit::devices() {
            for method in METHODS {
                let mut reused = settings.solver(&device, method)?;
                for case in seeds.clone().map(|seed| random::case_for(&device, precision, seed)) {
                    let (again, fresh) = (reused(&case)?, settings.solver(&device, method)?(&case)?);
                    let is_same = again.bits() == fresh.bits() && again.report == fresh.report;
                    assert!(is_same, "{}", case.context(&device, method));
                }
            }
        }
    }
    Ok(())
}

#[test]
fn every_layout_of_the_input_gives_the_same_bits() -> Result<()> {
    let testkit::Particles { positions, masses, .. } = Distribution::Shell.generate::<f32>(300, 1);
    for device in testkit::devices() {
        let (rows, on_device) = (device.upload(&positions)?, device.upload(&masses)?);
        let padded = device.upload(&positions.iter().map(|&[x, y, z]| [x, y, z, f32::NAN]).collect::<Vec<_>>())?;
        let axis = |axis: usize| device.upload(&positions.iter().map(|position| position[axis]).collect::<Vec<_>>());
        let (x, y, z) = (axis(0)?, axis(1)?, axis(2)?);
        for method in METHODS {
            let mut gravity = Gravity::builder(&device).method(method).reproducible(true).build()?;
            let (mut field, softening) = (Field::new(&device), Softening::plummer(0.01));
            let mut forces = |bodies: Bodies<f32>| {
                gravity.run(&bodies, &Query::all(), &mut field)?;
                field.accelerations().to_vec()
            };
            let from_host = forces(Bodies::new(&positions, &masses, softening))?;
            for layout in [(&rows).into(), Positions::from_padded(&padded), Positions::from_axes([&x, &y, &z])?] {
                assert!(forces(Bodies::new(layout, &on_device, softening))? == from_host, "by {method:?} on {device}");
            }
        }
    }
    Ok(())
}

#[test]
fn a_settled_call_allocates_nothing() -> Result<()> {
    let emulator = Emulator::new().start();
    let plain = Case::of(Distribution::Plummer, Precision::F32, 400);
    let (lengths, at) = (Lengths::ForEach(vec![0.01; 400]), At::Points(testkit::uniform(100, 2)));
    let elaborate = Case { lengths, at, ..Case::of(Distribution::Shell, Precision::F32, 400) };
    for case in [plain, elaborate] {
        for method in METHODS {
            let mut solver = case.solver(&emulator.device(), method)?;
            solver(&case)?;
            let before = emulator.counts();
            solver(&case)?;
            assert_eq!((emulator.counts() - before).allocations, 0, "{}", case.context(&emulator.device(), method));
        }
    }
    Ok(())
}
