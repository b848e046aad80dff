//! The exact atom pairs within the cutoff.

use nearkin_kernels::{Buffer, Device, Result};

/// The pairs within the cutoff that the list has, each counted once.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct PairCounts {
    /// The live pairs of the inner tiles.
    pub live: u64,
    pub excluded: u64,
}

/// Atom pairs on a device, from [`PairList::export`](crate::PairList::export).
///
/// Each is there once: with i < j, and for i = j with the shift whose first nonzero component is positive. Excluded
/// pairs come last, and the order is otherwise unspecified.
#[derive(Debug)]
pub struct Pairs {
    pub(crate) atoms: Buffer<[u32; 2]>,
    pub(crate) shifts: Buffer<[i32; 3]>,
    excluded: usize,
}

impl Pairs {
    /// No pairs yet. It allocates nothing.
    pub fn new(device: &Device) -> Self {
        Self { atoms: Buffer::new(device), shifts: Buffer::new(device), excluded: 0 }
    }

    /// Each pair's `[i, j]`.
    pub fn atoms(&self) -> &Buffer<[u32; 2]> {
        &self.atoms
    }

    /// Each pair's shift, which [`Domain::vector`](crate::Domain::vector) takes with the positions as you gave them.
    pub fn shifts(&self) -> &Buffer<[i32; 3]> {
        &self.shifts
    }

    /// How many of the pairs, at the end, are excluded.
    pub fn excluded(&self) -> usize {
        self.excluded
    }

    pub(crate) fn resize(&mut self, counts: PairCounts) -> Result<()> {
        let len = usize::try_from(counts.live + counts.excluded).unwrap_or(usize::MAX);
        self.excluded = counts.excluded as usize;
        self.atoms.resize_for_overwrite(len)?;
        self.shifts.resize_for_overwrite(len)
    }

    pub(crate) fn clear(&mut self) {
        self.atoms.truncate(0);
        self.shifts.truncate(0);
        self.excluded = 0;
    }
}
