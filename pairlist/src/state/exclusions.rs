//! The excluded pairs, as a row of partners for each atom.
//!
//! Of a pair's periodic images, the one that is nearest now is excluded. A build has to mask it in the tiles:
//!
//! - Where images are at least twice the cutoff apart, only the nearest can be in range. Then it masks them all.
//! - In a smaller cell it masks the nearest, and an update rebuilds if another has become the nearest and is in range.

use nearkin_kernels::host::{collect, filled, reserve};
use nearkin_kernels::{Buffer, Cause, Device, Result, scratch};
use nearkin_sfc::space::{Lattice, length};

use super::layout::{Partner, PartnerRow};

scratch! {
    #[derive(Debug)]
    pub(crate) struct Exclusions {
        /// Atom a has the entries from `starts[a]` to `starts[a + 1]`. Later atoms than `starts` covers have none.
        pub starts: Buffer<u32>,
        /// Each pair is in the rows of both of its atoms, once.
        pub others: Buffer<u32>,
        /// The same entries, in the slots of the last build.
        pub partners: Buffer<Partner>,
        /// The row of each slot. They are in slot order, on a GPU nearly so.
        pub partner_rows: Buffer<PartnerRow>,
        /// In the latest cell, an image that is closer than this is the nearest.
        pub half_spacing: f64 = f64::INFINITY,
        /// Whether the last build masked every image of each pair.
        pub masks_every_image: bool = true,
        /// The given pair with the highest atom, and its number.
        highest: Option<(usize, [u32; 2])> = None,
    }
}

impl Exclusions {
    /// Repeats, and pairs of an atom with itself, are dropped.
    pub fn of(device: &Device, pairs: &[[u32; 2]], atoms: usize) -> Result<Self> {
        let highest = pairs.iter().copied().enumerate().rev().max_by_key(|(_, [i, j])| *i.max(j));
        let mut exclusions = Self { highest, ..Self::new(device) };
        exclusions.check(atoms)?;
        if pairs.len() > i32::MAX as usize {
            let message = format!("there are {} exclusions, and the limit is 2^31 - 1", pairs.len());
            return Err(Cause::OverLimit.error("exclusions", message));
        }

        let mut both = Vec::new();
        reserve(&mut both, 2 * pairs.len())?;
        both.extend(pairs.iter().filter(|[i, j]| i != j).flat_map(|&[i, j]| [[i, j], [j, i]]));
        both.sort_unstable();
        both.dedup();
        let mut starts = filled(0_u32, both.last().map_or(0, |[atom, _]| *atom as usize + 2))?;
        both.iter().for_each(|[atom, _]| starts[*atom as usize + 1] += 1);
        (1..starts.len()).for_each(|atom| starts[atom] += starts[atom - 1]);
        exclusions.starts.write(&starts)?;
        exclusions.others.write(&collect(both.iter().map(|[_, other]| *other))?)?;
        exclusions.partners.resize_for_overwrite(both.len())?;
        Ok(exclusions)
    }

    /// Takes a new cell. The shortest vector of a lattice is a small combination of its reduced basis.
    pub fn set_cell(&mut self, lattice: &Lattice) {
        /// Covers the rounding of those vectors, also in a very skewed cell.
        const MARGIN: f64 = 1e-5;
        if self.rows() > 0 {
            let images = (63..125).map(|number| [25, 5, 1].map(|step| number / step % 5 - 2));
            let shifts = images.map(|image| lattice.shift_of(image)).filter(|&shift| shift != [0; 3]);
            let shortest = shifts.map(|shift| length(lattice.offset(shift))).fold(f64::INFINITY, f64::min);
            self.half_spacing = 0.5 * shortest * (1.0 - MARGIN);
        }
    }

    /// The atoms that `starts` covers.
    pub fn rows(&self) -> usize {
        self.starts.len().saturating_sub(1)
    }

    /// Fails if one names an atom that is not there.
    pub fn check(&self, atoms: usize) -> Result<()> {
        let Some((k, pair)) = self.highest.filter(|(_, [i, j])| *i.max(j) as usize >= atoms) else { return Ok(()) };
        let message =
            format!("exclusion {k} is {pair:?}, and there are {atoms} atoms; number them from 0 to below that");
        Err(Cause::OutOfRange.error("exclusions", message).at(k as u64))
    }
}
