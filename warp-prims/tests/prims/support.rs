//! What several test files share.

use std::fmt::Debug;
use std::ops::Range;

use nearkin_testkit::Rng;
use nearkin_warp_prims::oracle;
use nearkin_warp_prims::{Buffer, Device, Result, SortKey, Sorter};

pub fn random_keys(len: usize, seed: u64) -> Vec<u64> {
    let mut rng = Rng::new(seed);
    (0..len).map(|_| rng.next_u64()).collect()
}

/// Unlike `assert_eq`, it prints one entry and not both arrays.
#[track_caller]
pub fn assert_same<T: PartialEq + Debug>(found: &[T], expected: &[T], context: &str) {
    assert_eq!(found.len(), expected.len(), "{context}");
    if let Some(i) = (0..found.len()).find(|&i| found[i] != expected[i]) {
        panic!("entry {i} of {} is {:?} and not {:?}, {context}", found.len(), found[i], expected[i]);
    }
}

pub fn check_order_with<K: SortKey>(sorter: &mut Sorter, device: &Device, keys: &[K], bits: Range<u32>) -> Result<()> {
    let (mut sorted, mut order) = (device.upload(keys)?, Buffer::new(device));
    sorter.sort_with_order(&mut sorted, &mut order, bits.clone())?;
    let (expected, context) = (oracle::sort_order(keys, bits.clone()), format!("by bits {bits:?} on {device}"));
    assert_same(&order.to_vec()?, &expected, &context);
    assert_same(&sorted.to_vec()?, &oracle::gather(keys, &expected).unwrap(), &context);
    Ok(())
}
