//! Checks the pairs.
//!
//! The known ones were found in integers, from coordinates with three decimals. A pair that is exactly at the cutoff in
//! decimal may fall on either side in binary, and in float32 so may one that is within 1e-5 of it.

use anyhow::Result;
use nearkin::pairlist::{Device, PairList, Pairs, Real};

use crate::case::Case;
use crate::report::Report;

pub fn check<T: Real>(case: &Case, device: &Device, report: &mut Report) -> Result<()> {
    let (is_float64, excluded) = (size_of::<T>() == 8, case.number("excluded_pairs")? as u64);
    for cutoff in [1.0, 1.05, 1.2] {
        println!("  pairs within {cutoff:?}");
        let known = |key: &str| case.number(&format!("pairs/{cutoff:?}/{key}")).map(|count| count as u64);
        let allowed = if is_float64 {
            known("below")?..=known("below")? + known("exactly_at")?
        } else {
            known("below_r_minus_1e-5")?..=known("below_r_plus_1e-5")?
        };
        let mut list = case.list(device, cutoff, T::from_f64)?;
        let stats = list.stats()?;
        report.count("all", stats.pairs, allowed);
        report.count("excluded", stats.excluded_pairs, excluded..=excluded);
        if is_float64 && cutoff == 1.0 {
            check_export(case, &mut list, known("sum_i_times_n_plus_j")?, report)?;
        }
    }
    Ok(())
}

/// Compares the pairs that are within 1 nm in decimal with their checksum, and with each atom's count.
fn check_export<T: Real>(case: &Case, list: &mut PairList<T>, checksum: u64, report: &mut Report) -> Result<()> {
    let mut pairs = Pairs::new(list.device());
    list.export(&mut pairs)?;
    let (mut sum, mut counts) = (0, vec![0; case.positions.len()]);
    for (pair, shift) in pairs.atoms().to_vec()?.into_iter().zip(pairs.shifts().to_vec()?) {
        let [i, j] = pair.map(|atom| atom as usize);
        let [x, y, z] = case.domain.vector(case.positions[i], case.positions[j], shift);
        // In decimal, a squared distance is a multiple of 1e-6.
        if (x * x + y * y + z * z - 1.0).abs() > 0.5e-6 {
            sum += (i * counts.len() + j) as u64;
            counts[i] += 1;
            counts[j] += 1;
        }
    }
    report.count("checksum", sum, checksum..=checksum);
    let wrong = case.by_atom::<u16, 1>("neighbours")?.into_iter().zip(counts).filter(|([known], count)| known != count);
    report.count("atoms with a wrong count", wrong.count() as u64, 0..=0);
    Ok(())
}
