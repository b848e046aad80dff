//! One list over many steps: what it keeps, allocates and waits for.

use nearkin_pairlist::inspect::contents;
use nearkin_pairlist::{Buffer, Domain, ErrorKind, PairData, Pairs, Positions, Result, Schedule};
use nearkin_testkit::{self as testkit, Emulator, devices};

use crate::common::functions::Mirrored;
use crate::common::liquid::{Parameters, variants};
use crate::common::{Case, Found, scaled};

const SCHEDULES: [fn() -> Schedule; 3] = [Schedule::automatic, || Schedule::fixed(100, 2, 2), Schedule::manual];

fn uniform(count: usize, domain: Domain<3>) -> Case<f32> {
    Case::new(testkit::uniform(count, count as u64), domain, 0.2)
}

#[test]
fn every_schedule_rebuilds_for_another_count_or_other_periodic_axes() -> Result<()> {
    let cube = Domain::periodic([1.0; 3])?;
    let slab = Domain::new(cube.cell(), [true, false, true])?;
    let steps =
        [(65, cube), (300, cube), (300, slab), (300, Domain::open()), (0, cube), (0, cube), (64, cube), (1, slab)];
    for (device, schedule) in devices().iter().flat_map(|device| SCHEDULES.map(|schedule| (device, schedule()))) {
        let mut list = uniform(0, cube).list(device, schedule)?;
        for (count, domain) in steps {
            let case = uniform(count, domain);
            list.update_in(&case.positions, domain)?;
            Found::exported(&mut list)?
                .assert_is(&case.expected(), &format!("of {count} under {schedule:?} on {device}"));
            case.check_mirrored(&mut list)?;
        }
    }
    Ok(())
}

#[test]
fn buffers_grow_when_the_atoms_condense_and_keep_nothing_when_they_part() -> Result<()> {
    let at = |size: f64| Case {
        exclusions: (0..399).map(|i| [i, i + 1]).collect(),
        ..Case::<f32>::new(scaled(&testkit::uniform(400, 1), size, 0.0), Domain::open(), 0.2)
    };
    for device in devices() {
        let (mut list, mut pairs) = (at(100.0).list(&device, Schedule::automatic())?, Pairs::new(&device));
        for case in [100.0, 2.0, 0.4, 3.0].map(at) {
            let expected = case.expected();
            list.update(&case.positions)?;
            Found::exported(&mut list)?.assert_is(&expected, &format!("on {device}"));
            list.export(&mut pairs)?;
            assert_eq!([pairs.atoms().len(), pairs.excluded()], [expected.count() as usize, expected.excluded.len()]);
        }
    }
    Ok(())
}

#[test]
fn the_list_keeps_its_own_copy_of_positions_in_any_layout() -> Result<()> {
    let case = uniform(100, Domain::periodic([1.0; 3])?);
    let moved = case.shaken(0.01, 1);
    for device in devices() {
        let mut padded =
            device.upload(&case.positions.iter().map(|&[x, y, z]| [x, y, z, f32::NAN]).collect::<Vec<_>>())?;
        let mut list = case.builder(&device).build(Positions::from_padded(&padded))?;
        padded.write(&[[0.0; 4]; 100])?;
        Found::exported(&mut list)?.assert_is(&case.expected(), &format!("on {device}"));

        let axis = |k: usize| device.upload(&moved.positions.iter().map(|position| position[k]).collect::<Vec<_>>());
        list.update(Positions::from_axes([&axis(0)?, &axis(1)?, &axis(2)?])?)?;
        Found::exported(&mut list)?.assert_is(&moved.expected(), &format!("on {device}"));
    }
    Ok(())
}

#[test]
fn a_settled_step_allocates_nothing_and_waits_as_documented() -> Result<()> {
    let emulator = Emulator::new().start();
    let case = Case {
        exclusions: vec![[0, 1]],
        ..Case::<f32>::new(testkit::lattice(5, 0.3), Domain::periodic([1.5; 3])?, 0.5)
    };
    let (device, parameters) = (emulator.device(), Parameters::new(125, 1));
    let moves = [0.0, 0.001, 0.03, 0.05].map(|most| device.upload(&case.shaken(most, 1).positions).unwrap());
    let (automatic, fixed) = (Schedule::automatic(), Schedule::fixed(4, 2, 2));
    for (schedule, domain, waits) in
        [(automatic, case.domain, 0), (automatic, Domain::open(), 1), (fixed, case.domain, 0)]
    {
        let mut list = Case { domain, ..case.clone() }.list(&device, schedule)?;
        list.set_force_field(&parameters.field(variants::<f32>()[0]))?;
        let (mut forces, mut sums, mut pairs) = (Buffer::new(&device), Buffer::new(&device), Pairs::new(&device));
        let mut history = Vec::new();
        for step in 1..=16 {
            let before = emulator.counts();
            list.update(&moves[step % 4])?;
            list.forces(&mut forces)?;
            list.sum(&Mirrored, &PairData::new(), &mut sums)?;
            let waited = (emulator.counts() - before).waits;
            list.export(&mut pairs)?;
            history.push(list.stats()?);
            if step > 8 {
                assert_eq!((emulator.counts() - before).allocations, 0, "in step {step} under {schedule:?}");
                let has_built = history[step - 1].builds > history[step - 2].builds;
                let may_wait_more = has_built && (schedule == fixed || waits > 0);
                assert!(may_wait_more || waited == waits, "{waited} waits in step {step} under {schedule:?}");
            }
        }
        assert!(history[15].builds > history[7].builds && history[15].prunes > history[7].prunes, "{history:#?}");
    }
    Ok(())
}

#[test]
fn a_list_is_usable_after_any_one_allocation_fails() -> Result<()> {
    let emulator = Emulator::new().start();
    let (device, cube) = (emulator.device(), Domain::periodic([1.0; 3])?);
    let [small, large] = [3, 130].map(|count| Case { exclusions: vec![[0, 2]], ..uniform(count, cube) });
    let expected = large.expected();
    for skipped in 0.. {
        let (mut list, mut sums, mut pairs) =
            (small.list(&device, Schedule::automatic())?, Buffer::new(&device), Pairs::new(&device));
        emulator.fail_allocation(skipped);
        let before = emulator.counts();
        let result = list
            .update(&large.positions)
            .and_then(|()| list.sum(&Mirrored, &PairData::new(), &mut sums))
            .and_then(|()| list.export(&mut pairs));
        if (emulator.counts() - before).allocations <= skipped {
            assert!(result.is_ok() && skipped > 10, "{result:?} after {skipped}");
            break;
        }
        // A buffer that cannot have room to spare tries again without.
        assert!(result.as_ref().err().is_none_or(|error| error.kind() == ErrorKind::OutOfMemory), "{result:?}");
        list.update(&large.positions)?;
        Found::exported(&mut list)?.assert_is(&expected, &format!("after allocation {skipped} failed"));
        large.check_mirrored(&mut list)?;
    }
    Ok(())
}

#[test]
fn the_tiles_do_not_depend_on_the_order_of_gpu_threads() -> Result<()> {
    let case = Case::<f32>::new(testkit::uniform(1000, 1), Domain::periodic([1.0; 3])?, 0.2);
    let on = |seed| {
        let mut list = case.list(&Emulator::new().with_seed(seed).device(), Schedule::automatic())?;
        Result::<_>::Ok((list.stats()?, contents(&mut list)?.order))
    };
    assert_eq!(on(1)?, on(2)?);
    Ok(())
}
