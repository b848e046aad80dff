//! Settings for property tests.

use proptest::test_runner::{Config, RngSeed};

/// Runs the same `cases` cases every time and writes no files. `PROPTEST_CASES` and `PROPTEST_RNG_SEED` override it.
pub fn proptest_config(cases: u32) -> Config {
    // The default has read both variables.
    let default = Config::default();
    let is_set = |name| std::env::var_os(name).is_some();
    Config {
        cases: if is_set("PROPTEST_CASES") { default.cases } else { cases },
        rng_seed: if is_set("PROPTEST_RNG_SEED") { default.rng_seed } else { RngSeed::Fixed(0) },
        failure_persistence: None,
        ..default
    }
}
