//! Trees that sort their own particles.

use nearkin_octree::{Buffer, Octree, Positions, Reduction, Result, octree};
use nearkin_sfc::{Curve, curve_order};
use nearkin_testkit::{self as testkit, Emulator, Shape};
use proptest::prelude::*;

use crate::{Contents, Sorted};

proptest! {
    #![proptest_config(testkit::proptest_config(10))]

    #[test]
    fn a_tree_is_valid_and_the_same_on_every_device(
        shape in prop::sample::select(&Shape::ALL[..]),
        (count, bucket_size) in prop_oneof![(0..150_usize, 1..4_usize), (0..5000_usize, 16..70_usize)],
        seed: u64,
    ) {
        Contents::<f32, 3>::checked(&shape.generate(count, seed), bucket_size)?;
        Contents::<f64, 2>::checked(&shape.generate(count, seed), bucket_size)?;
        Contents::<f64, 1>::checked(&shape.generate(count, seed), bucket_size)?;
    }
}

#[test]
fn a_tree_with_wide_levels_is_valid_and_the_same_on_every_device() -> Result<()> {
    let tree = Contents::<f32, 3>::checked(&testkit::uniform(20_000, 1), 4)?;
    assert!(tree.nodes.iter().filter(|node| node.level() == 5).count() > 8192);
    Ok(())
}

#[test]
fn without_crowds_it_is_the_tree_of_the_hilbert_keys() -> Result<()> {
    let points = testkit::plummer::<f32, 3>(3000, 2);
    for device in testkit::devices() {
        let from_keys = Contents::of(&Sorted::<f32, u64, 3>::new(Curve::Hilbert, &points)?.build(&device, 64)?)?;
        let expected = Contents { order: Some(curve_order(&device, &points)?), ..from_keys };
        assert!(Contents::of(&octree(&device, &points)?)? == expected, "on {device}");
    }
    Ok(())
}

#[test]
fn an_update_equals_a_fresh_build() -> Result<()> {
    let with_outlier = [testkit::uniform(700, 3), vec![[1e12; 3]]].concat();
    let steps = [testkit::plummer(2500, 4), testkit::plummer(2500, 5), vec![], with_outlier, testkit::flat(4100, 6)];
    for device in testkit::devices() {
        let builder = Octree::<f32, 3>::builder(&device).bucket_size(16);
        let mut tree = Sorted::<f32, u32, 3>::new(Curve::Morton, &steps[0])?.build(&device, 16)?;
        for (step, points) in steps.iter().enumerate() {
            tree.update(points)?;
            assert!(Contents::of(&tree)? == Contents::of(&builder.build(points)?)?, "step {step} on {device}");
        }
    }
    Ok(())
}

#[test]
fn the_layout_of_positions_does_not_matter() -> Result<()> {
    let points = testkit::plummer::<f32, 3>(500, 7);
    let padded: Vec<[f32; 4]> = points.iter().map(|&[x, y, z]| [x, y, z, f32::NAN]).collect();
    let [x, y, z] = [0, 1, 2].map(|axis| points.iter().map(|point| point[axis]).collect::<Vec<_>>());
    for device in testkit::devices() {
        let (expected, padded) = (Contents::of(&octree(&device, &points)?)?, device.upload(&padded)?);
        for positions in [Positions::from_padded(&padded), Positions::from_axis_slices([&x, &y, &z])?] {
            assert!(Contents::of(&Octree::builder(&device).build(positions)?)? == expected, "on {device}");
        }
    }
    Ok(())
}

#[test]
fn a_settled_step_waits_once_and_allocates_nothing() -> Result<()> {
    let emulated = Emulator::new().start();
    let device = emulated.device();
    let (positions, masses) = (device.upload(&testkit::plummer::<f32, 3>(3000, 8))?, device.zeros::<[f64; 2]>(3000)?);
    let (mut sums, mut leaves) = (Buffer::new(&device), Buffer::new(&device));
    let mut tree = Octree::builder(&device).build(&positions)?;
    for step in 0..2 {
        let before = emulated.counts();
        tree.update(&positions)?;
        tree.fold(&masses, Reduction::Sum, &mut sums)?;
        tree.find_leaves(&positions, &mut leaves)?;
        let used = emulated.counts() - before;
        assert!(used.waits == 1 && (step == 0 || used.allocations == 0), "step {step}: {used:?}");
    }
    Ok(())
}
