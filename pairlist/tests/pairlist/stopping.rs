//! Calls that are stopped, input that a gather left with a fault, and lists that cannot fit.

use nearkin_pairlist::{Buffer, Domain, ErrorKind, PairList, Result, Schedule};
use nearkin_testkit::{self as testkit, Stopper, devices};
use nearkin_warp_prims::gather;

use crate::common::liquid::{Parameters, computed, variants};
use crate::common::{Case, Found};

#[test]
fn each_long_call_can_be_stopped_and_leaves_the_list_usable() -> Result<()> {
    let case = Case::<f32>::new(testkit::lattice(5, 0.3), Domain::periodic([1.5; 3])?, 0.8);
    let (parameters, variant) = (Parameters::new(125, 1), variants::<f32>()[0]);
    for device in devices() {
        let stopper = Stopper::new(&device);
        let mut list = case.list(stopper.device(), Schedule::automatic())?;
        list.set_force_field(&parameters.field(variant))?;
        let rounded = |forces: Vec<[f64; 3]>| forces.iter().map(|force| force.map(f64::round)).collect::<Vec<_>>();
        let stops = [
            stopper
                .stop_in_turn(|| list.rebuild(&case.positions).and_then(|()| list.stats()).map(|stats| stats.pairs))?,
            stopper.stop_in_turn(|| computed(&mut list, variant).map(|(forces, _)| rounded(forces)))?,
            stopper.stop_in_turn(|| Found::exported(&mut list))?,
            stopper.stop_in_turn(|| list.audit())?,
        ];
        assert!(!stops.contains(&0), "{stops:?} on {device}");
    }
    Ok(())
}

#[test]
fn positions_from_a_gather_with_a_bad_index_are_an_error() -> Result<()> {
    let case = Case::<f32>::new(testkit::lattice(2, 0.3), Domain::open(), 0.8);
    let (parameters, variant) = (Parameters::new(8, 1), variants::<f32>()[0]);
    for device in devices() {
        for schedule in [Schedule::automatic(), Schedule::manual()] {
            let (mut list, mut gathered) = (case.list(&device, schedule)?, Buffer::new(&device));
            list.set_force_field(&parameters.field(variant))?;
            let error =
                gather(&device.upload(&case.positions)?, &device.upload(&[99, 1, 2, 3, 4, 5, 6, 7])?, &mut gathered)
                    .and_then(|()| list.update(&gathered))
                    .and_then(|()| computed(&mut list, variant))
                    .unwrap_err();
            assert!(error.to_string().contains("position 0 is out of range"), "{error} on {device}");
            list.update(&case.positions).and_then(|()| list.check())?;
        }
    }
    Ok(())
}

#[test]
fn a_list_of_too_many_images_is_refused_before_any_is_searched() -> Result<()> {
    let positions = testkit::uniform::<f32, 3>(4000, 1);
    for device in devices() {
        for (periodic, cutoff) in [([true; 3], 80.0), ([true, true, false], 1500.0), ([false, true, false], 6e6)] {
            let stopper = Stopper::new(&device);
            let domain = Domain::new([[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]], periodic)?;
            let builder = PairList::builder(stopper.device(), cutoff).domain(domain);
            let (list, shares) = stopper.run(None, || builder.build(&positions));
            let error = list.unwrap_err();
            assert_eq!(error.kind(), ErrorKind::OutOfMemory, "on {device}");
            // A search would name only what it had found when it outgrew the device.
            assert!(error.bytes_needed() > Some(800 << 30), "{error}");
            // While the host waits for a real GPU, it reports by the clock.
            let counts_work = device.is_cpu() || testkit::is_emulated(&device);
            assert!(!counts_work || shares.len() < 1000, "{} reports on {device}", shares.len());
        }
    }
    Ok(())
}
