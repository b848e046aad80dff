//! Every SIMD level of this machine gives the oracle's answers.

use fearless_simd::Level;
use nearkin_kernels::host::simd::with_simd_level;
use nearkin_pairlist::{Device, Real, Result, Schedule};
use nearkin_testkit as testkit;
use proptest::prelude::*;

use crate::common::liquid::{self, Parameters, variants};
use crate::common::random;

fn simd_levels() -> Vec<Level> {
    let best = Level::new();
    let mut levels = vec![best, Level::baseline()];
    #[cfg(target_arch = "x86_64")]
    levels.extend([best.as_avx2().map(Level::Avx2), best.as_sse4_2().map(Level::Sse4_2)].into_iter().flatten());
    levels.dedup_by_key(|level| std::mem::discriminant(level));
    levels
}

fn check_every_level<T: Real>(seed: u64) -> Result<()> {
    let (cpu, case, liquid) = ([Device::cpu()], random::case::<T>(seed), liquid::case::<T>(seed));
    let parameters = Parameters::new(liquid.positions.len(), seed);
    simd_levels().into_iter().try_for_each(|level| {
        with_simd_level(level, || {
            case.check_with_rolling(&cpu, 2)?;
            let mut list = case.list(&cpu[0], Schedule::automatic())?;
            case.check_echo(&mut list)?;
            case.check_mirrored(&mut list)?;
            liquid.check_forces(&cpu, &parameters, &variants::<T>())
        })
    })
}

proptest! {
    #![proptest_config(testkit::proptest_config(6))]

    #[test]
    fn every_simd_level_has_the_oracles_masks_sums_and_forces(seed: u64) {
        check_every_level::<f32>(seed)?;
        check_every_level::<f64>(!seed)?;
    }
}
