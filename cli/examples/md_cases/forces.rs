//! Checks the forces, the energies and the virial under each convention.

use anyhow::Result;
use nearkin::pairlist::{Buffer, Coulomb, Device, Energies, ForceField, LennardJones, Mixing, PairList, Real};

use crate::bounds::Bounds;
use crate::case::Case;
use crate::report::Report;

/// Its name, and the terms of its virial. GROMACS has those of excluded pairs, and OpenMM does not.
const CONVENTIONS: [(&str, &[&str]); 3] =
    [("gromacs", &["lj", "coulomb_pairs", "coulomb_excluded"]), ("openmm", &["lj", "coulomb_pairs"]), ("lj", &["lj"])];

pub fn check<T: Real>(case: &Case, device: &Device, bounds: &Bounds, report: &mut Report) -> Result<()> {
    let [charges, sigmas, epsilons] =
        [0, 1, 2].map(|column| case.types.iter().map(|&kind| case.table[kind as usize][column]).collect::<Vec<_>>());
    let mix = |a: &[f64; 3], b: &[f64; 3]| [0.5 * (a[1] + b[1]), (a[2] * b[2]).sqrt()];
    let table: Vec<_> = case.table.iter().flat_map(|a| case.table.iter().map(move |b| mix(a, b))).collect();
    let mixed = LennardJones::mixed(Mixing::LorentzBerthelot, &sigmas, &epsilons);
    let by_type = LennardJones::by_type(&case.types, &table);
    let coulomb = Coulomb::reaction_field(&charges, case.folder.number("parameters/coulomb_constant")?, f64::INFINITY);

    let cutoff = case.folder.number("parameters/cutoff")?;
    let mut list = case.list(device, cutoff, T::from_f64)?;
    let mut rounded = (size_of::<T>() == 4).then(|| case.list(device, cutoff, |x| f64::from(x as f32))).transpose()?;
    let mut forces = Buffer::new(device);
    for (convention, terms) in CONVENTIONS {
        let field = match convention {
            "gromacs" => ForceField::new().coulomb(coulomb),
            "openmm" => ForceField::new().coulomb(coulomb.without_excluded_terms()),
            _ => ForceField::new(),
        };
        // The protein's forces are known under one convention only.
        let has_forces = case.is_water() || convention == "gromacs";
        let known = has_forces.then(|| case.by_atom(&format!("forces_{convention}"))).transpose()?;
        let mut of_forces = *bounds;
        if let Some((rounded, known)) = rounded.as_mut().zip(known.as_ref()) {
            let floor = errors_of(rounded, &field.lennard_jones(mixed), known)?;
            println!("  {convention}, in f64 from the rounded positions: RMS {:.1e}, largest {:.1e}", floor.0, floor.1);
            of_forces = bounds.above_rounding(floor);
        }
        for (source, term) in [("mixing rule", mixed), ("type table", by_type)] {
            for (end, term) in [("truncated", term), ("shifted", term.shifted())] {
                println!("  {convention}, by {source}, {end}");
                list.set_force_field(&field.lennard_jones(term))?;
                let energies = list.forces_and_energies(&mut forces)?;
                check_energies(case, &energies, (terms, end), bounds, report)?;
                report.error("virial", virial_error(case, &energies, terms)?, bounds.rms);
                let Some(known) = &known else { continue };
                check_forces("forces", &forces.to_vec()?, known, &of_forces, report);
                if end == "truncated" {
                    list.forces(&mut forces)?;
                    check_forces("forces alone", &forces.to_vec()?, known, &of_forces, report);
                }
            }
        }
    }
    Ok(())
}

/// An energy that the convention lacks must be zero.
fn check_energies(
    case: &Case,
    energies: &Energies,
    (terms, end): (&[&str], &str),
    bounds: &Bounds,
    report: &mut Report,
) -> Result<()> {
    let &Energies { lennard_jones, coulomb_pairs, coulomb_excluded, coulomb_self, .. } = energies;
    let mut compare = |key: &str, found: f64, bound: f64| {
        report.error(key, (found / case.number(&format!("energy/{key}"))? - 1.0).abs(), bound);
        anyhow::Ok(())
    };
    compare(&format!("lj_{end}"), lennard_jones, bounds.lennard_jones)?;
    let (has_pairs, has_excluded) = (terms.contains(&"coulomb_pairs"), terms.contains(&"coulomb_excluded"));
    let mut absent = 0.0;
    for (key, found, is_present) in [
        ("coulomb_pairs", coulomb_pairs, has_pairs),
        ("coulomb_excluded", coulomb_excluded, has_excluded),
        ("coulomb_self", coulomb_self, has_excluded),
    ] {
        if is_present {
            compare(key, found, bounds.coulomb)?;
        } else {
            absent += found.abs();
        }
    }
    if has_excluded {
        compare("coulomb_gromacs", coulomb_pairs + coulomb_excluded + coulomb_self, bounds.coulomb)?;
    } else {
        report.error("other energies", absent, 0.0);
    }
    Ok(())
}

fn virial_error(case: &Case, energies: &Energies, terms: &[&str]) -> Result<f64> {
    let part =
        |term: &str, entry: usize| case.number(&format!("virial_sum_r_outer_f/{term}/{}/{}", entry / 3, entry % 3));
    let known = (0..9).map(|entry| terms.iter().map(|term| part(term, entry)).sum()).collect::<Result<Vec<f64>>>()?;
    Ok(errors(energies.virial.as_flattened(), &known).0)
}

fn check_forces<T: Real>(what: &str, found: &[[T; 3]], known: &[[f64; 3]], bounds: &Bounds, report: &mut Report) {
    let (rms, largest) = errors(found.as_flattened(), known.as_flattened());
    report.error(&format!("{what}, RMS"), rms, bounds.rms);
    report.error(&format!("{what}, largest"), largest, bounds.largest);
}

fn errors_of(list: &mut PairList<f64>, field: &ForceField, known: &[[f64; 3]]) -> Result<(f64, f64)> {
    let mut forces = Buffer::new(list.device());
    list.set_force_field(field)?;
    list.forces(&mut forces)?;
    Ok(errors(forces.to_vec()?.as_flattened(), known.as_flattened()))
}

/// The RMS error and the largest, both over the RMS of the known values.
fn errors<T: Real>(found: &[T], known: &[f64]) -> (f64, f64) {
    assert_eq!(found.len(), known.len());
    let rms = |values: &[f64]| (values.iter().map(|value| value * value).sum::<f64>() / values.len() as f64).sqrt();
    let errors: Vec<f64> = found.iter().zip(known).map(|(&found, known)| (found.into() - known).abs()).collect();
    (rms(&errors) / rms(known), errors.iter().copied().fold(0.0, f64::max) / rms(known))
}
