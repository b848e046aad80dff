//! The tree against its oracle, on every device.

use nearkin_octree::internal::oracle;
use nearkin_octree::{Key, Octree, Real, Result};
use nearkin_sfc::{Curve, CurveOrder};
use nearkin_testkit as testkit;
use proptest::prelude::*;

fn matches_the_oracle<T: Real, K: Key, const D: usize>(points: &[[T; D]], bucket_size: usize) -> Result<()> {
    for device in testkit::devices() {
        let mut positions = device.upload(points)?;
        let mut order = CurveOrder::<K, D>::new(&device, Curve::Hilbert);
        order.sort(&positions)?;
        order.reorder(&mut [&mut positions])?;
        let tree = Octree::builder(&device).bucket_size(bucket_size).build_sorted(order.keys(), &positions)?;

        let wide = |keys: Vec<K>| keys.iter().map(|key| key.to_u128().unwrap()).collect::<Vec<_>>();
        let sorted: Vec<[f64; D]> = positions.to_vec()?.iter().map(|point| point.map(Into::into)).collect();
        let levels = K::levels(D) as usize;
        let expected = oracle::tree(&wide(order.keys().to_vec()?), &sorted, levels, bucket_size);

        let nodes = tree.nodes()?;
        assert_eq!(nodes.len(), expected.len(), "on {device}");
        for (node, expected) in nodes.iter().zip(&expected) {
            let corners = node.corners().map(|(lo, hi)| (lo.map(Into::into), hi.map(Into::into)));
            let found = (node.level(), node.particles(), node.children(), corners);
            let expected = (expected.level, expected.particles.clone(), expected.children.clone(), expected.corners);
            assert_eq!(found, expected, "on {device}");
        }

        let leaves = oracle::leaves(&expected);
        let starts: Vec<u128> = leaves.iter().map(|&leaf| expected[leaf].start).chain([1 << (D * levels)]).collect();
        let offsets = leaves.iter().map(|&leaf| expected[leaf].particles.start).chain([points.len()]);
        assert_eq!(wide(tree.leaf_keys::<K>()?.to_vec()?), starts, "on {device}");
        assert!(tree.leaf_offsets().to_vec()?.iter().map(|&offset| offset as usize).eq(offsets), "on {device}");
        assert!(tree.leaf_nodes().to_vec()?.iter().map(|&node| node as usize).eq(leaves), "on {device}");
    }
    Ok(())
}

proptest! {
    #![proptest_config(testkit::proptest_config(16))]

    #[test]
    fn nodes_and_leaves_match_the_oracle(
        shape in prop::sample::select(&testkit::Shape::ALL[..]),
        count in prop_oneof![0..70_usize, 2040..2060_usize, 0..5000_usize],
        bucket_size in prop::sample::select(&[8, 17, 64][..]),
        seed: u64,
    ) {
        matches_the_oracle::<f32, u64, 3>(&shape.generate(count, seed), bucket_size)?;
        matches_the_oracle::<f64, u32, 2>(&shape.generate(count, seed), bucket_size)?;
        matches_the_oracle::<f64, u128, 1>(&shape.generate(count, seed), bucket_size)?;
    }
}
