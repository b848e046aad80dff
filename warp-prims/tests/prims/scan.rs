//! Sums, reductions and compaction match the oracle on every device.

use nearkin_testkit::{devices, is_emulated, proptest_config};
use nearkin_warp_prims::oracle;
use nearkin_warp_prims::{Buffer, Device, Reduction, Result, Scalar, Scanner};
use proptest::prelude::*;

use crate::support::{assert_same, random_keys};

/// Around a quad, a row, a warp's rows, a tile, and a chunk of the CPU.
fn boundary_lengths() -> impl Iterator<Item = usize> {
    [1, 4, 128, 512, 16_384, 4096].into_iter().flat_map(|boundary| [boundary - 1, boundary, boundary + 1])
}

fn random_counts(len: usize) -> Vec<u32> {
    random_keys(len, len as u64).iter().map(|&key| key as u32).collect()
}

fn reduce<T: Scalar>(device: &Device, values: &[T], reduction: Reduction) -> Result<Vec<T>> {
    let mut out = Buffer::new(device);
    Scanner::new(device).reduce(&device.upload(values)?, reduction, &mut out)?;
    out.to_vec()
}

#[test]
fn one_scanner_serves_lengths_around_every_tile_boundary() -> Result<()> {
    for device in devices() {
        let (mut scanner, mut sums, mut starts) = (Scanner::new(&device), Buffer::new(&device), Buffer::new(&device));
        for counts in boundary_lengths().map(random_counts) {
            let (input, context) = (device.upload(&counts)?, format!("on {device}"));
            scanner.exclusive_sum(&input, &mut sums)?;
            assert_same(&sums.to_vec()?, &oracle::exclusive_sum(&counts), &context);
            scanner.offsets(&input, &mut starts)?;
            assert_same(&starts.to_vec()?, &oracle::offsets(&counts), &context);
            scanner.reduce(&input, Reduction::Sum, &mut sums)?;
            assert_eq!(sums.to_vec()?, [oracle::offsets(&counts)[counts.len()] as u32], "{context}");
        }
    }
    Ok(())
}

#[test]
fn signed_sums_wrap_and_carry_across_many_tiles() -> Result<()> {
    for device in devices() {
        let len = if is_emulated(&device) { 34 * 4096 + 5 } else { 3_000_001 };
        let values: Vec<i64> = random_keys(len, 1).iter().map(|&key| key as i64).collect();
        let mut sums = Buffer::new(&device);
        Scanner::new(&device).inclusive_sum(&device.upload(&values)?, &mut sums)?;
        assert_same(&sums.to_vec()?, &oracle::inclusive_sum(&values), &format!("on {device}"));
    }
    Ok(())
}

#[test]
fn sums_of_floats_are_exact_where_no_rounding_occurs() -> Result<()> {
    let eighths: Vec<u32> = random_counts(9000).iter().map(|count| count % 64).collect();
    let as_floats = |eighths: &[u32]| eighths.iter().map(|&count| count as f32 / 8.0).collect::<Vec<_>>();
    let values = as_floats(&eighths);
    for device in devices() {
        let mut sums = Buffer::new(&device);
        Scanner::new(&device).exclusive_sum(&device.upload(&values)?, &mut sums)?;
        assert_same(&sums.to_vec()?, &as_floats(&oracle::exclusive_sum(&eighths)), &format!("on {device}"));
        let wide: Vec<f64> = values.iter().map(|&value| value.into()).collect();
        assert_eq!(reduce(&device, &wide, Reduction::Sum)?, [oracle::reduce(&values, Reduction::Sum)], "on {device}");
    }
    Ok(())
}

#[test]
fn min_and_max_pass_over_nan_and_have_an_answer_for_nothing() -> Result<()> {
    for device in devices() {
        let values = [f32::NAN, -2.5, f32::NAN, -0.25, -1.0];
        assert_eq!(reduce(&device, &values, Reduction::Min)?, [-2.5], "on {device}");
        assert_eq!(reduce(&device, &values, Reduction::Max)?, [-0.25], "on {device}");
        assert_eq!(reduce(&device, &[f32::NAN; 4], Reduction::Min)?, [f32::INFINITY], "on {device}");
        assert_eq!(reduce::<f32>(&device, &[], Reduction::Max)?, [f32::NEG_INFINITY], "on {device}");
        assert_eq!(reduce::<i32>(&device, &[], Reduction::Min)?, [i32::MAX], "on {device}");
    }
    Ok(())
}

fn check_compact(scanner: &mut Scanner, device: &Device, keep: &[u8]) -> Result<()> {
    let values: Vec<[u32; 3]> = (1..=keep.len() as u32).map(|i| [i, !i, 7]).collect();
    let (mut out, mut kept) = (Buffer::new(device), Buffer::new(device));
    scanner.compact(&device.upload(&values)?, &device.upload(keep)?, &mut out, &mut kept)?;
    let mut expected = oracle::compact(&values, keep);
    assert_eq!(kept.to_vec()?, [expected.len() as u64], "on {device}");
    expected.resize(values.len(), [0; 3]);
    assert_same(&out.to_vec()?, &expected, &format!("on {device}"));
    Ok(())
}

#[test]
fn compaction_keeps_none_some_or_all() -> Result<()> {
    for device in devices() {
        let mut scanner = Scanner::new(&device);
        for counts in boundary_lengths().map(random_counts) {
            check_compact(&mut scanner, &device, &counts.iter().map(|&count| count as u8 & 0x82).collect::<Vec<_>>())?;
        }
        check_compact(&mut scanner, &device, &[0; 5000])?;
        check_compact(&mut scanner, &device, &[255; 5000])?;
    }
    Ok(())
}

proptest! {
    #![proptest_config(proptest_config(16))]

    #[test]
    fn any_values_scan_reduce_and_compact(values in prop::collection::vec(any::<i32>(), 1..10_000)) {
        for device in devices() {
            let (mut scanner, mut sums) = (Scanner::new(&device), Buffer::new(&device));
            scanner.exclusive_sum(&device.upload(&values)?, &mut sums)?;
            assert_same(&sums.to_vec()?, &oracle::exclusive_sum(&values), &format!("on {device}"));
            let least = reduce(&device, &values, Reduction::Min)?;
            prop_assert_eq!(f64::from(least[0]), oracle::reduce(&values, Reduction::Min), "on {}", device);
            check_compact(&mut scanner, &device, &values.iter().map(|&value| u8::from(value < values[0])).collect::<Vec<_>>())?;
        }
    }
}
