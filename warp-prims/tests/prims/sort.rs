//! The sort gives the oracle's order on every device.

use std::fmt::Debug;
use std::ops::Range;

use nearkin_testkit::{Rng, cuda, devices, proptest_config};
use nearkin_warp_prims::oracle;
use nearkin_warp_prims::{Device, Pod, Result, SortKey, Sorter};
use proptest::prelude::*;

use crate::support::{assert_same, check_order_with, random_keys};

fn check_order<K: SortKey>(keys: &[K], bits: Range<u32>) -> Result<()> {
    devices().iter().try_for_each(|device| check_order_with(&mut Sorter::new(device), device, keys, bits.clone()))
}

fn check_pairs<K: SortKey, V: Pod + PartialEq + Debug>(keys: &[K], value: impl Fn(usize) -> V) -> Result<()> {
    let (values, bits): (Vec<V>, _) = ((0..keys.len()).map(value).collect(), 0..8 * size_of::<K>() as u32);
    let order = oracle::sort_order(keys, bits.clone());
    for device in devices() {
        let (mut sorted, mut moved) = (device.upload(keys)?, device.upload(&values)?);
        let addresses = (sorted.as_ptr(), moved.as_ptr());
        Sorter::new(&device).sort_pairs(&mut sorted, &mut moved, bits.clone())?;
        assert_eq!((sorted.as_ptr(), moved.as_ptr()), addresses, "on {device}");
        assert_same(&sorted.to_vec()?, &oracle::gather(keys, &order).unwrap(), &format!("on {device}"));
        assert_same(&moved.to_vec()?, &oracle::gather(&values, &order).unwrap(), &format!("on {device}"));
    }
    Ok(())
}

#[test]
fn lengths_around_every_tile_boundary_sort() -> Result<()> {
    let boundaries = [1, 16, 24, 256, 2048, 4096, 4608, 6144, 12_288];
    for device in devices() {
        let mut sorter = Sorter::new(&device);
        for len in boundaries.into_iter().rev().flat_map(|boundary| [boundary + 1, boundary, boundary - 1]) {
            check_order_with(&mut sorter, &device, &random_keys(len, len as u64), 0..63)?;
        }
    }
    Ok(())
}

/// A real card has so many multiprocessors that it takes these lengths to reach each shape of tile.
#[test]
fn lengths_around_the_tiles_of_a_real_gpu_sort() -> Result<()> {
    let device = cuda();
    let mut sorter = Sorter::new(&device);
    for len in [1024 * 50, 2048 * 200, 6144 * 200].into_iter().flat_map(|tiles| [tiles - 1, tiles, tiles + 1]) {
        let keys: Vec<u64> = random_keys(len, 8).iter().map(|&key| key >> (len % 2 * 20)).collect();
        check_order_with(&mut sorter, &device, &keys, 0..63)?;
    }
    Ok(())
}

#[test]
fn equal_sorted_and_reversed_keys_sort() -> Result<()> {
    for len in [300, 9000] {
        for equal in [0, 0x0123_4567_89ab_cdef, u64::MAX] {
            check_order(&vec![equal; len], 0..64)?;
        }
        let mut keys = random_keys(len, 1);
        keys.sort_unstable();
        check_order(&keys, 0..64)?;
        keys.reverse();
        check_order(&keys, 0..64)?;
        check_order(&(0..len as u64).rev().collect::<Vec<_>>(), 0..64)?;
    }
    Ok(())
}

#[test]
fn only_the_chosen_bits_order_keys() -> Result<()> {
    for len in [100, 5000] {
        for bits in [0..0, 64..64, 0..1, 63..64, 5..12, 8..16, 3..12, 20..45, 1..64] {
            check_order(&random_keys(len, 2), bits)?;
        }
    }
    Ok(())
}

#[test]
fn keys_of_32_bits_sort_alone_and_with_wide_values() -> Result<()> {
    for len in [77, 13_000] {
        let keys: Vec<u32> = random_keys(len, 3).iter().map(|&key| key as u32 & 0xffff_0f0f).collect();
        check_pairs(&keys, |_| ())?;
        check_pairs(&keys, |i| i as f64)?;
    }
    Ok(())
}

#[test]
fn keys_of_128_bits_sort_by_either_half() -> Result<()> {
    for len in [77, 7000] {
        let halves = random_keys(len, 4).into_iter().zip(random_keys(len, 5));
        let keys: Vec<u128> = halves.map(|(high, low)| u128::from(high) << 64 | u128::from(low)).collect();
        check_order(&keys, 0..126)?;
        check_order(&keys, 59..70)?;
        check_order(&keys.iter().map(|key| key >> 68).collect::<Vec<_>>(), 0..128)?;
    }
    Ok(())
}

#[test]
fn values_of_any_size_follow_their_keys() -> Result<()> {
    for len in [0, 50, 5000] {
        let keys: Vec<u64> = random_keys(len, 6).iter().map(|key| key % 1000).collect();
        check_pairs(&keys, |i| (i as u32).to_be_bytes())?;
        check_pairs(&keys, |i| i as u8)?;
        check_pairs(&keys, |i| [i as f32, 0.5, -1.0])?;
    }
    Ok(())
}

#[test]
fn large_clustered_inputs_sort_on_any_number_of_threads() -> Result<()> {
    let random = random_keys(400_000, 7);
    let nested: Vec<u64> = random.iter().map(|&key| key >> (key % 4 * 20)).collect();
    let piles: Vec<u64> = random.iter().map(|&key| (key % 2) << 40).collect();
    let device = Device::cpu();
    for threads in [1, 5] {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        for keys in [&random, &nested, &piles] {
            pool.install(|| check_order_with(&mut Sorter::new(&device), &device, keys, 1..64))?;
        }
    }
    Ok(())
}

#[test]
fn a_slice_sorts_in_one_call() -> Result<()> {
    for device in devices() {
        let mut keys = [5_u32, u32::MAX, 0, 5, 1 << 31];
        nearkin_warp_prims::sort(&device, &mut keys)?;
        assert_eq!(keys, [0, 5, 5, 1 << 31, u32::MAX], "on {device}");
    }
    Ok(())
}

proptest! {
    #![proptest_config(proptest_config(24))]

    /// Each key is one of a few centers, with noise in some of the bits below a random level.
    #[test]
    fn clustered_keys_sort_by_any_bits(
        len in prop_oneof![0..300_usize, 4097..12_000_usize],
        centers in prop::collection::vec((any::<u64>(), 0..64_u32), 1..20),
        noisy_bits in prop_oneof![Just(u64::MAX), any::<u64>()],
        (begin, end) in (0..20_u32, 20..=64_u32),
        seed: u64,
    ) {
        let mut rng = Rng::new(seed);
        let key = |_| {
            let (center, level) = centers[rng.below(centers.len())];
            center ^ rng.next_u64() >> level & noisy_bits
        };
        check_order(&(0..len).map(key).collect::<Vec<_>>(), begin..end)?;
    }
}

#[test]
fn a_stopped_sort_keeps_each_key_with_its_value() -> Result<()> {
    let stopper = nearkin_testkit::Stopper::new(&Device::cpu());
    let (device, mut rng) = (stopper.device(), Rng::new(1));
    let keys: Vec<u64> = (0..200_000).map(|_| rng.next_u64()).collect();
    let (values, mut sorter) = (keys.iter().map(|&key| [key; 2]).collect::<Vec<_>>(), Sorter::new(device));
    let stops = stopper.stop_in_turn(|| {
        let (mut keys, mut values) = (device.upload(&keys)?, device.upload(&values)?);
        let sorted = sorter.sort_pairs(&mut keys, &mut values, 0..64);
        assert!(keys.as_slice()?.iter().zip(values.as_slice()?).all(|(&key, &value)| value == [key; 2]));
        sorted.and_then(|()| keys.to_vec())
    })?;
    assert!(stops > 5);
    Ok(())
}
