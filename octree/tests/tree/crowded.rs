//! Inputs that would put most particles under one key of their bounding cube.

use std::collections::HashSet;

use nearkin_kernels::data::Resident;
use nearkin_octree::build::Systems;
use nearkin_octree::{Node, Octree, Real, Result};
use nearkin_testkit::{self as testkit, Emulator, Rng};

use crate::{Contents, permuted, widen_points};

const BUCKET: usize = 8;

/// Checks that no leaf holds over a tenth of the distinct positions.
fn is_spread_out<T: Real, const D: usize>(points: &[[T; D]]) -> Result<Contents<T, D>> {
    let tree = Contents::checked(points, BUCKET)?;
    let sorted = widen_points(&permuted(points, tree.order.as_ref().unwrap()));
    let distinct = |node: &Node<T, D>| {
        sorted[node.particles()].iter().map(|point| point.map(f64::to_bits)).collect::<HashSet<_>>().len()
    };
    let most = tree.nodes.iter().filter(|node| node.is_leaf()).map(distinct).max().unwrap();
    assert!(most <= distinct(&tree.nodes[0]).div_ceil(10), "a leaf has {most} distinct positions in {D}D");
    Ok(tree)
}

fn with_outliers<T: Real, const D: usize>(count: usize, distances: impl IntoIterator<Item = f64>) -> Vec<[T; D]> {
    let outlier = |(k, distance): (usize, f64)| {
        std::array::from_fn(|axis| T::from_f64(if (k + axis) % 3 == 1 { -distance } else { distance }))
    };
    testkit::uniform(count, 1).into_iter().chain(distances.into_iter().enumerate().map(outlier)).collect()
}

#[test]
fn three_far_outliers_leave_compact_leaves() -> Result<()> {
    let tree = is_spread_out::<f64, 3>(&with_outliers(1200, [1e12; 3]))?;
    let is_small = |(lo, hi): ([f64; 3], [f64; 3])| (0..3).all(|axis| hi[axis] - lo[axis] <= 0.25);
    assert!(tree.nodes.iter().filter(|node| node.is_leaf()).filter_map(Node::corners).all(is_small));
    is_spread_out::<f32, 3>(&with_outliers(1200, [1e12; 3]))?;
    is_spread_out::<f64, 2>(&with_outliers(1200, [1e12; 3])).map(drop)
}

#[test]
fn five_distant_clumps_are_each_resolved() -> Result<()> {
    let moved = |(i, [x, y, z]): (usize, [f64; 3])| [x + 1e10 * (i % 5) as f64, y - 1e10 * (i % 5 % 2) as f64, z];
    is_spread_out(&Vec::from_iter(testkit::uniform(1500, 2).into_iter().enumerate().map(moved))).map(drop)
}

#[test]
fn outliers_nested_up_to_the_end_of_float64_are_resolved() -> Result<()> {
    let distances = || (1..=25).map(|k| 1e12_f64.powi(k)).chain([f64::MAX]);
    is_spread_out::<f64, 3>(&with_outliers(300, distances()))?;
    is_spread_out::<f64, 1>(&with_outliers(300, distances())).map(drop)
}

#[test]
fn radii_over_thirty_decades_are_resolved() -> Result<()> {
    fn check<T: Real, const D: usize>() -> Result<()> {
        let mut rng = Rng::new(3);
        let mut point = |_| {
            let radius = 10_f64.powf(30.0 * rng.uniform() - 15.0);
            std::array::from_fn(|_| T::from_f64(radius * rng.normal().abs()))
        };
        is_spread_out::<T, D>(&Vec::from_iter((0..2000).map(&mut point))).map(drop)
    }
    check::<f32, 3>()?;
    check::<f64, 2>()?;
    check::<f64, 1>()
}

#[test]
fn piles_of_identical_points_do_not_hide_the_rest() -> Result<()> {
    let piles = testkit::duplicates::<f64, 3>(1500, 3, 4);
    is_spread_out(&vec![[0.5_f32; 3]; 2500])?;
    is_spread_out(&[piles.clone(), with_outliers(500, [1e12])].concat())?;
    is_spread_out(&[piles, with_outliers(500, [1e12, 1e24, 1e36, 1e48])].concat()).map(drop)
}

#[test]
fn a_crowd_that_no_keys_can_resolve_costs_few_rounds() -> Result<()> {
    let points = Vec::from_iter((0..200).map(|i| [f64::from(i % 2) * 5e-324, 0.0, 0.0]));
    let expected = Contents::checked(&points, BUCKET)?;
    let emulated = Emulator::new().start();
    let tree = Octree::builder(&emulated.device()).bucket_size(BUCKET).build(&points)?;
    assert!(emulated.counts().waits <= 10, "{:?}", emulated.counts());
    assert!(Contents::of(&tree)? == expected);
    Ok(())
}

#[test]
fn finer_keys_keep_separate_systems_together() -> Result<()> {
    let points = with_outliers::<f32, 3>(900, [1e12, 1e24, 1e36]);
    let systems = Vec::from_iter((0..points.len() as u32).map(|particle| particle * 7 % 11));
    for device in testkit::devices() {
        let (positions, of_particles) = (device.upload(&points)?, device.upload(&systems)?);
        let mut tree = Octree::<f32, 3>::for_walks(&device, BUCKET as u32);
        tree.sort_and_build(
            Resident::from_rows(&positions, 3),
            Some(Systems { of_particles: &of_particles, count: 11 }),
        )?;
        assert!(tree.points().to_vec()?.iter().map(|point| systems[point.tag() as usize]).is_sorted(), "on {device}");
        assert!(tree.nodes()?.iter().all(|node| !node.is_leaf() || node.particles().len() <= BUCKET), "on {device}");
    }
    Ok(())
}
