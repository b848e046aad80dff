//! Every device and method against the oracle, with the options drawn in combination.

use nearkin_nbody::Method;
use nearkin_testkit::{self as testkit, Distribution};
use proptest::prelude::*;

use crate::common::{Case, PRECISIONS, Precision, random};

/// The emulator is slow, so it takes half of the seeds.
fn check(precision: Precision, method: Method, seed: u64) {
    for device in testkit::devices().into_iter().filter(|device| seed & 2 == 0 || !testkit::is_emulated(device)) {
        random::case_for(&device, precision, seed).check_on(&[device], &[method]);
    }
}

proptest! {
    // A seed has no simpler neighbor to shrink to.
    #![proptest_config(ProptestConfig { max_shrink_iters: 0, ..testkit::proptest_config(48) })]

    #[test]
    fn float32_direct_sums_match_the_oracle(seed: u64) {
        check(Precision::F32, Method::Direct, seed);
    }

    #[test]
    fn float64_direct_sums_match_the_oracle(seed: u64) {
        check(Precision::F64, Method::Direct, !seed);
    }

    #[test]
    fn the_float32_tree_meets_its_tolerance(seed: u64) {
        check(Precision::F32, Method::Tree, seed);
    }

    #[test]
    fn the_float64_tree_meets_its_tolerance(seed: u64) {
        check(Precision::F64, Method::Tree, !seed);
    }
}

#[test]
fn direct_sums_work_on_either_side_of_whole_tiles() {
    for device in testkit::devices() {
        let tiles = [1, 32, 128, 256, 512, 1024, 1536, 2048];
        let tiles = &tiles[..if testkit::is_emulated(&device) { 5 } else { tiles.len() }];
        for count in tiles.iter().flat_map(|tile| tile - 1..=tile + 1) {
            for precision in PRECISIONS {
                let mut case = Case::of(Distribution::Cube, precision, count);
                case.masses.iter_mut().enumerate().for_each(|(i, mass)| *mass *= (1 + i % 7) as f64);
                let expected = case.expected();
                for is_reproducible in [false, true] {
                    let outcome = Case { is_reproducible, ..case.clone() }.run(&device, Method::Direct).unwrap();
                    expected.assert_matches(&outcome, &case.context(&device, Method::Direct));
                }
            }
        }
    }
}

#[test]
fn the_automatic_method_meets_the_tolerance() {
    for seed in 0..8 {
        check(PRECISIONS[seed % 2], Method::Auto, seed as u64);
    }
}

#[test]
fn the_automatic_method_is_direct_for_few_particles_and_the_tree_for_many() {
    for device in testkit::devices() {
        let method = |count| {
            Case::of(Distribution::Plummer, Precision::F32, count).run(&device, Method::Auto).unwrap().report.method()
        };
        assert_eq!(method(100), Method::Direct, "on {device}");
        if !testkit::is_emulated(&device) {
            assert_eq!(method(if device.is_cpu() { 1 << 16 } else { 1 << 19 }), Method::Tree, "on {device}");
        }
    }
}
