//! The result of a search.

use nearkin_kernels::host::{human_bytes, reserve};
use nearkin_kernels::{Buffer, Device, Error, ErrorKind, Real, Result, invalid};
use nearkin_warp_prims::Scanner;

use crate::columns::{Columns, Present, optional_columns};
use crate::plan::Outcome;
use crate::query::Form;
use crate::run::FIRST_LIMIT;
use crate::{Method, Stats};

const ROWS_BETWEEN_CHECKS: usize = 256;

/// One row of neighbors for each target, on a [`Device`]. Reuse it: it keeps its memory between queries.
///
/// Row k is the `counts[k]` entries of `indices` from `starts[k]`, and likewise of the shifts, vectors and distances.
/// Rows are not in order or adjacent, which lets a GPU write them in one pass; the entries between them mean nothing.
/// For other layouts, see [`to_csr`](Self::to_csr), [`to_edges`](Self::to_edges) and [`to_padded`](Self::to_padded).
#[derive(Debug)]
pub struct NeighborList<T, const D: usize> {
    pub(crate) starts: Buffer<u64>,
    pub(crate) counts: Buffer<u32>,
    pub(crate) columns: Columns<T, D>,
    /// The running sum of the counts, while a GPU needs it.
    pub(crate) offsets: Buffer<u64>,
    pub(crate) scanner: Scanner,
    pairs: u64,
    longest_row: usize,
    form: Form,
    stores_shifts: bool,
    stats: Option<Stats>,
}

static_assertions::assert_impl_all!(NeighborList<f32, 3>: Send, Sync);

impl<T: Real, const D: usize> NeighborList<T, D> {
    /// A list with no rows. It allocates nothing yet.
    pub fn new(device: &Device) -> Self {
        Self {
            starts: Buffer::new(device),
            counts: Buffer::new(device),
            columns: Columns::new(device),
            offsets: Buffer::new(device),
            scanner: Scanner::new(device),
            pairs: 0,
            longest_row: 0,
            form: Form::default(),
            stores_shifts: false,
            stats: None,
        }
    }

    /// The device that holds the list.
    pub fn device(&self) -> &Device {
        self.counts.device()
    }

    /// The number of rows, which is that of the targets.
    pub fn rows(&self) -> usize {
        self.counts.len()
    }

    /// The number of pairs: the sum of the counts.
    pub fn pairs(&self) -> u64 {
        self.pairs
    }

    /// The largest count.
    pub fn longest_row(&self) -> usize {
        self.longest_row
    }

    /// The number of neighbors of each target.
    pub fn counts(&self) -> &Buffer<u32> {
        &self.counts
    }

    /// Where each row starts. It is empty after a query for counts only.
    pub fn starts(&self) -> &Buffer<u64> {
        &self.starts
    }

    /// The neighbors' indices. It is empty after a query for counts only.
    pub fn indices(&self) -> &Buffer<u32> {
        &self.columns.indices
    }

    optional_columns!();

    /// The search's work, if the query asked for it.
    pub fn stats(&self) -> Option<Stats> {
        self.stats
    }

    /// Copies each row's indices to the host. On a GPU this waits.
    ///
    /// # Errors
    ///
    /// After a query for counts only.
    pub fn to_rows(&self) -> Result<Vec<Vec<u32>>> {
        self.expect_pairs()?;
        let (starts, counts, indices) = (self.starts.to_vec()?, self.counts.to_vec()?, self.indices().to_vec()?);
        let mut rows = Vec::new();
        reserve(&mut rows, starts.len())?;
        let task = self.device().task(starts.len());
        for (start, count) in starts.into_iter().zip(counts) {
            if rows.len() % ROWS_BETWEEN_CHECKS == ROWS_BETWEEN_CHECKS - 1 {
                task.advance(ROWS_BETWEEN_CHECKS)?;
            }
            let mut row = Vec::new();
            reserve(&mut row, count as usize)?;
            row.extend_from_slice(&indices[start as usize..][..count as usize]);
            rows.push(row);
        }
        Ok(rows)
    }

    pub(crate) fn has_pairs(&self) -> bool {
        !self.form.counts_only
    }

    pub(crate) fn expect_pairs(&self) -> Result<()> {
        if self.has_pairs() {
            return Ok(());
        }
        Err(invalid("the list holds only counts; run the query without `counts_only` to get its pairs"))
    }

    pub(crate) fn clear(&mut self) {
        self.starts.truncate(0);
        self.counts.truncate(0);
        self.columns.clear();
        (self.pairs, self.longest_row, self.form, self.stores_shifts, self.stats) =
            (0, 0, Form::default(), false, None);
    }

    /// Makes room for `rows` rows, and offers all the room for pairs that the list already has.
    pub(crate) fn begin(&mut self, rows: usize, form: &Form, stores_shifts: bool) -> Result<()> {
        self.clear();
        (self.form, self.stores_shifts) = (*form, stores_shifts);
        self.counts.resize_for_overwrite(rows)?;
        if !self.has_pairs() {
            return Ok(());
        }
        self.columns.present = Present { shifts: form.shifts, vectors: form.vectors, distances: form.distances };
        self.starts.resize_for_overwrite(rows)?;
        self.reserve(0)
    }

    /// The slots that a search may write.
    pub(crate) fn capacity(&self) -> u64 {
        self.columns.indices.len() as u64
    }

    /// Makes the capacity at least `slots`, and loses the rows. If that fails, the capacity is zero.
    pub(crate) fn reserve(&mut self, slots: u64) -> Result<()> {
        let Columns { indices, shifts, .. } = &mut self.columns;
        let slots = usize::try_from(slots).unwrap_or(usize::MAX);
        indices.resize_for_overwrite(slots)?;
        let mut capacity = indices.capacity();
        if self.stores_shifts {
            shifts.resize_for_overwrite(slots).inspect_err(|_| indices.truncate(0))?;
            capacity = capacity.min(shifts.capacity());
            shifts.resize_for_overwrite(capacity)?;
        }
        indices.resize_for_overwrite(capacity)
    }

    pub(crate) fn finish(&mut self, outcome: &Outcome, method: Method) -> Result<()> {
        (self.pairs, self.longest_row) = (outcome.pairs, outcome.longest_row as usize);
        self.stats = self.form.stats.then(|| Stats::new(outcome, method, self.rows()));
        self.columns.indices.truncate(outcome.slots as usize);
        self.columns.shifts.truncate(outcome.slots as usize);
        self.columns.resize_measures(self.columns.indices.len()).map_err(|error| self.explain(error, self.pairs))
    }

    fn bytes_per_pair(&self) -> u64 {
        let Form { shifts, vectors, distances, .. } = self.form;
        let reals = D * usize::from(vectors) + usize::from(distances);
        (4 + 4 * D * usize::from(shifts || self.stores_shifts) + size_of::<T>() * reals) as u64
    }

    /// The most pairs that the device's memory could hold.
    pub(crate) fn most_pairs(&self) -> Result<u64> {
        Ok((self.device().available_memory()? as u64 + self.columns.held_bytes() as u64) / self.bytes_per_pair())
    }

    /// Refuses this many pairs before any array is made for them, unless all of their arrays could fit.
    pub(crate) fn expect_room(&self, pairs: u64, is_lower_bound: bool) -> Result<()> {
        let fits = pairs <= FIRST_LIMIT.max(self.capacity()) || pairs <= self.most_pairs()?;
        if fits { Ok(()) } else { Err(self.too_large(pairs, is_lower_bound)) }
    }

    pub(crate) fn too_large(&self, pairs: u64, is_lower_bound: bool) -> Error {
        let bytes = u128::from(pairs) * u128::from(self.bytes_per_pair());
        let (at_least, size, device) =
            (if is_lower_bound { "at least " } else { "" }, human_bytes(bytes), self.device());
        let message = format!(
            "out of memory: the list has {at_least}{pairs} pairs, which take {bytes} bytes ({size}) and do not fit on \
             {device}; use a smaller radius, fewer targets at a time, or counts only"
        );
        Error::new(ErrorKind::OutOfMemory, message)
    }

    /// Puts a failure to allocate for this many pairs in the list's terms.
    pub(crate) fn explain(&self, error: Error, pairs: u64) -> Error {
        if error.kind() == ErrorKind::OutOfMemory { self.too_large(pairs, false) } else { error }
    }
}
