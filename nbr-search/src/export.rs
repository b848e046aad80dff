//! A list in the layouts that other code expects. Each export stays on the device and keeps its memory.

use nearkin_kernels::{Buffer, Device, Real, Result, invalid};
use nearkin_warp_prims::Scanner;

use crate::columns::{Columns, optional_columns};
use crate::{NeighborList, cpu, gpu};

/// Rows end to end, as in a compressed sparse row matrix: row k is the entries from `offsets[k]` to `offsets[k + 1]`.
#[derive(Debug)]
pub struct Csr<T, const D: usize> {
    offsets: Buffer<u64>,
    columns: Columns<T, D>,
    scanner: Scanner,
}

impl<T: Real, const D: usize> Csr<T, D> {
    /// Empty arrays, for [`NeighborList::to_csr`] to fill.
    pub fn new(device: &Device) -> Self {
        Self { offsets: Buffer::new(device), columns: Columns::new(device), scanner: Scanner::new(device) }
    }

    /// Where each row starts, and then the number of pairs.
    pub fn offsets(&self) -> &Buffer<u64> {
        &self.offsets
    }

    /// The neighbors' indices.
    pub fn indices(&self) -> &Buffer<u32> {
        &self.columns.indices
    }

    optional_columns!();

    fn fill(&mut self, list: &NeighborList<T, D>, edges: Option<[&mut Buffer<i64>; 2]>) -> Result<()> {
        list.expect_pairs()?;
        list.device().expect_same(self.offsets.device(), "the export")?;
        let pairs = list.pairs() as usize;
        self.columns.resize(list.columns.present, edges.is_none(), pairs)?;
        let mut edges = edges;
        edges.iter_mut().flatten().try_for_each(|ends| ends.resize_for_overwrite(pairs))?;
        self.scanner.offsets(list.counts(), &mut self.offsets)?;
        match list.device().is_cpu() {
            true => cpu::export::dense(list, self.offsets.as_slice()?, &mut self.columns, edges),
            // SAFETY: the offsets are the list's, and each output was sized for its pairs.
            false => unsafe { gpu::list::export_dense(list, &self.offsets, &mut self.columns, edges) },
        }
    }

    fn clear(&mut self) {
        self.offsets.truncate(0);
        self.columns.clear();
    }
}

/// One entry for each pair, in ascending order of `i`, as graph networks and ASE take them.
#[derive(Debug)]
pub struct Edges<T, const D: usize> {
    i: Buffer<i64>,
    j: Buffer<i64>,
    rest: Csr<T, D>,
}

impl<T: Real, const D: usize> Edges<T, D> {
    /// Empty arrays, for [`NeighborList::to_edges`] to fill.
    pub fn new(device: &Device) -> Self {
        Self { i: Buffer::new(device), j: Buffer::new(device), rest: Csr::new(device) }
    }

    /// The row of each pair: the number of its target. That is the particle's index when all particles are targets.
    pub fn i(&self) -> &Buffer<i64> {
        &self.i
    }

    /// The neighbor of each pair.
    pub fn j(&self) -> &Buffer<i64> {
        &self.j
    }

    optional_columns!(rest);
}

/// The shape of [`Padded`] rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Padding {
    pub(crate) width: usize,
    /// The rows whose k-th entries are adjacent.
    pub(crate) interleaved: usize,
    may_cut: bool,
}

impl Padding {
    /// The index in a slot that holds no pair. As an `i32` it is -1. Its distance is infinite, and the rest zero.
    pub const INDEX: u32 = u32::MAX;

    /// Entry k of row r is at `r * width + k`.
    pub fn row_major(width: usize) -> Self {
        Self { width, interleaved: 1, may_cut: false }
    }

    /// Entry k of row r is at `(r / 32 * width + k) * 32 + r % 32`, so a warp with a row in each lane reads adjacent
    /// entries. The last 32 rows are filled up with empty ones.
    pub fn interleaved(width: usize) -> Self {
        Self { width, interleaved: 32, may_cut: false }
    }

    /// Keeps the first `width` entries of a longer row, rather than failing. Those are not the nearest.
    pub fn cut(self) -> Self {
        Self { may_cut: true, ..self }
    }
}

/// Rows of one width, with the true length of each.
#[derive(Debug)]
pub struct Padded<T, const D: usize> {
    counts: Buffer<u32>,
    columns: Columns<T, D>,
}

impl<T: Real, const D: usize> Padded<T, D> {
    /// Empty arrays, for [`NeighborList::to_padded`] to fill.
    pub fn new(device: &Device) -> Self {
        Self { counts: Buffer::new(device), columns: Columns::new(device) }
    }

    /// The number of neighbors of each target, which is over the width for a row that was cut.
    pub fn counts(&self) -> &Buffer<u32> {
        &self.counts
    }

    /// The neighbors' indices, and [`Padding::INDEX`] after the last of each row.
    pub fn indices(&self) -> &Buffer<u32> {
        &self.columns.indices
    }

    optional_columns!();

    fn fill(&mut self, list: &NeighborList<T, D>, padding: Padding) -> Result<()> {
        list.expect_pairs()?;
        list.device().expect_same(self.counts.device(), "the export")?;
        let (longest, width) = (list.longest_row(), padding.width);
        if longest > width && !padding.may_cut {
            return Err(invalid(format!(
                "the longest row has {longest} neighbors, and the width is {width}; use a width of {longest}, or ask \
                 to cut"
            )));
        }
        let slots = list.rows().next_multiple_of(padding.interleaved) as u128 * width as u128;
        let slots =
            usize::try_from(slots).map_err(|_| nearkin_kernels::Error::out_of_memory(4 * slots, list.device()))?;
        self.columns.resize(list.columns.present, true, slots)?;
        self.counts.copy_from(list.counts())?;
        match list.device().is_cpu() {
            true => cpu::export::padded(list, padding, &mut self.columns, None),
            // SAFETY: each output was sized for this padding.
            false => unsafe { gpu::list::export_padded(list, (padding, slots), &mut self.columns, None) },
        }
    }
}

/// Each export keeps the order within rows and brings along the shifts, vectors and distances that the list has.
/// None waits. Each fails after a query for counts only, or if `out` is on another device; then `out` is empty.
impl<T: Real, const D: usize> NeighborList<T, D> {
    /// Copies the rows, end to end.
    pub fn to_csr(&self, out: &mut Csr<T, D>) -> Result<()> {
        out.fill(self, None).inspect_err(|_| out.clear())
    }

    /// Copies the pairs as edges.
    pub fn to_edges(&self, out: &mut Edges<T, D>) -> Result<()> {
        out.rest.fill(self, Some([&mut out.i, &mut out.j])).inspect_err(|_| {
            out.i.truncate(0);
            out.j.truncate(0);
            out.rest.clear();
        })
    }

    /// Copies the rows to one width. A row that does not fit is an error that gives the width needed, unless the
    /// padding may [cut](Padding::cut).
    pub fn to_padded(&self, padding: Padding, out: &mut Padded<T, D>) -> Result<()> {
        out.fill(self, padding).inspect_err(|_| {
            out.counts.truncate(0);
            out.columns.clear();
        })
    }
}
