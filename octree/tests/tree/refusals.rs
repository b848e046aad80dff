//! Bad input and lack of memory give errors, after which the tree works again.

use nearkin_kernels::data::Resident;
use nearkin_octree::build::Systems;
use nearkin_octree::{Buffer, Cause, Device, ErrorKind, Octree, Reduction, Result, gather, octree};
use nearkin_sfc::Curve;
use nearkin_testkit::{self as testkit, Emulator, Stopper};

use crate::{Contents, Sorted};

#[track_caller]
fn refusal<V>(result: Result<V>) -> String {
    let error = result.err().expect("the call must fail");
    assert_eq!(error.kind(), ErrorKind::InvalidInput, "{error}");
    error.to_string()
}

#[test]
fn each_bad_update_is_explained_and_the_next_one_works() -> Result<()> {
    let Sorted { keys, points } = Sorted::<f32, u64, 3>::new(Curve::Hilbert, &testkit::uniform(2100, 1))?;
    let changed = |at: usize, key: u64| [&keys[..at], &[key], &keys[at + 1..]].concat();
    let spoiled = |value: f32| [&points[..70], &[[0.0, value, 0.0]], &points[71..2099], &[[f32::NAN; 3]]].concat();
    let updates = [
        (Some(changed(2048, 0)), points.clone()),
        (Some(keys.iter().rev().copied().collect()), points.clone()),
        (Some(changed(2099, 1 << 63)), points.clone()),
        (Some(changed(5, u64::MAX)), points.clone()),
        (Some(keys[1..].to_vec()), points.clone()),
        (Some(keys.clone()), spoiled(f32::NAN)),
        (Some(keys.clone()), spoiled(f32::NEG_INFINITY)),
        (None, spoiled(f32::NAN)),
        (None, spoiled(f32::INFINITY)),
    ];
    for device in testkit::devices() {
        let mut tree = octree(&device, &points)?;
        let (expected, mut messages) = (Contents::of(&tree)?, Vec::new());
        for (keys, bad_points) in &updates {
            messages.push(refusal(match keys {
                Some(keys) => tree.update_sorted(&device.upload(keys)?, bad_points).and_then(|()| tree.check()),
                None => tree.update(bad_points),
            }));
            tree.update(&points)?;
            assert!(Contents::of(&tree)? == expected, "on {device}, after: {}", messages.last().unwrap());
        }
        insta::allow_duplicates!(insta::assert_snapshot!("updates", messages.join("\n")));
    }
    Ok(())
}

#[test]
fn each_bad_query_is_explained() -> Result<()> {
    let points = testkit::uniform::<f32, 3>(100, 2);
    for device in testkit::devices() {
        let mut tree = octree(&device, &points)?;
        let (mut greatest, mut leaves) = (Buffer::<f32>::new(&device), Buffer::new(&device));
        let mut messages = vec![
            refusal(Octree::builder(&device).bucket_size(0).build(&points)),
            refusal(tree.leaf_keys::<u32>()),
            refusal(tree.fold(&device.zeros(99)?, Reduction::Max, &mut greatest)),
            refusal(tree.find_leaves(&[[0.0; 3], [f32::NAN; 3]], &mut leaves).and_then(|()| leaves.check())),
        ];
        refusal(tree.update(&[[f32::NAN; 3]]));
        messages.push(refusal(tree.fold(&device.zeros(0)?, Reduction::Max, &mut greatest)));
        messages.push(refusal(tree.find_leaves(&points, &mut leaves)));
        messages.push(refusal(tree.leaf_keys::<u32>()));
        insta::allow_duplicates!(insta::assert_snapshot!("queries", messages.join("\n")));
    }
    Ok(())
}

#[test]
fn a_failed_update_leaves_no_nodes_and_no_earlier_fault() -> Result<()> {
    for device in testkit::devices() {
        let (mut tree, key) = (octree(&device, &testkit::uniform::<f32, 3>(100, 3))?, device.upload(&[0_u64])?);
        refusal(tree.update_sorted(&key, &[[f32::NAN; 3]]).and_then(|()| tree.nodes()));
        refusal(tree.update_sorted(&key, &[[0.0; 3]; 2]));
        assert_eq!((tree.node_count(), tree.particle_count(), tree.levels().len()), (0, 0, 0), "on {device}");
        assert!(tree.nodes()?.is_empty() && tree.leaf_nodes().is_empty(), "on {device}");
    }
    Ok(())
}

#[test]
fn leaves_found_among_bad_boxes_carry_the_fault() -> Result<()> {
    for device in testkit::gpus() {
        let sorted = Sorted { keys: vec![0_u64, 1], points: vec![[0.0; 3], [f32::NAN; 3]] };
        let mut leaves = Buffer::new(&device);
        sorted.build(&device, 1)?.find_leaves(&[[0.0; 3]], &mut leaves)?;
        assert!(refusal(leaves.to_vec()).starts_with("particle 1 "), "on {device}");
    }
    Ok(())
}

#[test]
fn buffers_from_another_device_are_refused() -> Result<()> {
    let points = [[0.0_f32; 3]];
    for other in testkit::gpus() {
        let device = Device::cpu();
        let (mut tree, mut other_tree) = (octree(&device, &points)?, octree(&other, &points)?);
        let messages = [
            refusal(tree.fold(&other.zeros::<f32>(1)?, Reduction::Max, &mut Buffer::new(&device))),
            refusal(tree.fold(&device.zeros::<f32>(1)?, Reduction::Max, &mut Buffer::new(&other))),
            refusal(other_tree.fold(&device.zeros::<f32>(1)?, Reduction::Max, &mut Buffer::new(&other))),
            refusal(tree.find_leaves(&other.upload(&points)?, &mut Buffer::new(&device))),
            refusal(other_tree.find_leaves(&points, &mut Buffer::new(&device))),
            refusal(tree.update(&other.upload(&points)?)),
            refusal(tree.update_sorted(&other.zeros::<u64>(1)?, &points)),
            refusal(tree.update_sorted(&device.zeros::<u64>(1)?, &other.upload(&points)?)),
            refusal(other_tree.update_sorted(&device.zeros::<u64>(1)?, &points)),
        ];
        assert!(messages.iter().all(|message| message.contains("is on another device")), "{messages:?}");
        tree.update(&points)?;
        other_tree.update(&points)?;
        assert_eq!(Contents::of(&tree)?, Contents::of(&other_tree)?);
    }
    Ok(())
}

#[test]
fn any_allocation_may_fail_without_harm_or_leak() -> Result<()> {
    let _ = testkit::emulator();
    // The outlier brings in a round of finer keys.
    let points = [testkit::uniform::<f32, 3>(200, 4), vec![[1e12; 3]]].concat();
    let sorted = Sorted::<f32, u32, 3>::new(Curve::Morton, &testkit::uniform(300, 5))?;
    let step = |tree: &mut Octree<f32, 3>| {
        let device = tree.device().clone();
        let (mut greatest, mut leaves) = (Buffer::new(&device), Buffer::new(&device));
        tree.update(&points)?;
        let first = Contents::of(tree)?;
        tree.update_sorted(&device.upload(&sorted.keys)?, &sorted.points)?;
        tree.fold(&device.upload(&[1.0_f32; 300])?, Reduction::Max, &mut greatest)?;
        tree.find_leaves(&points[..9], &mut leaves)?;
        Result::Ok((first, tree.nodes()?, greatest.to_vec()?, leaves.to_vec()?))
    };
    let build = |device: &Device| Octree::builder(device).bucket_size(16).build(&points[..2]);
    let expected = step(&mut build(&Device::cpu())?)?;

    let emulated = Emulator::new().start();
    let device = emulated.device();
    for skipped in 0.. {
        let (before, mut tree) = (emulated.counts(), None);
        emulated.fail_allocation(skipped);
        let mut attempt = || {
            step(match &mut tree {
                Some(tree) => tree,
                none => none.insert(build(&device)?),
            })
        };
        let found = attempt().or_else(|error| {
            assert_eq!(error.kind(), ErrorKind::OutOfMemory, "{error}");
            attempt()
        })?;
        assert!(found == expected, "after allocation {skipped} failed");
        drop(tree);
        assert_eq!(device.memory_in_use(), 0, "after allocation {skipped} failed");
        if (emulated.counts() - before).allocations <= skipped {
            break;
        }
    }
    Ok(())
}

#[test]
fn a_build_can_be_stopped_anywhere_and_then_works_again() -> Result<()> {
    let points = [testkit::uniform::<f32, 3>(600, 1), vec![[1e12; 3]]].concat();
    for stopper in testkit::devices().iter().map(Stopper::new) {
        let (mut tree, mut leaves) = (octree(stopper.device(), &points)?, Buffer::new(stopper.device()));
        let stops = stopper.stop_in_turn(|| {
            tree.update(&points).inspect_err(|_| assert_eq!(tree.node_count(), 0))?;
            tree.find_leaves(&points, &mut leaves).inspect_err(|_| assert!(leaves.is_empty()))?;
            Ok((tree.nodes()?, leaves.to_vec()?))
        })?;
        assert!(stops > 2, "on {}", stopper.device());
    }
    Ok(())
}

#[test]
fn the_fault_of_gathered_positions_is_passed_on() -> Result<()> {
    for device in testkit::gpus() {
        let (good, mut bad) = (device.upload(&[[0.0_f32; 3], [1.0; 3]])?, Buffer::new(&device));
        gather(&good, &device.upload(&[0, 2])?, &mut bad)?;
        let (mut tree, mut leaves) = (Octree::builder(&device).build(&good)?, Buffer::new(&device));
        let mut order = nearkin_sfc::CurveOrder::<u64, 3>::new(&device, Curve::Hilbert);
        let results = [
            tree.find_leaves(&bad, &mut leaves).and_then(|()| leaves.check()),
            tree.update(&bad),
            tree.update_sorted(&device.upload(&[0_u64, 1])?, &bad),
            order.sort(&bad).and_then(|()| order.check()),
            order.bounds().map(drop),
            nearkin_sfc::Bounds::of(&device, &bad).map(drop),
        ];
        assert!(bad.check().is_err() && results.iter().all(|result| *result == bad.check()), "{results:#?}");
        tree.update(&good)?;
    }
    Ok(())
}

#[test]
fn an_error_has_its_cause_argument_and_index() -> Result<()> {
    let points = [[0.0_f32; 3], [1.0; 3], [2.0; 3]];
    for device in testkit::devices() {
        let (mut tree, mut sums) = (octree(&device, &points)?, Buffer::<f32>::new(&device));
        let (resident, systems) = (device.upload(&points)?, Systems { of_particles: &device.zeros(2)?, count: 1 });
        let cases = [
            (tree.fold(&device.zeros(2)?, Reduction::Sum, &mut sums), Cause::WrongLength, "values", None),
            (
                tree.sort_and_build(Resident::from_rows(&resident, 3), Some(systems)),
                Cause::WrongLength,
                "systems",
                None,
            ),
            (tree.update_sorted(&device.upload(&[0_u64, 2, 1])?, &points), Cause::Inconsistent, "keys", Some(2)),
            (tree.update_sorted(&device.upload(&[0, 1, u64::MAX])?, &points), Cause::OutOfRange, "keys", Some(2)),
            (tree.update(&[[0.0; 3], [f32::NAN; 3]]), Cause::NotFinite, "positions", Some(1)),
            (tree.leaf_keys::<u64>().map(drop), Cause::NotReady, "self", None),
            (Octree::builder(&device).bucket_size(0).build(&points).map(drop), Cause::OutOfRange, "bucket_size", None),
        ];
        for (result, cause, argument, index) in cases {
            let error = result.unwrap_err();
            let found = (error.cause(), error.argument(), error.index());
            assert_eq!(found, (Some(cause), Some(argument), index), "on {device}: {error}");
        }
    }
    Ok(())
}

#[test]
fn a_tree_for_walks_has_an_empty_leaf_array() -> Result<()> {
    for device in testkit::devices() {
        let mut tree = Octree::<f32, 3>::for_walks(&device, 1);
        tree.update(&[[0.0; 3], [1.0; 3]])?;
        assert_eq!((tree.node_count(), tree.leaf_offsets().len(), tree.leaf_keys::<u64>()?.len()), (9, 0, 0));
    }
    Ok(())
}
