//! The result of a search.

use nearkin_kernels::host::reserve;
use nearkin_kernels::{Buffer, Device, Real, Result};

use crate::answers::lists::arrays::optional_arrays;
use crate::answers::lists::storage::ListStorage;
use crate::stats::Stats;

const ROWS_BETWEEN_CHECKS: usize = 256;

/// What a query of fixed capacity leaves, for a type that has a `storage`.
macro_rules! fixed_capacity {
    () => {
        /// After a query of [fixed capacity](crate::Query::fixed_n_pairs), one value: the capacity that it needs, or -1 if
        /// its input was bad. Far beyond the capacity it may be a lower bound. After any other query it is empty.
        pub fn needed(&self) -> &Buffer<i64> {
            &self.storage.needed
        }

        /// Fails if a query of fixed capacity has poisoned the result, and says why. After one, it waits on a GPU.
        pub fn check(&self) -> Result<()> {
            self.storage.totals().map(drop)
        }
    };
}

pub(crate) use fixed_capacity;

/// One row of neighbors for each target, on a [`Device`]. Reuse it: it keeps its memory between queries.
///
/// Row k is the `counts[k]` entries of `indices` from `starts[k]`, and likewise of the shifts, vectors and distances.
/// Rows are not in order or adjacent, which lets a GPU write them in one pass; the entries between them mean nothing.
/// For other layouts, see [`to_csr`](Self::to_csr), [`to_edges`](Self::to_edges) and [`to_padded`](Self::to_padded).
#[derive(Debug)]
pub struct NeighborList<T, const D: usize> {
    pub(crate) storage: ListStorage<T, D>,
}

static_assertions::assert_impl_all!(NeighborList<f32, 3>: Send, Sync);

impl<T: Real, const D: usize> NeighborList<T, D> {
    /// A list with no rows. It allocates nothing yet.
    pub fn new(device: &Device) -> Self {
        Self { storage: ListStorage::new(device) }
    }

    /// The device that holds the list.
    pub fn device(&self) -> &Device {
        self.storage.counts.device()
    }

    /// The number of rows, which is that of the targets.
    pub fn rows(&self) -> usize {
        self.storage.counts.len()
    }

    /// The number of pairs: the sum of the counts. After a query of fixed capacity this waits on a GPU, as the next does.
    pub fn pairs(&self) -> u64 {
        self.storage.totals().map_or(0, |totals| totals.pairs)
    }

    /// The largest count.
    pub fn longest_row(&self) -> usize {
        self.storage.totals().map_or(0, |totals| totals.longest_row as usize)
    }

    /// The number of neighbors of each target.
    pub fn counts(&self) -> &Buffer<u32> {
        &self.storage.counts
    }

    /// Where each row starts. It is empty after a query for counts only.
    pub fn starts(&self) -> &Buffer<u64> {
        &self.storage.starts
    }

    /// The neighbors' indices. It is empty after a query for counts only.
    pub fn indices(&self) -> &Buffer<u32> {
        &self.storage.arrays.indices
    }

    optional_arrays!(storage.arrays);
    fixed_capacity!();

    /// The search's work, if the query asked for it.
    pub fn stats(&self) -> Option<Stats> {
        let (outcome, method) = self.storage.work?;
        let outcome = if self.storage.fixed_on_gpu().is_some() { self.storage.totals().ok()? } else { outcome };
        Some(Stats::new(&outcome, method, self.rows()))
    }

    /// Copies each row's indices to the host. On a GPU this waits.
    ///
    /// # Errors
    ///
    /// After a query for counts only, or as [`NeighborList::check`].
    pub fn to_rows(&self) -> Result<Vec<Vec<u32>>> {
        self.storage.expect_pairs().and_then(|()| self.check())?;
        let (starts, counts, indices) =
            (self.storage.starts.to_vec()?, self.storage.counts.to_vec()?, self.indices().to_vec()?);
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
}
