//! Upward passes, and finding the leaves of points.

use nearkin_octree::oracle;
use nearkin_octree::{Buffer, Octree, Quantity, Real, Reduction, Result, octree};
use nearkin_sfc::Curve;
use nearkin_testkit::{self as testkit, Rng, Shape};
use proptest::prelude::*;

use crate::{Sorted, permuted};

fn folded<V: Quantity>(tree: &Octree<f32, 3>, values: &[V], reduction: Reduction) -> Result<Vec<V>> {
    let mut of_nodes = Buffer::new(tree.device());
    tree.fold(&tree.device().upload(values)?, reduction, &mut of_nodes)?;
    of_nodes.to_vec()
}

fn folds_match_the_oracle(points: &[[f32; 3]], bucket_size: usize, seed: u64) -> Result<()> {
    let sorted = Sorted::<f32, u64, 3>::new(Curve::Hilbert, points)?;
    let (nodes, mut rng) = (sorted.oracle(bucket_size), Rng::new(seed));
    // Whole numbers, so that sums are exact in any order.
    let values: Vec<f64> = points.iter().map(|_| rng.below(2001) as f64 - 1000.0).collect();
    let sums = oracle::fold(&nodes, &values, 0.0, |a, b| a + b);
    let least = oracle::fold(&nodes, &values, f64::INFINITY, f64::min);
    let greatest = oracle::fold(&nodes, &values, f64::NEG_INFINITY, f64::max);

    let as_pairs = |values: &[f64]| Vec::from_iter(values.iter().map(|&x| [x, 2.0 * x]));
    let as_integers = |values: &[f64]| Vec::from_iter(values.iter().map(|&x| x as i32));
    let as_floats = |values: &[f64]| Vec::from_iter(values.iter().map(|&x| x as f32));
    for device in testkit::devices() {
        let tree = sorted.build(&device, bucket_size)?;
        assert_eq!(folded(&tree, &as_pairs(&values), Reduction::Sum)?, as_pairs(&sums), "on {device}");
        assert_eq!(folded(&tree, &as_integers(&values), Reduction::Min)?, as_integers(&least), "on {device}");
        assert_eq!(folded(&tree, &as_floats(&values), Reduction::Max)?, as_floats(&greatest), "on {device}");
    }
    Ok(())
}

/// On a grid of exact distances, where many leaves tie.
fn leaves_match_the_oracle<T: Real, const D: usize>(
    shape: Shape,
    count: usize,
    bucket: usize,
    seed: u64,
) -> Result<()> {
    let snap = |point: [f64; D]| point.map(|x| T::from_f64((x * 256.0).round() / 256.0));
    let points: Vec<[T; D]> = shape.generate(count, seed).into_iter().map(snap).collect();
    let targets = testkit::plummer(60, seed ^ 1).into_iter().map(snap).chain(points.iter().copied().take(20));
    let (sorted, targets) = (Sorted::<T, u64, D>::new(Curve::Hilbert, &points)?, Vec::from_iter(targets));
    let nodes = sorted.oracle(bucket);
    let expected =
        Vec::from_iter(targets.iter().map(|target| oracle::nearest_leaf(&nodes, target.map(Into::into)) as u32));
    for device in testkit::devices() {
        let mut found = Buffer::new(&device);
        sorted.build(&device, bucket)?.find_leaves(&targets, &mut found)?;
        assert_eq!(found.to_vec()?, expected, "on {device}");
    }
    Ok(())
}

proptest! {
    #![proptest_config(testkit::proptest_config(10))]

    #[test]
    fn sums_minima_and_maxima_match_the_oracle(
        shape in prop::sample::select(&Shape::ALL[..]),
        (count, bucket_size) in prop_oneof![(0..100_usize, 1..70_usize), (0..3000_usize, 16..70_usize)],
        seed: u64,
    ) {
        folds_match_the_oracle(&shape.generate(count, seed), bucket_size, seed)?;
    }

    #[test]
    fn a_point_finds_the_first_of_the_nearest_leaves(
        shape in prop::sample::select(&Shape::ALL[..]),
        count in prop_oneof![0..30_usize, 0..1000_usize],
        bucket_size in 4..20_usize,
        seed: u64,
    ) {
        leaves_match_the_oracle::<f32, 3>(shape, count, bucket_size, seed)?;
        leaves_match_the_oracle::<f64, 2>(shape, count, bucket_size, seed)?;
        leaves_match_the_oracle::<f64, 1>(shape, count, bucket_size, seed)?;
    }
}

#[test]
fn a_tree_of_no_particles_has_a_root_to_fold_and_to_find() -> Result<()> {
    folds_match_the_oracle(&[], 1, 0)?;
    leaves_match_the_oracle::<f32, 3>(Shape::Uniform, 0, 1, 0)
}

#[test]
fn a_fold_takes_values_in_the_callers_order() -> Result<()> {
    let points = testkit::plummer::<f32, 3>(2000, 1);
    for device in testkit::devices() {
        let tree = octree(&device, &points)?;
        let greatest_x =
            tree.nodes()?.into_iter().map(|node| node.corners().map_or(f32::NEG_INFINITY, |(_, hi)| hi[0]));
        let x = Vec::from_iter(points.iter().map(|point| point[0]));
        assert_eq!(folded(&tree, &x, Reduction::Max)?, Vec::from_iter(greatest_x), "on {device}");
    }
    Ok(())
}

#[test]
fn each_particle_finds_its_own_leaf_at_any_scale() -> Result<()> {
    let points = [testkit::uniform::<f64, 3>(600, 2), vec![[1e12; 3], [f64::MAX; 3], [f64::MIN; 3]]].concat();
    for device in testkit::devices() {
        let (mut tree, mut found) = (Octree::builder(&device).bucket_size(8).build(&points)?, Buffer::new(&device));
        tree.find_leaves(&permuted(&points, &tree.order().unwrap().to_vec()?), &mut found)?;
        let nodes = tree.nodes()?;
        for (rank, leaf) in found.to_vec()?.into_iter().map(|node| nodes[node as usize]).enumerate() {
            assert!(leaf.is_leaf() && leaf.particles().contains(&rank), "{rank} is not in {leaf:?} on {device}");
        }
    }
    Ok(())
}

#[test]
fn leaves_of_thousands_of_particles_fold_as_small_ones_do() -> Result<()> {
    let mut points = testkit::uniform::<f32, 3>(700, 1);
    points.extend([[0.25; 3]; 3500].into_iter().chain([[0.75; 3]; 1030]));
    folds_match_the_oracle(&points, 16, 1)?;
    folds_match_the_oracle(&testkit::uniform(9000, 2), 2000, 2)
}
