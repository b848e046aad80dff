//! The memory for interaction lists, and how many groups can share it at once. See `lists.cuh`.
//!
//! The lists' lengths are known only once they are walked, so a pass guesses. If a list does not fit, the pass is
//! repeated with what it learned, which also serves the next call. None of this affects a result.

use bytemuck::{Pod, Zeroable};
use nearkin_kernels::{Buffer, Device, Result};

use super::cells::CellsArg;
use super::tuning::{ENTRIES_PER_TARGET, LEAST_BATCH, entries_per_row, top_count};
use crate::accuracy::Accuracy;

/// A row's start is a `u32`.
const MAX_ENTRIES: usize = u32::MAX as usize;

/// The bytes of a row that is not yet written.
const PENDING: u8 = 0xfe;

/// Which sources can hold one of a group's own particles. Mirrors `walk.cu`.
#[derive(Clone, Copy, Debug)]
pub(super) enum Overlap {
    NoSource,
    SameCell,
    AnyThatTouches,
}

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(super) struct ListsArg {
    pool: u64,
    of_inner: u64,
    of_groups: u64,
    inner_entries: u64,
    batch_entries: u64,
    capacity: u32,
    top_count: u32,
    first_group: u32,
    pub group_count: u32,
}

/// The mean length of the rows, for each inner cell and for each group of the fullest batch.
#[derive(Clone, Copy, Debug)]
struct Demand {
    inner: f64,
    group: f64,
}

pub(super) struct Lists {
    pool: Buffer<u32>,
    of_inner: Buffer<[u32; 4]>,
    of_groups: Buffer<[u32; 4]>,
    /// What the last first pass needed, and the last later one.
    demands: [Option<Demand>; 2],
    targets: usize,
    groups: usize,
}

impl Lists {
    pub fn new(device: &Device) -> Self {
        let (pool, of_inner, of_groups) = (Buffer::new(device), Buffer::new(device), Buffer::new(device));
        Self { pool, of_inner, of_groups, demands: [None; 2], targets: 0, groups: 0 }
    }

    /// Sizes and clears the lists for an attempt at a pass, and gives its number of batches.
    pub fn plan(&mut self, targets: &CellsArg, accuracy: Accuracy, is_first: bool) -> Result<usize> {
        let groups = targets.group_count as usize;
        // What another system needed, or one that failed, says nothing of this one.
        if groups.max(self.groups) > 2 * groups.min(self.groups) {
            self.demands = [None; 2];
        }
        (self.targets, self.groups) = (targets.cloud.count as usize, groups);
        self.resize(targets.inner_count as usize, accuracy, is_first).inspect_err(|_| self.demands = [None; 2])
    }

    fn resize(&mut self, inner: usize, accuracy: Accuracy, is_first: bool) -> Result<usize> {
        let groups = self.groups;
        let scaled = |demand: Demand, by: f64| Demand { inner: by * demand.inner, group: by * demand.group };
        let guess = entries_per_row(accuracy);
        let first = self.demands[0].unwrap_or(Demand { inner: guess, group: guess });
        let demand = scaled(if is_first { first } else { self.demands[1].unwrap_or(scaled(first, 2.0)) }, 1.05);

        let for_inner = (demand.inner * inner as f64) as usize + 1;
        let for_batch = |groups: usize| (demand.group * groups as f64) as usize + 1;
        let wanted = (for_inner + for_batch(groups.min(LEAST_BATCH))).max(ENTRIES_PER_TARGET * self.targets);
        if for_inner + for_batch(1) > MAX_ENTRIES {
            return Err(nearkin_kernels::Error::out_of_memory(
                4 * wanted as u128,
                &"the lists of a tree, which hold 2^32 entries",
            ));
        }
        self.pool.resize_for_overwrite(wanted.max(self.pool.capacity()).min(MAX_ENTRIES))?;
        let batches = for_batch(groups).div_ceil(self.pool.len() - for_inner).min(groups);
        self.of_inner.resize_filled(inner, PENDING)?;
        self.of_groups.resize_for_overwrite(groups)?;
        self.of_groups.truncate(groups.div_ceil(batches));
        Ok(self.batches())
    }

    fn batches(&self) -> usize {
        self.groups.div_ceil(self.of_groups.len())
    }

    fn groups_in(&self, batch: usize) -> usize {
        self.of_groups.len().min(self.groups - batch * self.of_groups.len())
    }

    /// `counters` is the address of one for the inner cells and then one for each batch, all at minus one.
    pub fn arg(&self, batch: usize, counters: u64) -> ListsArg {
        ListsArg {
            pool: self.pool.address(),
            of_inner: self.of_inner.address(),
            of_groups: self.of_groups.address(),
            inner_entries: counters,
            batch_entries: counters + 8 * (1 + batch as u64),
            capacity: self.pool.len() as u32,
            top_count: top_count(self.targets),
            first_group: (batch * self.of_groups.len()) as u32,
            group_count: self.groups_in(batch) as u32,
        }
    }

    /// Learns from the counters of an attempt, and returns whether all of its lists fitted.
    pub fn review(&mut self, counters: &[u64], is_first: bool) -> bool {
        let entries = |counter: u64| counter.wrapping_add(1) as f64;
        let (inner, capacity) = (entries(counters[0]), self.pool.len() as f64);
        let fullest = counters[1..].iter().copied().map(entries).fold(0.0, f64::max);
        let mut demand =
            Demand { inner: inner / self.of_inner.len().max(1) as f64, group: fullest / self.of_groups.len() as f64 };
        // Below an inner row that did not fit, nothing was counted.
        if inner > capacity {
            demand = Demand { inner: 2.0 * demand.inner, group: demand.group.max(2.0 * demand.inner) };
        }
        self.demands[usize::from(!is_first)] = Some(demand);
        inner + fullest <= capacity
    }
}
