//! A pair function sees exactly the list's pairs from both sides, with the right vectors, fields, tables and exclusions.

use nearkin_pairlist::{Device, Domain, Real, Result, Schedule};
use nearkin_testkit::{self as testkit, devices};
use proptest::prelude::*;

use crate::common::{Case, devices_for, random, real_devices};

fn check_both<T: Real>(case: &Case<T>, device: &Device) -> Result<()> {
    let mut list = case.list(device, Schedule::automatic())?;
    case.check_echo(&mut list)?;
    case.check_mirrored(&mut list)
}

proptest! {
    #![proptest_config(testkit::proptest_config(24))]

    #[test]
    fn float32_sums_match_the_oracle_with_and_without_parity(seed: u64) {
        let case = random::case::<f32>(seed);
        devices_for(seed).iter().try_for_each(|device| check_both(&case, device))?;
    }

    #[test]
    fn float64_sums_match_the_oracle_with_parity(seed: u64) {
        let case = random::case::<f64>(!seed);
        devices_for(seed).iter().try_for_each(|device| case.check_mirrored(&mut case.list(device, Schedule::automatic())?))?;
    }

    #[test]
    fn float64_sums_match_the_oracle_without_parity(seed: u64) {
        let case = random::case::<f64>(seed);
        real_devices().iter().try_for_each(|device| case.check_echo(&mut case.list(device, Schedule::automatic())?))?;
    }
}

#[test]
fn the_pair_formula_decides_what_is_summed_at_the_cutoff() -> Result<()> {
    for (spacing, cutoff) in [(1.0, 2_f64.sqrt()), (1.0, 2_f64.sqrt().next_up()), (0.1, 0.2)] {
        let mut case = Case::<f32>::new(testkit::lattice(6, spacing), Domain::periodic([6.0 * spacing; 3])?, cutoff);
        case.exclusions = (0..200).flat_map(|i| [[i, i + 2], [i, i + 7]]).collect();
        devices().iter().try_for_each(|device| check_both(&case, device))?;
    }
    Ok(())
}

#[test]
fn sums_follow_the_atoms_through_updates_and_builds() -> Result<()> {
    let mut start = Case::<f32>::new(testkit::uniform(150, 1), Domain::periodic([1.0; 3])?, 0.25);
    start.exclusions = (0..149).map(|i| [i, i + 1]).collect();
    for device in devices() {
        let mut list = start.list(&device, Schedule::automatic())?;
        for (most, builds) in [(0.001, 1), (0.016, 1), (0.5, 2)] {
            let case = start.shaken(most, 1);
            list.update(&case.positions)?;
            case.check_mirrored(&mut list)?;
            case.check_echo(&mut list)?;
            assert_eq!(list.stats()?.builds, builds, "on {device}");
        }
    }
    Ok(())
}

#[test]
fn no_atoms_give_no_sums_and_one_gives_zeros() -> Result<()> {
    for count in [0, 1] {
        let case = Case::new(vec![[0.5_f32; 3]; count], Domain::open(), 1.0);
        devices().iter().try_for_each(|device| check_both(&case, device))?;
    }
    Ok(())
}
