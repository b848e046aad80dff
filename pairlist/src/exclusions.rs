//! The excluded pairs, as a row of partners for each atom.

use nearkin_kernels::internal::{BufferExt, invalid};
use nearkin_kernels::{Buffer, Device, Result};

use crate::layout::Partner;

#[derive(Debug)]
pub(crate) struct Exclusions {
    /// Atom a has the entries from `starts[a]` to `starts[a + 1]`. Later atoms than `starts` covers have none.
    pub starts: Buffer<u32>,
    /// Each pair is in the rows of both of its atoms, once.
    pub others: Buffer<u32>,
    /// The same entries, as the last build placed them.
    pub partners: Buffer<Partner>,
    /// A GPU keeps the rows of `partners` nearly in slot order. This has the start and the end of each slot's.
    pub partner_rows: Buffer<[u32; 2]>,
    /// The given pair with the highest atom, and its number.
    highest: Option<(usize, [u32; 2])>,
}

impl Exclusions {
    /// Repeats, and pairs of an atom with itself, are dropped.
    pub fn new(device: &Device, pairs: &[[u32; 2]], atoms: usize) -> Result<Self> {
        let highest = pairs.iter().copied().enumerate().rev().max_by_key(|(_, [i, j])| *i.max(j));
        let (starts, others, partners) = (Buffer::new(device), Buffer::new(device), Buffer::new(device));
        let mut exclusions = Self { starts, others, partners, partner_rows: Buffer::new(device), highest };
        exclusions.check(atoms)?;
        if pairs.len() > i32::MAX as usize {
            return Err(invalid(format!("there are {} exclusions, and the limit is 2^31 - 1", pairs.len())));
        }

        let mut both: Vec<_> = pairs.iter().filter(|[i, j]| i != j).flat_map(|&[i, j]| [[i, j], [j, i]]).collect();
        both.sort_unstable();
        both.dedup();
        let mut starts = vec![0_u32; both.last().map_or(0, |[atom, _]| *atom as usize + 2)];
        both.iter().for_each(|[atom, _]| starts[*atom as usize + 1] += 1);
        (1..starts.len()).for_each(|atom| starts[atom] += starts[atom - 1]);
        exclusions.starts.write(&starts)?;
        exclusions.others.write(&both.iter().map(|[_, other]| *other).collect::<Vec<_>>())?;
        exclusions.partners.resize_for_overwrite(both.len())?;
        Ok(exclusions)
    }

    /// The atoms that `starts` covers.
    pub fn rows(&self) -> usize {
        self.starts.len().saturating_sub(1)
    }

    pub fn check(&self, atoms: usize) -> Result<()> {
        match self.highest {
            Some((number, pair @ [i, j])) if i.max(j) as usize >= atoms => Err(invalid(format!(
                "exclusion {number} is {pair:?}, and there are {atoms} atoms; number them from 0 to below that"
            ))),
            _ => Ok(()),
        }
    }
}
