//! Every function of the public headers gives each thread what plain loops give.

use std::sync::LazyLock;

use nearkin_testkit::{Emulator, Rng, gpus, proptest_config};
use nearkin_warp_prims::{BLOCK_HEADER, Device, Grid, Program, Result};
use proptest::prelude::*;

use crate::support::{assert_same, random_keys};

static PROGRAM: Program = Program::new("headers.cu", include_str!("headers.cu"), &[BLOCK_HEADER]);

/// With a card that is too old for the reducing instructions.
static CARDS: LazyLock<Vec<Device>> = LazyLock::new(|| {
    let oldest = nearkin_testkit::devices()
        .into_iter()
        .filter(nearkin_testkit::is_emulated)
        .map(|_| Emulator::new().with_architecture(75).device());
    gpus().into_iter().chain(oldest).collect()
});

const SAME: u64 = 1 << 32;

fn compose(maps: &[u64]) -> u64 {
    let apply = |x: u32| maps.iter().fold(x, |x, &map| x.wrapping_mul((map >> 32) as u32).wrapping_add(map as u32));
    u64::from(apply(1).wrapping_sub(apply(0))) << 32 | u64::from(apply(0))
}

fn sum(values: &[u64]) -> u64 {
    values.iter().fold(0, |sum, &value| sum.wrapping_add(value))
}

fn warp_row(values: &[u64], flags: &[u8], lane: usize) -> Vec<(&'static str, u64)> {
    let flagged: Vec<usize> = (0..32).filter(|&k| flags[k] != 0).collect();
    let (all, unsigned, signed) = (values.iter(), values.iter().map(|&v| v as u32), values.iter().map(|&v| v as i32));
    let reals = flagged.iter().map(|&k| values[k] as i32 as f32 as i64);
    let [least, greatest] = [reals.clone().min(), reals.max()].map(|real| real.unwrap_or(1 << 40) as u64);
    let head = flagged.iter().copied().rfind(|&k| k <= lane).unwrap_or(0);
    vec![
        ("shuffle", values[values[lane] as usize % 32] % (1 << 56)),
        ("shuffle_xor", values[lane ^ 21]),
        ("shuffle_up", values[lane.checked_sub(3).unwrap_or(lane)] % 256),
        ("shuffle_down", *values.get(lane + 5).unwrap_or(&values[lane])),
        ("ballot", flagged.iter().map(|k| 1 << k).sum()),
        ("any", u64::from(!flagged.is_empty())),
        ("all", u64::from(flagged.len() == 32)),
        ("count", flagged.len() as u64),
        ("rank", flagged.iter().filter(|&&k| k < lane).count() as u64),
        ("sum u64", sum(values)),
        ("min u64", *all.clone().min().unwrap()),
        ("max u64", *all.clone().max().unwrap()),
        ("sum u32", sum(values) % (1 << 32)),
        ("min u32", unsigned.clone().min().unwrap().into()),
        ("max u32", unsigned.max().unwrap().into()),
        ("sum i32", signed.clone().map(|value| value >> 8).sum::<i32>() as u64),
        ("min i32", signed.clone().min().unwrap() as u64),
        ("max i32", signed.max().unwrap() as u64),
        ("min float", least),
        ("max float", greatest),
        ("min double", least),
        ("max double", greatest),
        ("or", flagged.iter().fold(0, |bits, &k| bits | 1 << (values[k] % 32))),
        ("reduce", all.fold(0, |a, b| a ^ b)),
        ("inclusive sum", sum(&values[..=lane])),
        ("exclusive sum", sum(&values[..lane])),
        ("inclusive scan", compose(&values[..=lane])),
        ("exclusive scan", compose(&values[..lane])),
        ("segmented inclusive scan", compose(&values[head..=lane])),
        ("segmented exclusive scan", compose(&values[head..lane])),
        ("compact", flagged.get(lane).map_or(0, |&k| values[k])),
        ("spread by 8", values[lane / 8]),
        ("spread by 3", values[20 + lane / 3]),
    ]
}

fn block_row(values: &[u64], thread: usize) -> Vec<(&'static str, u64)> {
    vec![
        ("min", *values.iter().min().unwrap()),
        ("sum", sum(values)),
        ("inclusive sum", sum(&values[..=thread])),
        ("exclusive sum", sum(&values[..thread])),
        ("total of the sum", sum(values)),
        ("inclusive scan", compose(&values[..=thread])),
        ("total of the scan", compose(values)),
        ("exclusive scan", compose(&values[..thread])),
    ]
}

/// Maps with odd scales, which never collapse to a constant.
fn random_maps(len: usize, seed: u64) -> Vec<u64> {
    random_keys(len, seed).iter().map(|value| value | SAME).collect()
}

fn assert_rows(found: Vec<u64>, expected: &[(&'static str, u64)], device: &Device) {
    let named: Vec<_> = expected.iter().map(|(name, _)| *name).zip(found).collect();
    assert_same(&named, expected, &format!("on {device}"));
}

#[test]
fn warp_functions_match_plain_loops() -> Result<()> {
    const WARPS: usize = 36;
    let (values, mut rng) = (random_maps(WARPS * 32, 1), Rng::new(2));
    // From warps with no flag set to warps with all.
    let flags: Vec<u8> = (0..WARPS * 32).map(|i| u8::from(rng.below(32) < i / 32)).collect();
    let warps = values.chunks(32).zip(flags.chunks(32));
    let expected: Vec<_> =
        warps.flat_map(|(values, flags)| (0..32).flat_map(|lane| warp_row(values, flags, lane))).collect();
    let columns = (expected.len() / values.len()) as u32;
    for device in CARDS.iter() {
        let (values, flags, rows) = (device.upload(&values)?, device.upload(&flags)?, device.zeros(expected.len())?);
        // SAFETY: the arguments match, and each thread has a value, a flag and a row.
        unsafe { device.launch(&PROGRAM, "call_warp", Grid::new(WARPS / 2, 64), &[&values, &flags, &rows, &columns])? };
        assert_rows(rows.to_vec()?, &expected, device);
    }
    Ok(())
}

#[test]
fn block_functions_match_plain_loops_at_any_block_size() -> Result<()> {
    for threads in [32, 96, 1024] {
        let values = random_maps(2 * threads, 3);
        let expected: Vec<_> =
            values.chunks(threads).flat_map(|block| (0..threads).flat_map(|k| block_row(block, k))).collect();
        let columns = (expected.len() / values.len()) as u32;
        for device in gpus() {
            let (values, rows) = (device.upload(&values)?, device.zeros(expected.len())?);
            // SAFETY: the arguments match, and each thread has a value and a row.
            unsafe {
                device.launch(&PROGRAM, "call_block", Grid::new(2, threads as u32), &[&values, &rows, &columns])?
            };
            assert_rows(rows.to_vec()?, &expected, &device);
        }
    }
    Ok(())
}

/// Runs two rounds past the end, or the first 2,000 rounds.
fn check_expansion(firsts: [u32; 32], counts: [u32; 32]) -> Result<()> {
    let total: u32 = counts.iter().sum();
    let rounds = (total.div_ceil(32) + 2).min(2000);
    let mut indices = firsts.into_iter().zip(counts).flat_map(|(first, count)| (0..count).map(move |k| first + k));
    let row = |offset: u32| {
        let index = indices.next();
        [total, (offset / 32 * 32 >= total).into(), index.is_some().into(), index.unwrap_or(0)]
    };
    let expected: Vec<[u32; 4]> = (0..rounds * 32).map(row).collect();
    for device in CARDS.iter() {
        let (firsts, counts, out) = (device.upload(&firsts)?, device.upload(&counts)?, device.zeros(expected.len())?);
        // SAFETY: the arguments match, and `out` has a row for each round and lane.
        unsafe { device.launch(&PROGRAM, "expand", Grid::new(1, 32), &[&firsts, &counts, &rounds, &out])? };
        assert_same(&out.to_vec()?, &expected, &format!("on {device}"));
    }
    Ok(())
}

#[test]
fn empty_aligned_and_enormous_ranges_expand() -> Result<()> {
    let firsts = std::array::from_fn(|lane| (31 - lane as u32) * 100);
    for count in [0, 1, 32, 33] {
        check_expansion(firsts, [count; 32])?;
        check_expansion(
            firsts.map(|first| u32::MAX - 33 - first),
            std::array::from_fn(|lane| lane as u32 / 31 * count),
        )?;
    }
    let mut counts = [0; 32];
    (counts[3], counts[31]) = (45, u32::MAX - 45);
    check_expansion(firsts, counts)
}

proptest! {
    #![proptest_config(proptest_config(64))]

    #[test]
    fn any_ranges_expand_in_lane_order(
        firsts in prop::array::uniform32(0..u32::MAX - 200),
        counts in prop::array::uniform32(prop_oneof![Just(0), 0..4_u32, 0..200_u32]),
    ) {
        check_expansion(firsts, counts)?;
    }
}
