//! A pair function sees exactly the pairs of the list, with the right vectors, fields and tables.

use bytemuck::{Pod, Zeroable};
use nearkin_kernels::host::simd::with_simd_level;
use nearkin_nbr_search::{Device, Domain, Pair, PairData, PairFunction, Query, Result, Rule, Search};
use nearkin_testkit::{self as testkit, Rng, devices};
use proptest::prelude::*;

use crate::common::{Case, Of, Radius, body_centered, devices_for, many, random, scaled, simd_levels};

/// The radii of the sources are run in float64 with a cell, and in float32 with and without.
fn check_random_float64<const D: usize>(seed: u64) -> Result<u64> {
    let case = random::case::<f64, D>(seed);
    let has_source_radii = matches!(case.radius, Radius::ForEach(_, rule) if rule != Rule::Target);
    let is_open = case.systems.is_none() && !case.domains[0].periodic_axes().contains(&true);
    case.check_sums(&devices_for(has_source_radii && is_open), seed)
}

proptest! {
    #![proptest_config(testkit::proptest_config(64))]

    #[test]
    fn float32_sums_match_the_oracle_in_three_dimensions(seed: u64) {
        random::case::<f32, 3>(seed).check_sums(&devices(), seed)?;
    }

    #[test]
    fn float64_sums_match_the_oracle_in_three_dimensions(seed: u64) {
        check_random_float64::<3>(seed)?;
    }
}

proptest! {
    #![proptest_config(testkit::proptest_config(24))]

    #[test]
    fn sums_match_the_oracle_in_fewer_dimensions(seed: u64) {
        random::case::<f32, 2>(seed).check_sums(&devices(), seed)?;
        check_random_float64::<1>(!seed)?;
    }

    #[test]
    fn every_simd_level_sums_the_same_pairs(seed: u64) {
        for level in simd_levels() {
            with_simd_level(level, || {
                random::case::<f32, 3>(seed).check_sums(&[Device::cpu()], seed)?;
                random::case::<f64, 3>(!seed).check_sums(&[Device::cpu()], seed)
            })?;
        }
    }
}

#[test]
fn every_rule_sums_its_own_pairs_in_full_and_in_half() -> Result<()> {
    for device in devices() {
        let (count, mut rng) = (many(&device), Rng::new(1));
        let typical = (4.0 / count as f64).cbrt();
        let radii: Vec<f32> = (0..count).map(|_| (typical * (0.25 + rng.uniform())) as f32).collect();
        let mut case = Case::<f32, 3>::new(testkit::uniform(count, 1), Domain::periodic([1.0; 3])?, 0.0);
        let rules = [Rule::Target, Rule::Source, Rule::Mean, Rule::Max, Rule::Sum];
        for (rule, half) in rules.into_iter().zip([false, false, true, false, true]) {
            (case.radius, case.form.half) = (Radius::ForEach(radii.clone(), rule), half);
            assert!(case.check_sums(std::slice::from_ref(&device), rule as u64)? > 2 * count as u64);
        }
    }
    Ok(())
}

#[test]
fn a_pair_at_the_radius_is_not_summed() -> Result<()> {
    let lattice = |radius| Case::<f32, 3>::new(testkit::lattice(4, 1.0), Domain::periodic([4.0; 3]).unwrap(), radius);
    assert_eq!(lattice(1.0).check_sums(&devices(), 0)?, 0);
    assert_eq!(lattice(2_f64.sqrt()).check_sums(&devices(), 1)?, 64 * 6);
    assert_eq!(lattice(2_f64.sqrt().next_up()).check_sums(&devices(), 2)?, 64 * 18);
    Ok(())
}

#[test]
fn vectors_are_accurate_in_a_clump_on_the_corner_of_a_huge_box() -> Result<()> {
    let points = scaled::<f32>(&testkit::uniform(200, 6), 8.0, -4.0);
    for side in [1e3, 1e5, 1e7] {
        assert!(Case::new(points.clone(), Domain::periodic([side; 3])?, 1.5).check_sums(&devices(), 3)? > 500);
    }
    Ok(())
}

#[test]
fn vectors_are_accurate_for_unwrapped_positions_and_far_from_the_origin() -> Result<()> {
    let (points, mut rng) = (testkit::uniform::<f64, 3>(150, 4), Rng::new(4));
    let unwrapped: Vec<_> = points.iter().map(|point| point.map(|x| x + rng.below(20_000) as f64 - 1e4)).collect();
    let domain = Domain::new([[1.0, 0.0, 0.0], [0.3, 1.1, 0.0], [0.1, -0.2, 0.9]], [true; 3])?;
    assert!(Case::<f32, 3>::new(scaled(&unwrapped, 1.0, 0.0), domain, 0.3).check_sums(&devices(), 4)? > 500);
    assert!(Case::new(unwrapped, domain, 0.3).check_sums(&devices(), 5)? > 500);
    assert!(Case::<f32, 3>::new(scaled(&points, 1.0, 1e4), Domain::open(), 0.3).check_sums(&devices(), 6)? > 500);
    assert!(Case::<f64, 3>::new(scaled(&points, 1.0, 1e12), Domain::open(), 0.3).check_sums(&devices(), 7)? > 500);
    Ok(())
}

#[test]
fn vectors_are_accurate_in_groups_that_straddle_far_clumps() -> Result<()> {
    for size in [20, 5] {
        let near = testkit::uniform::<f32, 3>(200, 15).into_iter().enumerate();
        let points = near.map(|(k, point)| point.map(|x| x + (3 * (k / size).pow(2)) as f32)).collect();
        assert!(Case::new(points, Domain::open(), 0.6).check_sums(&devices(), 8)? > 100);
    }
    Ok(())
}

#[test]
fn a_pile_of_identical_points_sums_over_all_of_itself() -> Result<()> {
    let mut case = Case::new(vec![[0.25_f32; 3]; 1100], Domain::periodic([1.0; 3])?, 0.125);
    (case.targets, case.form.with_self) = (Of::Range(1030..1100), true);
    assert_eq!(case.check_sums(&devices(), 9)?, 70 * 1100);
    Ok(())
}

/// So many images that the group is split between warps.
#[test]
fn a_sum_may_have_more_than_65535_terms() -> Result<()> {
    let two_targets = Case { targets: Of::Range(0..2), ..body_centered(4)? };
    assert_eq!(two_targets.check_sums(&devices(), 10)?, 2 * 70_048);
    let mut case = body_centered(2)?;
    case.form.half = true;
    assert_eq!(case.check_sums(&devices(), 11)?, 16 * 70_048 / 2);
    Ok(())
}

/// So many particles in reach that the group is split between warps.
#[test]
fn a_huge_radius_sums_over_every_particle() -> Result<()> {
    let mut case = Case::<f32, 3>::new(testkit::uniform(40_000, 8), Domain::open(), 0.0);
    let mut radii = vec![0.02; 40_000];
    (radii[5], radii[31_000]) = (2.0, 0.7);
    (case.radius, case.targets) = (Radius::ForEach(radii, Rule::Max), Of::Indices(vec![31_000, 4, 5, 6, 5]));
    assert!(case.check_sums(&devices(), 12)? > 90_000);
    Ok(())
}

#[test]
fn targets_without_particles_get_zeros() -> Result<()> {
    let mut case = Case::<f32, 3>::new(Vec::new(), Domain::periodic([1.0; 3])?, 0.5);
    assert_eq!(case.check_sums(&devices(), 13)?, 0);
    case.targets = Of::Points { positions: vec![[0.0; 3]; 3], radii: Vec::new(), systems: Vec::new() };
    assert_eq!(case.check_sums(&devices(), 14)?, 0);
    Ok(())
}

/// Entry j of table 0.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct LookUp;

// SAFETY: the source touches nothing but its arguments.
unsafe impl PairFunction<f32> for LookUp {
    type Fields = ();
    type Sums = [f32; 1];

    const CUDA: &str = "
        struct Parameters {};
        struct Fields {};
        __device__ void evaluate(const Parameters&, const Pair<Fields>& pair, float* out) {
            out[0] = pair.table(0, pair.j);
        }";

    fn evaluate(&self, pair: &Pair<f32, ()>) -> [f32; 1] {
        [pair.table(0, pair.j as usize)]
    }
}

#[test]
fn a_function_needs_no_parameters_or_fields_and_its_nan_stays_in_its_row() -> Result<()> {
    for device in devices() {
        let mut search = Search::builder(&device).build(&[0.0_f32, 1.0, 2.0, 3.0, 9.0].map(|x| [x, 0.0, 0.0]))?;
        let (table, mut sums) = (device.upload(&[1.0, 2.0, 4.0])?, device.upload(&[[7.0]; 9])?);
        search.sum(&Query::within(1.5), &LookUp, &PairData::new().table(&table), &mut sums)?;
        assert_eq!(format!("{:?}", sums.to_vec()?.as_flattened()), "[2.0, 5.0, NaN, 4.0, 0.0]", "on {device}");
    }
    Ok(())
}
