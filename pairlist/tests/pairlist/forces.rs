//! The built-in forces, energies and virial against the oracle, and the oracle against what they must be.

use std::array::from_fn;

use nearkin_pairlist::oracle;
use nearkin_pairlist::{Coulomb, Device, Domain, ForceField, LennardJones, Mixing, Real, Result, Schedule};
use nearkin_testkit::{self as testkit, devices};
use proptest::prelude::*;

use crate::common::liquid::{self, Dispersion, Law, Parameters, Variant, assert_close, block, computed, variants};
use crate::common::{Case, devices_for, real_devices};

fn check_random<T: Real>(seed: u64, devices: &[Device], variants: &[Variant]) -> Result<()> {
    let case = liquid::case::<T>(seed);
    case.check_forces(devices, &Parameters::new(case.positions.len(), !seed), variants)
}

fn all_variants() -> Vec<Variant> {
    let [arithmetic, geometric] = [Mixing::LorentzBerthelot, Mixing::Geometric].map(Dispersion::Mixed);
    let dispersions = [Dispersion::None, arithmetic, geometric, Dispersion::ByType];
    let laws = [Law::None, Law::ReactionField, Law::Ewald];
    (0..24).map(|k| Variant { dispersion: dispersions[k % 4], law: laws[k / 4 % 3], with_energies: k < 12 }).collect()
}

proptest! {
    #![proptest_config(testkit::proptest_config(24))]

    #[test]
    fn float32_forces_and_energies_match_the_oracle(seed: u64) {
        check_random::<f32>(seed, &devices_for(seed), &variants::<f32>())?;
    }

    #[test]
    fn float64_forces_and_energies_match_the_oracle(seed: u64) {
        check_random::<f64>(!seed, &devices_for(seed), &variants::<f64>())?;
    }
}

#[test]
fn every_combination_of_terms_matches_the_oracle_on_the_cpu() -> Result<()> {
    for seed in 0..3 {
        check_random::<f32>(seed, &[Device::cpu()], &all_variants())?;
        check_random::<f64>(!seed, &[Device::cpu()], &all_variants())?;
    }
    Ok(())
}

#[test]
fn the_oldest_architecture_gives_the_oracles_forces() -> Result<()> {
    let device = testkit::Emulator::new().with_architecture(75).device();
    let mut case = Case { exclusions: (0..149).map(|i| [i, i + 1]).collect(), ..block::<f32>([6, 5, 5], 0.6, 10) };
    case.clear_cutoff();
    case.check_forces(&[device], &with_all_terms(150, 10), &variants::<f32>()[..1])
}

#[test]
fn charges_alone_match_the_oracle() -> Result<()> {
    let variant = |law| [Variant { dispersion: Dispersion::None, law, with_energies: true }];
    (0..4).try_for_each(|seed| check_random::<f32>(seed, &devices(), &variant(Law::ReactionField)))?;
    (0..4).try_for_each(|seed| check_random::<f64>(seed, &real_devices(), &variant(Law::Ewald)))
}

fn with_all_terms(count: usize, seed: u64) -> Parameters {
    Parameters {
        beta: 3.1,
        permittivity: 4.0,
        is_shifted: true,
        has_excluded_terms: true,
        ..Parameters::new(count, seed)
    }
}

#[test]
fn the_oracle_gives_two_atoms_the_textbook_values() {
    let case = Case::new(vec![[0.0_f64; 3], [0.0, 0.0, 1.0]], Domain::open(), 2.0);
    let lennard_jones = LennardJones::mixed(Mixing::LorentzBerthelot, &[0.5, 1.5], &[1.0, 4.0]).shifted();
    let coulomb = Coulomb::reaction_field(&[1.0, -2.0], 8.0, f64::INFINITY);
    let field = ForceField::new().lennard_jones(lennard_jones).coulomb(coulomb);
    // Sigma is 1 and epsilon 2, k is 1/16 and c is 3/4.
    let (forces, energies) = oracle::forces(&case.system(), &field);
    assert_eq!(forces, [[0.0, 0.0, -48.0 + 14.0], [0.0, 0.0, 48.0 - 14.0]]);
    assert_eq!([energies.lennard_jones, energies.coulomb_pairs, energies.coulomb_self], [63.0 / 512.0, -5.0, -15.0]);
    assert_eq!(energies.virial, [[0.0; 3], [0.0; 3], [0.0, 0.0, 34.0]]);

    let (forces, energies) = oracle::forces(&Case { exclusions: vec![[1, 0]], ..case }.system(), &field);
    assert_eq!(
        (forces[0][2], energies.lennard_jones, energies.coulomb_pairs, energies.coulomb_excluded),
        (-2.0, 0.0, 0.0, 11.0)
    );
}

#[test]
fn the_oracles_forces_are_the_slopes_of_its_energy() {
    let case = Case { exclusions: (1..12).map(|j| [0, j]).collect(), ..block::<f64>([3, 3, 3], 0.7, 1) };
    let parameters = with_all_terms(27, 1);
    for variant in all_variants().into_iter().filter(|variant| variant.with_energies) {
        let field = parameters.field(variant);
        let (whole, alone) = (oracle::forces(&case.system(), &field).0[0], oracle::force_on(&case.system(), &field, 0));
        for axis in 0..3 {
            let [behind, ahead] = [-1e-7, 1e-7].map(|step| {
                let mut moved = case.clone();
                moved.positions[0][axis] += step;
                oracle::forces(&moved.system(), &field).1.total()
            });
            let force = (behind - ahead) / 2e-7;
            assert!((whole[axis] - force).abs() < 1e-4, "{whole:?} and {force} along {axis} for {variant:?}");
            assert!((whole[axis] - alone[axis]).abs() < 1e-10, "{whole:?} and {alone:?} for {variant:?}");
        }
    }
}

#[test]
fn a_small_cell_gives_the_forces_of_its_supercell() -> Result<()> {
    let small = Case { exclusions: vec![[0, 1], [2, 5], [7, 1]], ..block::<f64>([2, 2, 2], 0.85, 2) };
    let number = |atom: u32, [a, b, c]: [i32; 3]| {
        atom + 8 * (a.rem_euclid(3) + 3 * b.rem_euclid(3) + 9 * c.rem_euclid(3)) as u32
    };
    let copies = || (0..27).map(|k| [k % 3, k / 3 % 3, k / 9]);
    let positions =
        copies().flat_map(|copy| small.positions.iter().map(move |&x| small.domain.vector([0.0; 3], x, copy)));
    let domain = Domain::new(small.domain.cell().map(|vector| vector.map(|x| 3.0 * x)), [true; 3])?;
    let mut large = Case::new(positions.collect(), domain, small.cutoff);
    for ([i, j], shift) in small.expected().excluded {
        large.exclusions.extend(copies().map(|copy| [number(i, copy), number(j, from_fn(|k| copy[k] + shift[k]))]));
    }
    assert_eq!(large.exclusions.len(), 3 * 27);

    let (few, variant) = (with_all_terms(8, 2), variants::<f64>()[0]);
    let [sigmas, epsilons, charges] = [&few.sigmas, &few.epsilons, &few.charges].map(|column| column.repeat(27));
    let many = Parameters { sigmas, epsilons, charges, ..few.clone() };
    for device in devices() {
        let run = |case: &Case<f64>, parameters: &Parameters| {
            let mut list = case.list(&device, Schedule::automatic())?;
            list.set_force_field(&parameters.field(variant))?;
            computed(&mut list, variant)
        };
        let (forces, Some(mut energies)) = run(&small, &few)? else { panic!("the variant has energies") };
        let parts = [
            &mut energies.lennard_jones,
            &mut energies.coulomb_pairs,
            &mut energies.coulomb_excluded,
            &mut energies.coulomb_self,
        ];
        parts.into_iter().chain(energies.virial.as_flattened_mut()).for_each(|part| *part *= 27.0);
        assert_close::<f64>(&run(&large, &many)?, &(forces.repeat(27), energies), &format!("on {device}"));
    }
    Ok(())
}

#[test]
fn excluded_pairs_may_coincide_or_nearly_so() -> Result<()> {
    fn check<T: Real>() -> Result<()> {
        let mut case = block::<T>([4, 4, 4], 0.55, 3);
        for (k, apart) in [0.0, 0.0, 1e-15, 1e-7, 1e-4, 0.01, 0.032, 0.033, 0.05].into_iter().enumerate() {
            let [x, y, z] = case.positions[k];
            case.positions.push([x + T::from_f64(apart), y, z]);
            case.exclusions.push([k as u32, 64 + k as u32]);
        }
        case.clear_cutoff();
        [true, false].into_iter().try_for_each(|has_excluded_terms| {
            let parameters = Parameters { has_excluded_terms, ..with_all_terms(case.positions.len(), 3) };
            case.check_forces(&devices(), &parameters, &variants::<T>())
        })
    }
    check::<f32>().and_then(|()| check::<f64>())
}

#[test]
fn float64_forces_leave_out_exactly_the_pairs_at_the_cutoff() -> Result<()> {
    for (spacing, cutoff) in [(0.25, 0.5), (0.25, 0.5_f64.next_up()), (0.3, 0.6)] {
        let mut case = Case::<f64>::new(testkit::lattice(5, spacing), Domain::periodic([5.0 * spacing; 3])?, cutoff);
        case.exclusions = (0..100).map(|i| [i, i + 2]).collect();
        case.check_forces(&devices(), &with_all_terms(125, 4), &variants::<f64>())?;
    }
    Ok(())
}

#[test]
fn far_outliers_feel_and_exert_no_force() -> Result<()> {
    fn check<T: Real>(far: T) -> Result<()> {
        let mut case = Case { domain: Domain::open(), ..block::<T>([3, 3, 3], 0.6, 5) };
        case.clear_cutoff();
        case.positions.extend([[far; 3], [-far, T::zero(), far], [-far; 3]]);
        case.check_forces(&devices(), &with_all_terms(30, 5), &variants::<T>())
    }
    // Any farther, and the vector between two of them overflows.
    [1e7, 1e30, f32::MAX / 2.0].into_iter().try_for_each(check)?;
    [1e200, f64::MAX / 2.0].into_iter().try_for_each(check)
}

#[test]
fn few_atoms_and_a_cutoff_of_zero_give_zero_forces() -> Result<()> {
    for (count, cutoff) in [(0, 0.5), (1, 0.5), (70, 0.0)] {
        let case = Case::new(vec![[0.0_f32; 3]; count], Domain::open(), cutoff);
        let parameters = Parameters { has_excluded_terms: count < 2, ..with_all_terms(count, 6) };
        case.check_forces(&devices(), &parameters, &variants::<f32>())?;
    }
    Ok(())
}

#[test]
fn forces_follow_the_atoms_through_updates_and_builds() -> Result<()> {
    let start = Case { exclusions: (0..149).map(|i| [i, i + 1]).collect(), ..block::<f64>([6, 5, 5], 0.5, 7) };
    let (parameters, variant) = (with_all_terms(150, 7), variants::<f64>()[0]);
    let elsewhere = Case { positions: block([6, 5, 5], 0.5, 8).positions, ..start.clone() };
    let field = parameters.field(variant);
    for device in devices() {
        let mut list = start.list(&device, Schedule::automatic())?;
        list.set_force_field(&field)?;
        for (case, history) in
            [(&start.shaken(0.001, 7), [1, 0]), (&start.shaken(0.03, 7), [1, 1]), (&elsewhere, [2, 1])]
        {
            list.update(&case.positions)?;
            assert_close::<f64>(
                &computed(&mut list, variant)?,
                &oracle::forces(&case.system(), &field),
                &format!("on {device}"),
            );
            assert_eq!(list.stats().map(|stats| [stats.builds, stats.prunes])?, history, "on {device}");
        }
    }
    Ok(())
}

#[test]
fn a_sample_of_a_large_system_has_the_oracles_forces() -> Result<()> {
    let variant = variants::<f64>()[1];
    for device in devices() {
        let side = if testkit::is_emulated(&device) { 12 } else { 36 };
        let mut case = block::<f64>([side; 3], 0.75, 9);
        let count = case.positions.len();
        let sample: Vec<_> = (0..24).map(|k| k * count / 24).collect();
        let near_sample = sample.iter().flat_map(|&atom| oracle::row(&case.system(), atom));
        case.exclusions = near_sample.step_by(9).map(|pair| pair.atoms).collect();
        let (parameters, mut list) = (with_all_terms(count, 9), case.list(&device, Schedule::automatic())?);
        let field = parameters.field(variant);
        list.set_force_field(&field)?;
        let forces = computed(&mut list, variant)?.0;
        let found = sample.iter().map(|&atom| forces[atom]).collect();
        let wanted = sample.iter().map(|&atom| oracle::force_on(&case.system(), &field, atom)).collect();
        assert_close::<f64>(&(found, None), &(wanted, Default::default()), &format!("on {device}"));
    }
    Ok(())
}

#[test]
fn ewalds_correction_in_float32_is_the_same_with_and_without_energies() -> Result<()> {
    let (field, device) = (ForceField::new().coulomb(Coulomb::ewald(&[1.0, -2.0], 8.0, 3.0)), Device::cpu());
    let at = |x: f32| vec![[0.0; 3], [x, 0.0, 0.0]];
    let case = Case { exclusions: vec![[0, 1]], ..Case::new(at(1.0), Domain::periodic([10.0; 3])?, 1.0) };
    let mut list = case.list(&device, Schedule::automatic())?;
    list.set_force_field(&field)?;
    for x in [1e-4, 0.03, 0.1, 0.5, 1.0, 1.49, 1.5, 4.0] {
        list.update(&at(x))?;
        let variant = |with_energies| Variant { dispersion: Dispersion::None, law: Law::Ewald, with_energies };
        let (fitted, exact) = (computed(&mut list, variant(false))?.0, computed(&mut list, variant(true))?.0);
        assert!((fitted[0][0] / exact[0][0] - 1.0).abs() < 1e-6, "{fitted:?} and {exact:?} at {x}");
    }
    Ok(())
}

#[test]
fn an_excluded_pair_has_ewalds_correction_at_any_distance() -> Result<()> {
    // erf(40) is 1, so the correction is that of two bare charges, turned around.
    let field = ForceField::new().coulomb(Coulomb::ewald(&[1.0, -2.0], 8.0, 10.0));
    let variant = Variant { dispersion: Dispersion::None, law: Law::Ewald, with_energies: true };
    let at = |x: f64| vec![[0.0; 3], [x, 0.0, 0.0]];
    let case = Case { exclusions: vec![[0, 1]], ..Case::new(at(4.0), Domain::periodic([10.0; 3])?, 1.0) };
    for device in devices() {
        let mut list = case.list(&device, Schedule::manual())?;
        list.set_force_field(&field)?;
        for (x, force) in [(4.0, -1.0), (6.0, 1.0)] {
            list.update(&at(x))?;
            let (forces, Some(energies)) = computed(&mut list, variant)? else { panic!("the variant has energies") };
            assert!((forces[0][0] - force).abs() + (energies.coulomb_excluded - 4.0).abs() < 1e-12, "on {device}");
            assert!((energies.virial[0][0] - 4.0).abs() < 1e-12, "on {device}");
        }
    }
    Ok(())
}
