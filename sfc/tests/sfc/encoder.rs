//! Bounds and keys of many positions.

use std::array::from_fn;

use nearkin_sfc::oracle;
use nearkin_sfc::{Bounds, Buffer, Curve, Device, Encoder, Key, Positions, Real, Result};
use nearkin_testkit::{self as testkit, Shape};
use proptest::prelude::*;

use crate::{CURVES, for_each_key_and_dimension, refusal, widen, widen_all};

fn matches_the_oracle<T: Real, K: Key, const D: usize>(
    curve: Curve,
    points: &[[T; D]],
    fixed: Option<Bounds<D>>,
) -> Result<()> {
    let (lo, hi) = fixed.map_or_else(|| oracle::bounds(points), |bounds| (bounds.lo(), bounds.hi()));
    let bounds = Bounds::new(lo, hi)?;
    let expected: Vec<u128> = points.iter().map(|&point| oracle::key(curve, point, lo, hi, K::levels(D))).collect();
    for (&point, &key) in points.iter().zip(&expected) {
        assert_eq!(widen(curve.key::<K, T, D>(point, &bounds)?), key);
    }
    for device in testkit::devices() {
        let (mut encoder, mut keys) = (Encoder::new(&device, curve), Buffer::<K>::new(&device));
        match fixed {
            Some(bounds) => encoder.encode_within(points, &bounds, &mut keys)?,
            None => encoder.encode(points, &mut keys)?,
        }
        assert_eq!(encoder.bounds()?, bounds, "on {device}");
        assert_eq!(widen_all(keys.to_vec()?), expected, "on {device}");
    }
    Ok(())
}

fn shape_matches<K: Key, const D: usize>(curve: Curve, shape: Shape, count: usize, seed: u64) -> Result<()> {
    matches_the_oracle::<f32, K, D>(curve, &shape.generate(count, seed), None)?;
    matches_the_oracle::<f64, K, D>(curve, &shape.generate(count, seed), None)
}

proptest! {
    #![proptest_config(testkit::proptest_config(12))]

    #[test]
    fn bounds_and_keys_match_the_oracle(
        curve in prop::sample::select(&CURVES[..]),
        shape in prop::sample::select(&Shape::ALL[..]),
        count in prop_oneof![0..70_usize, 500..1100_usize],
        seed: u64,
    ) {
        for_each_key_and_dimension!(shape_matches(curve, shape, count, seed));
    }
}

#[test]
fn sets_that_span_many_tasks_match_the_oracle() -> Result<()> {
    [8191, 8193, 50_001]
        .into_iter()
        .try_for_each(|count| matches_the_oracle::<f32, u64, 3>(Curve::Hilbert, &testkit::plummer(count, 1), None))
}

#[test]
fn no_positions_give_no_keys_and_the_origin() -> Result<()> {
    for device in testkit::devices() {
        assert_eq!(Bounds::<3>::of(&device, &[[1.0_f32; 3]; 0])?, Bounds::new([0.0; 3], [0.0; 3])?, "on {device}");
    }
    matches_the_oracle::<f32, u64, 3>(Curve::Hilbert, &[], None)
}

/// Both corners of a cube, and points inside it.
fn spanning<const D: usize>(lo: f64, hi: f64) -> Vec<[f64; D]> {
    let between = |t: f64| (lo * (1.0 - t) + hi * t).clamp(lo, hi);
    testkit::uniform::<f64, D>(40, 2).into_iter().map(|point| point.map(between)).chain([[lo; D], [hi; D]]).collect()
}

#[test]
fn single_point_subnormal_and_huge_ranges_match_the_oracle() -> Result<()> {
    fn check<K: Key, const D: usize>(lo: f64, hi: f64) -> Result<()> {
        matches_the_oracle::<f64, K, D>(Curve::Hilbert, &spanning(lo, hi), None)
    }
    let (tiny, next) = (5e-324, 1.0 + f64::EPSILON);
    for (lo, hi) in [(3.0, 3.0), (-0.0, 0.0), (0.0, tiny), (-1e-310, 1e-309), (1.0, next), (f64::MIN, f64::MAX)] {
        for_each_key_and_dimension!(check(lo, hi));
    }
    for (lo, hi) in [(0.0, 1e-42), (f32::MIN, f32::MAX)] {
        let points: Vec<_> = spanning(lo.into(), hi.into()).iter().map(|point| point.map(|x| x as f32)).collect();
        matches_the_oracle::<f32, u64, 3>(Curve::Hilbert, &points, None)?;
    }
    Ok(())
}

#[test]
fn points_across_all_of_float64_get_distinct_keys() -> Result<()> {
    let points = spanning::<3>(f64::MIN, f64::MAX);
    for device in testkit::devices() {
        let mut keys = Buffer::<u64>::new(&device);
        Encoder::new(&device, Curve::Hilbert).encode(&points, &mut keys)?;
        assert_eq!(std::collections::BTreeSet::from_iter(keys.to_vec()?).len(), points.len(), "on {device}");
    }
    Ok(())
}

#[test]
fn points_outside_fixed_bounds_take_the_nearest_cell() -> Result<()> {
    fn check<K: Key, const D: usize>(curve: Curve) -> Result<()> {
        let (bounds, points) = (Bounds::new([0.25; D], [0.5; D])?, [spanning(0.0, 1.0), spanning(f64::MIN, f64::MAX)]);
        for &point in points.iter().flatten() {
            let nearest = point.map(|x| x.clamp(0.25, 0.5));
            assert_eq!(curve.key::<K, f64, D>(point, &bounds)?, curve.key(nearest, &bounds)?);
        }
        matches_the_oracle::<f64, K, D>(curve, &points.concat(), Some(bounds))?;
        matches_the_oracle::<f64, K, D>(curve, &points.concat(), Some(Bounds::new([0.5; D], [0.5; D])?))
    }
    for curve in CURVES {
        for_each_key_and_dimension!(check(curve));
    }
    Ok(())
}

#[test]
fn every_layout_gives_the_same_keys() -> Result<()> {
    let points = testkit::plummer::<f32, 3>(700, 3);
    let (lo, hi) = oracle::bounds(&points);
    let expected: Vec<u128> = points.iter().map(|&point| oracle::key(Curve::Hilbert, point, lo, hi, 21)).collect();
    let padded: Vec<[f32; 4]> = points.iter().map(|&[x, y, z]| [x, y, z, f32::NAN]).collect();
    let axes: [Vec<f32>; 3] = from_fn(|axis| points.iter().map(|point| point[axis]).collect());
    for device in testkit::devices() {
        let (rows, padded_rows) = (device.upload(&points)?, device.upload(&padded)?);
        let (x, y, z) = (device.upload(&axes[0])?, device.upload(&axes[1])?, device.upload(&axes[2])?);
        let raw_axes = from_fn(|axis| padded_rows.as_ptr().cast::<f32>().wrapping_add(axis));
        let layouts = [
            Positions::from(&points),
            Positions::from(&rows),
            Positions::from_padded(&padded_rows),
            Positions::from_padded_slice(&padded),
            Positions::from_axes([&x, &y, &z])?,
            Positions::from_axis_slices([&axes[0], &axes[1], &axes[2]])?,
            // SAFETY: `padded_rows` holds this many rows of four values on this device, and outlives the view.
            unsafe { Positions::from_raw(&device, raw_axes, 4, points.len()) },
        ];
        let (mut encoder, mut keys) = (Encoder::new(&device, Curve::Hilbert), Buffer::<u64>::new(&device));
        for (layout, positions) in layouts.into_iter().enumerate() {
            encoder.encode(positions, &mut keys)?;
            assert_eq!(widen_all(keys.to_vec()?), expected, "layout {layout} on {device}");
            assert_eq!(Bounds::of(&device, positions)?, Bounds::new(lo, hi)?, "layout {layout} on {device}");
        }
    }
    Ok(())
}

#[test]
fn the_first_particle_that_is_not_finite_is_named() -> Result<()> {
    let unit = Bounds::new([0.0; 3], [1.0; 3])?;
    for (value, word) in [(f32::NAN, "NaN"), (f32::INFINITY, "infinite"), (f32::NEG_INFINITY, "infinite")] {
        let mut points = testkit::uniform::<f32, 3>(17_000, 4);
        (points[8200][2], points[16_999][0]) = (value, f32::NAN);
        let expected = format!("particle 8200 has a coordinate that is {word}; every coordinate must be finite");
        for device in testkit::devices() {
            let (mut encoder, mut keys) = (Encoder::new(&device, Curve::Hilbert), Buffer::<u64>::new(&device));
            let messages = [
                refusal(Bounds::of(&device, &points)),
                refusal(encoder.encode(&points, &mut keys).and_then(|()| keys.check())),
                refusal(encoder.encode_within(&points, &unit, &mut keys).and_then(|()| keys.to_vec())),
            ];
            assert_eq!(messages, [expected.as_str(); 3], "on {device}");
            encoder.encode(&points[..10], &mut keys)?;
            assert_eq!(keys.to_vec()?.len(), 10, "on {device}");
        }
    }
    Ok(())
}

#[test]
fn buffers_from_another_device_are_refused() -> Result<()> {
    let points = [[0.0_f32; 3]];
    for gpu in testkit::gpus() {
        let (cpu, on_gpu) = (Device::cpu(), gpu.upload(&points)?);
        let messages = [
            refusal(Encoder::new(&gpu, Curve::Hilbert).encode(&points, &mut Buffer::<u64>::new(&cpu))),
            refusal(Encoder::new(&cpu, Curve::Hilbert).encode(&points, &mut Buffer::<u64>::new(&gpu))),
            refusal(Encoder::new(&cpu, Curve::Hilbert).encode(&on_gpu, &mut Buffer::<u64>::new(&cpu))),
            refusal(Bounds::of(&cpu, &on_gpu)),
        ];
        assert!(messages.iter().all(|message| message.contains("is on another device")), "{messages:?}");
    }
    Ok(())
}

#[test]
fn every_simd_level_matches_the_oracle() -> Result<()> {
    let (device, points) = (nearkin_sfc::Device::cpu(), testkit::plummer::<f32, 3>(1000, 1));
    let (lo, hi) = oracle::bounds(&points);
    let expected = Vec::from_iter(points.iter().map(|&point| oracle::key(Curve::Hilbert, point, lo, hi, 21) as u64));

    let best = fearless_simd::Level::new();
    #[cfg(target_arch = "x86_64")]
    let between = best.as_avx2().map(fearless_simd::Level::Avx2);
    #[cfg(not(target_arch = "x86_64"))]
    let between = None;
    for level in between.into_iter().chain([fearless_simd::Level::baseline(), best]) {
        let (mut encoder, mut keys) = (Encoder::<3>::new(&device, Curve::Hilbert), Buffer::<u64>::new(&device));
        nearkin_kernels::host::simd::with_simd_level(level, || encoder.encode(&points, &mut keys))?;
        assert_eq!(encoder.bounds()?, Bounds::new(lo, hi)?, "{level:?}");
        assert_eq!(keys.to_vec()?, expected, "{level:?}");
    }
    Ok(())
}
