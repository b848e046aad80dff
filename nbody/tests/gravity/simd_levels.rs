//! The CPU path at each SIMD level that this machine has, and on different numbers of threads.

use fearless_simd::Level;
use nearkin_kernels::host::simd::with_simd_level;
use nearkin_nbody::{Device, Method, Result};
use nearkin_testkit::Distribution;

use crate::common::{Accuracy, Case, Lengths, METHODS, PRECISIONS, Precision, Wanted};

/// Not a multiple of any vector, and enough for several tiles and for series at several levels.
const COUNT: usize = 2501;

fn simd_levels() -> Vec<Level> {
    let best = Level::new();
    let mut levels = vec![best];
    #[cfg(target_arch = "x86_64")]
    levels.extend([best.as_avx2().map(Level::Avx2), best.as_sse4_2().map(Level::Sse4_2)].into_iter().flatten());
    levels.push(Level::baseline());
    levels.dedup_by_key(|level| std::mem::discriminant(level));
    levels
}

#[test]
fn every_simd_level_matches_the_oracle_under_every_law() -> Result<()> {
    let device = Device::cpu();
    let lengths = Lengths::ForEach((0..COUNT).map(|i| (i % 9) as f64 / 64.0).collect());
    for precision in PRECISIONS {
        let plummer = Case::of(Distribution::Plummer, precision, COUNT);
        let masses = (0..COUNT).map(|i| (1 + i % 7) as f64).collect();
        let tolerance = if precision == Precision::F32 { 1e-4 } else { 1e-7 };
        let plummer = Case { masses, accuracy: Accuracy::Tolerance(tolerance), ..plummer };
        let cases = [
            Case { wanted: Wanted::Accelerations, lengths: Lengths::ForAll(0.0), ..plummer.clone() },
            Case { lengths: lengths.clone(), ..plummer.clone() },
            Case { lengths: lengths.clone(), is_spline: true, ..plummer.clone() },
            plummer,
        ];
        for case in &cases {
            let expected = case.expected();
            for level in simd_levels() {
                for method in METHODS {
                    let outcome = with_simd_level(level, || case.run(&device, method))?;
                    expected.assert_matches(&outcome, &format!("{} at {level:?}", case.context(&device, method)));
                }
            }
        }
    }
    Ok(())
}

#[test]
fn every_simd_level_refuses_coincident_masses_with_no_softening() {
    for precision in PRECISIONS {
        let mut case = Case { lengths: Lengths::ForAll(0.0), ..Case::of(Distribution::Plummer, precision, 300) };
        case.positions[290] = case.positions[17];
        for level in simd_levels() {
            for method in METHODS {
                let error = with_simd_level(level, || case.run(&Device::cpu(), method)).unwrap_err().to_string();
                assert!(error.starts_with("particle 17 coincides"), "{error} by {method:?} at {level:?}");
            }
        }
    }
}

#[test]
fn the_number_of_threads_changes_no_bit() -> Result<()> {
    for (method, is_reproducible) in [(Method::Direct, false), (Method::Direct, true), (Method::Tree, false)] {
        let case = Case { is_reproducible, ..Case::of(Distribution::Plummer, Precision::F32, 2 * COUNT) };
        let on = |threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().expect("a few threads can start");
            pool.install(|| case.run(&Device::cpu(), method))
        };
        let (one, many) = (on(1)?, on(13)?);
        assert!(one.bits() == many.bits() && one.report == many.report, "by {method:?}");
    }
    Ok(())
}
