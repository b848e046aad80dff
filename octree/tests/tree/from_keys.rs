//! Trees over the caller's sorted keys.

use std::fmt::Write;

use nearkin_octree::oracle;
use nearkin_octree::{Key, Octree, Real, Result};
use nearkin_sfc::Curve;
use nearkin_testkit::{self as testkit, Shape};
use proptest::prelude::*;

use crate::{Sorted, corners_of, widen_keys};

fn compare<T: Real, K: Key, const D: usize>(tree: &Octree<T, D>, expected: &[oracle::Node<D>]) -> Result<()> {
    let (device, count, nodes) = (tree.device(), expected[0].particles.len(), tree.nodes()?);
    assert_eq!((nodes.len(), tree.node_count(), tree.particle_count()), (expected.len(), expected.len(), count));
    for (node, expected) in nodes.iter().zip(expected) {
        let found = (node.level(), node.particles(), node.children(), corners_of(node));
        let expected = (expected.level, expected.particles.clone(), expected.children.clone(), expected.corners);
        assert_eq!(found, expected, "on {device}");
    }
    let levels = tree.levels().enumerate().flat_map(|(level, nodes)| nodes.map(move |node| (node, level)));
    assert!(levels.eq(expected.iter().map(|node| node.level).enumerate()), "on {device}");
    assert!(tree.levels().all(|nodes| !nodes.is_empty()) && tree.order().is_none(), "on {device}");

    let (leaves, end) = (oracle::leaves(expected), 1 << (D * K::levels(D) as usize));
    let starts: Vec<u128> = leaves.iter().map(|&leaf| expected[leaf].start).chain([end]).collect();
    let offsets = leaves.iter().map(|&leaf| expected[leaf].particles.start).chain([count]);
    assert_eq!(widen_keys(&tree.leaf_keys::<K>()?.to_vec()?), starts, "on {device}");
    assert!(tree.leaf_offsets().to_vec()?.iter().map(|&offset| offset as usize).eq(offsets), "on {device}");
    assert!(tree.leaf_nodes().to_vec()?.iter().map(|&node| node as usize).eq(leaves), "on {device}");
    Ok(())
}

fn matches_the_oracle<T: Real, K: Key, const D: usize>(sorted: &Sorted<T, K, D>, bucket_size: usize) -> Result<()> {
    let expected = sorted.oracle(bucket_size);
    testkit::devices().iter().try_for_each(|device| compare::<T, K, D>(&sorted.build(device, bucket_size)?, &expected))
}

fn each_key_and_dimension_matches(curve: Curve, shape: Shape, count: usize, bucket: usize, seed: u64) -> Result<()> {
    macro_rules! check {
        ($(($real:ty, $key:ty, $dims:literal)),*) => {$(
            matches_the_oracle(&Sorted::<$real, $key, $dims>::new(curve, &shape.generate(count, seed))?, bucket)?;
        )*};
    }
    check!((f32, u32, 1), (f64, u32, 2), (f32, u32, 3), (f64, u64, 1), (f32, u64, 2), (f32, u64, 3));
    check!((f64, u128, 1), (f32, u128, 2), (f64, u128, 3));
    Ok(())
}

proptest! {
    #![proptest_config(testkit::proptest_config(10))]

    #[test]
    fn nodes_levels_and_leaves_match_the_oracle(
        curve in prop::sample::select(&[Curve::Hilbert, Curve::Morton][..]),
        shape in prop::sample::select(&Shape::ALL[..]),
        (count, bucket_size) in prop_oneof![(0..150_usize, 1..4_usize), (0..5000_usize, 16..70_usize)],
        seed: u64,
    ) {
        each_key_and_dimension_matches(curve, shape, count, bucket_size, seed)?;
    }
}

#[test]
fn the_smallest_trees_match_the_oracle() -> Result<()> {
    (0..3).try_for_each(|count| each_key_and_dimension_matches(Curve::Morton, Shape::Uniform, count, 1, 1))
}

#[test]
fn sizes_and_buckets_around_a_tile_match_the_oracle() -> Result<()> {
    for (count, bucket_size) in
        [(2047, 8), (2048, 1), (2049, 8), (2049, 2048), (4096, 2047), (4097, 16), (9, usize::MAX)]
    {
        let sorted = Sorted::<f32, u64, 3>::new(Curve::Hilbert, &testkit::plummer(count, 2))?;
        matches_the_oracle(&sorted, bucket_size)?;
    }
    Ok(())
}

#[test]
fn piles_on_the_first_and_the_last_key_match_the_oracle() -> Result<()> {
    fn check<K: Key, const D: usize>() -> Result<()> {
        let last = (K::one() << (D * K::levels(D) as usize)) - K::one();
        let keys = [vec![K::zero(); 2048], vec![last; 2048]].concat();
        matches_the_oracle(&Sorted::<f32, K, D> { keys, points: testkit::uniform(4096, 3) }, 64)
    }
    check::<u32, 2>()?;
    check::<u64, 3>()?;
    check::<u128, 1>()
}

#[test]
fn an_update_may_change_the_count_and_the_type_of_keys() -> Result<()> {
    fn update<K: Key>(tree: &mut Octree<f32, 3>, count: usize) -> Result<()> {
        let sorted = Sorted::<f32, K, 3>::new(Curve::Hilbert, &testkit::plummer(count, count as u64))?;
        tree.update_sorted(&tree.device().upload(&sorted.keys)?, &sorted.points)?;
        compare::<f32, K, 3>(tree, &sorted.oracle(16))
    }
    for device in testkit::devices() {
        let mut tree = Octree::builder(&device).bucket_size(16).build(&testkit::uniform::<f32, 3>(500, 4))?;
        update::<u32>(&mut tree, 3000)?;
        update::<u128>(&mut tree, 100)?;
        update::<u64>(&mut tree, 0)?;
        update::<u64>(&mut tree, 2500)?;
    }
    Ok(())
}

#[test]
fn a_small_quadtree_is_laid_out_level_by_level() -> Result<()> {
    let points = [[0.0, 0.0], [8.0, 8.0], [1.0, 3.0], [3.0, 1.0], [0.5, 1.5], [6.0, 1.0], [7.0, 2.0], [1.5, 0.5]];
    for device in testkit::devices() {
        let tree = Sorted::<f64, u32, 2>::new(Curve::Hilbert, &points)?.build(&device, 2)?;
        let mut text = String::new();
        for (index, node) in tree.nodes()?.iter().enumerate() {
            let (level, particles, children, corners) =
                (node.level(), node.particles(), node.children(), node.corners());
            writeln!(text, "{index:2}: level {level}, particles {particles:?}, children {children:?}, {corners:?}")
                .unwrap();
        }
        writeln!(text, "leaf keys {:x?}", tree.leaf_keys::<u32>()?.to_vec()?).unwrap();
        writeln!(text, "leaf offsets {:?}", tree.leaf_offsets().to_vec()?).unwrap();
        writeln!(text, "leaf nodes {:?}", tree.leaf_nodes().to_vec()?).unwrap();
        insta::allow_duplicates!(insta::assert_snapshot!("quadtree", text));
    }
    Ok(())
}
