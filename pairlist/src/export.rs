//! The exact atom pairs within the cutoff.

use nearkin_kernels::{Buffer, Device, Real, Result};

use crate::PairList;
use crate::backend::PairCounts;

/// Atom pairs on a device, from [`PairList::export`].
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

    fn clear(&mut self) {
        self.atoms.truncate(0);
        self.shifts.truncate(0);
        self.excluded = 0;
    }
}

impl<T: Real> PairList<T> {
    /// Overwrites `out` with the list's pairs whose [distance](crate::Domain::distance) is strictly below the cutoff.
    /// Under the automatic schedule, those are all that there are. It waits. After an error `out` is empty.
    pub fn export(&mut self, out: &mut Pairs) -> Result<()> {
        out.clear();
        self.device().expect_same(out.atoms.device(), "the buffer of pairs")?;
        self.find_pairs(Some(out)).map(drop).inspect_err(|_| out.clear())
    }

    pub(crate) fn find_pairs(&mut self, out: Option<&mut Pairs>) -> Result<PairCounts> {
        self.check()?;
        let steps = &mut self.steps;
        if steps.state.atoms.count == 0 {
            Ok(PairCounts::default())
        } else {
            steps.backend.find_pairs(&steps.state, out)
        }
    }
}

/// The pairs `[i, j]` with i < j of `positions` that are strictly closer than `cutoff`, in open space, sorted.
///
/// ```
/// use nearkin_pairlist::{Device, pairs};
///
/// let positions = [[0.0, 0.0, 0.0], [3.0, 0.0, 0.0], [1.0, 0.0, 0.0]];
/// assert_eq!(pairs(&Device::auto(), &positions, 2.5)?, [[0, 2], [1, 2]]);
/// # Ok::<(), nearkin_pairlist::Error>(())
/// ```
pub fn pairs<T: Real>(device: &Device, positions: &[[T; 3]], cutoff: f64) -> Result<Vec<[u32; 2]>> {
    let mut found = Pairs::new(device);
    PairList::builder(device, cutoff).radii(cutoff, cutoff).build(positions)?.export(&mut found)?;
    let mut atoms = found.atoms.to_vec()?;
    atoms.sort_unstable();
    Ok(atoms)
}
