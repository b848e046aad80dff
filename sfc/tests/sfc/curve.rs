//! Single keys, which need no device.

use std::array::from_fn;
use std::fmt::Write;

use nearkin_sfc::oracle;
use nearkin_sfc::{Bounds, Curve, Key, Result};
use nearkin_testkit::{self as testkit, Rng};
use proptest::prelude::*;

use crate::{CURVES, for_each_key_and_dimension, refusal, widen};

fn leading_bits<K: Key>(value: u128, bits: u32) -> K {
    num_traits::cast(value >> (128 - bits)).unwrap()
}

fn cell_from<K: Key, const D: usize>(bits: [u128; 3]) -> [K; D] {
    from_fn(|axis| leading_bits(bits[axis], K::levels(D)))
}

fn round_trip<K: Key, const D: usize>(curve: Curve, bits: [u128; 3]) -> Result<()> {
    let cell = cell_from::<K, D>(bits);
    let key = curve.encode(cell)?;
    assert_eq!(widen(key), oracle::encode(curve, cell.map(widen), K::levels(D)));
    assert_eq!(curve.decode(key)?, cell);
    Ok(())
}

fn step_is_one_cell<K: Key, const D: usize>(bits: u128, zeros: usize) -> Result<()> {
    let width = D as u32 * K::levels(D);
    // Trailing zeros make the step cross a coarse cell's face.
    let zeros = zeros % width as usize;
    let key = (leading_bits::<K>(bits, width) >> zeros << zeros).max(K::one());
    let (from, to) = (Curve::Hilbert.decode::<K, D>(key - K::one())?, Curve::Hilbert.decode::<K, D>(key)?);
    let steps: u128 = (0..D).map(|axis| widen(from[axis]).abs_diff(widen(to[axis]))).sum();
    assert_eq!(steps, 1, "from {from:?} to {to:?}");
    Ok(())
}

fn prefix_is_the_coarse_key<K: Key, const D: usize>(curve: Curve, bits: [u128; 3]) -> Result<()> {
    let (cell, levels) = (cell_from::<K, D>(bits), K::levels(D));
    let key = widen(curve.encode(cell)?);
    for level in 0..=levels {
        let below = levels - level;
        assert_eq!(key >> (D as u32 * below), oracle::encode(curve, cell.map(|x| widen(x) >> below), level));
    }
    Ok(())
}

fn leads_the_widest_key<K: Key, const D: usize>(curve: Curve, point: [f64; 3]) -> Result<()> {
    let (point, bounds) = (from_fn(|axis| point[axis]), Bounds::new([-1.0; D], [2.0; D])?);
    let dropped = D as u32 * (u128::levels(D) - K::levels(D));
    assert_eq!(widen(curve.key::<K, f64, D>(point, &bounds)?), curve.key::<u128, f64, D>(point, &bounds)? >> dropped);
    Ok(())
}

fn boxes_hold_their_points<K: Key, const D: usize>(curve: Curve, [lo, hi]: [f64; 2], seed: u64) -> Result<()> {
    let (bounds, mut rng) = (Bounds::new([lo; D], [hi; D])?, Rng::new(seed));
    let rounding = 8.0 * f64::EPSILON * lo.abs().max(hi.abs()) + 2e-323;
    let inside = from_fn(|_| rng.uniform()).map(|t| (lo * (1.0 - t) + hi * t).clamp(lo, hi));
    for point in [[lo; D], inside, [hi; D]] {
        let key: K = curve.key(point, &bounds)?;
        for level in 0..=K::levels(D) {
            let cell = curve.key_box(key, level, &bounds)?;
            let holds = |k: usize| cell.lo()[k] - rounding <= point[k] && point[k] <= cell.hi()[k] + rounding;
            assert!((0..D).all(holds), "{point:?} is outside {cell:?} at level {level}");
        }
    }
    Ok(())
}

fn any_curve() -> impl Strategy<Value = Curve> {
    prop::sample::select(&CURVES[..])
}

proptest! {
    #![proptest_config(testkit::proptest_config(128))]

    #[test]
    fn a_cell_has_the_oracles_key_and_decodes_to_itself(curve in any_curve(), bits: [u128; 3]) {
        for_each_key_and_dimension!(round_trip(curve, bits));
    }

    #[test]
    fn consecutive_hilbert_keys_share_a_face(bits: u128, zeros in 0..1000_usize) {
        for_each_key_and_dimension!(step_is_one_cell(bits, zeros));
    }

    #[test]
    fn a_prefix_names_the_enclosing_cell(curve in any_curve(), bits: [u128; 3]) {
        for_each_key_and_dimension!(prefix_is_the_coarse_key(curve, bits));
    }

    #[test]
    fn a_narrow_key_is_a_prefix_of_a_wide_one(curve in any_curve(), point in [-1.5..2.5, -1.5..2.5, -1.5..2.5]) {
        for_each_key_and_dimension!(leads_the_widest_key(curve, point));
    }

    #[test]
    fn a_keys_box_holds_its_point_at_every_level(
        curve in any_curve(),
        range in prop::sample::select(&[[0.0, 1.0], [-3.7, 1e9], [5.0, 5.0], [0.0, 1e-310], [f64::MIN, f64::MAX]][..]),
        seed: u64,
    ) {
        for_each_key_and_dimension!(boxes_hold_their_points(curve, range, seed));
    }
}

#[test]
fn a_keys_box_halves_with_each_level() -> Result<()> {
    let bounds = Bounds::new([0.0, 0.0], [8.0, 2.0])?;
    for curve in CURVES {
        let key: u32 = curve.key([5.5, 1.5], &bounds)?;
        assert_eq!(curve.key_box(key, 0, &bounds)?, Bounds::new([0.0, 0.0], [8.0, 8.0])?);
        assert_eq!(curve.key_box(key, 1, &bounds)?, Bounds::new([4.0, 0.0], [8.0, 4.0])?);
        assert_eq!(curve.key_box(key, 3, &bounds)?, Bounds::new([5.0, 1.0], [6.0, 2.0])?);
    }
    Ok(())
}

fn list_keys<K: Key, const D: usize>(curve: Curve, text: &mut String) -> Result<()> {
    let bounds = Bounds::new([-1.0; D], [2.0; D])?;
    writeln!(text, "{} in {D}D", std::any::type_name::<K>()).unwrap();
    for point in [[-1.0; 3], [0.5; 3], [2.0, -1.0, -1.0], [2.0; 3], [0.1, 1.7, -0.3], [1.9, 1e-3, 0.6]] {
        let point: [f64; D] = from_fn(|axis| point[axis]);
        let key = widen(curve.key::<K, f64, D>(point, &bounds)?);
        writeln!(text, "  {key:0digits$x} {point:?}", digits = 2 * size_of::<K>()).unwrap();
    }
    Ok(())
}

/// Users store keys, so these snapshots may never change.
#[test]
fn keys_keep_their_values() -> Result<()> {
    for (name, curve) in [("hilbert_keys", Curve::Hilbert), ("morton_keys", Curve::Morton)] {
        let mut text = String::new();
        for_each_key_and_dimension!(list_keys(curve, &mut text));
        insta::assert_snapshot!(name, text);
    }
    Ok(())
}

/// This snapshot may never change either.
#[test]
fn the_hilbert_curve_keeps_its_route() -> Result<()> {
    fn route<const D: usize>(level: u32) -> Result<String> {
        let below = u32::levels(D) - level;
        let mut text = String::new();
        for step in 0..1_u32 << (D as u32 * level) {
            let cell = Curve::Hilbert.decode::<u32, D>(step << (D as u32 * below))?;
            text.extend(cell.map(|x| (x >> below).to_string()));
            text.push(if step % 8 == 7 { '\n' } else { ' ' });
        }
        Ok(text)
    }
    insta::assert_snapshot!("hilbert_route", format!("xy\n{}xyz\n{}", route::<2>(3)?, route::<3>(2)?));
    Ok(())
}

#[test]
fn values_out_of_range_are_refused() -> Result<()> {
    let (curve, bounds) = (Curve::Hilbert, Bounds::new([0.0; 3], [1.0; 3])?);
    let messages = [
        refusal(curve.encode([0_u32, 1024, 0])),
        refusal(curve.decode::<u32, 3>(1 << 30)),
        refusal(curve.key::<u32, f32, 3>([0.0, f32::NAN, 0.0], &bounds)),
        refusal(curve.key_box(0_u32, 11, &bounds)),
        refusal(curve.key_box(u64::MAX, 1, &bounds)),
        refusal(Bounds::new([1.0], [0.0])),
        refusal(Bounds::new([0.0], [f64::INFINITY])),
    ];
    insta::assert_snapshot!("refusals", messages.join("\n"));
    Ok(())
}
