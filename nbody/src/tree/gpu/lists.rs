//! The memory for interaction lists, and how many groups can share it at once.
//! One pool holds the rows of all inner target nodes, and after them those of one batch of groups at a time. The walk
//! writes them, and the far and near fields read them.
//!
//! The lists' lengths are known only once they are walked, so a pass guesses. If a list does not fit, the pass is
//! repeated with what it learned, which also serves the next call. None of this affects a result.

use nearkin_kernels::data::FaultSlot;
use nearkin_kernels::source::{Ptr, shared};
use nearkin_kernels::{Buffer, Device, Error, Result};

use super::nodes::NodeArgs;
use super::tuning::{ENTRIES_PER_TARGET, LEAST_BATCH, entries_per_row, top_count};
use crate::settings::Accuracy;

/// A row's start is a `u32`.
const MAX_ENTRIES: usize = u32::MAX as usize;

shared! {
    pub(super) header LISTS_HEADER = "nearkin/nbody/tree/gpu/lists.rs", [];

    /// The bits of an entry that are its node. The top two say what to do with it in a group's near list: with neither,
    /// it is a leaf whose particles act one by one.
    const NODE_BITS: u32 = (1 << 30) - 1;
    const AS_QUADRUPOLE: u32 = 1 << 31;
    const MAY_HOLD_TARGET: u32 = 1 << 30;
    /// Before the walk, every byte of a row is that of `PENDING`. A node that takes no part in it gets `NO_ROW` above.
    const PENDING: u32 = 0xfefe_fefe;
    const NO_ROW: u32 = PENDING - 1;

    /// Which sources can hold one of a group's own particles.
    pub(super) enum Overlap {
        NoSource,
        SameNode,
        AnyThatTouches,
    }

    #[repr(align(16))]
    struct ListRow {
        start: u32,
        /// The sources that enter the target's series come first.
        far: u32,
        /// Then a group's near list, or the sources that an inner node leaves to its children.
        rest: u32,
        /// The parent's inner index, or `NONE` if the walk started from the root.
        above: u32,
    }

    /// It starts with every bit set, so its counters count from minus one.
    pub(super) struct PassStatus {
        pub fault: FaultSlot,
        /// The blocks of `walk_inner` that have started.
        tickets: u32,
        unused: u32,
        /// The entries that the inner nodes asked for, whether or not they fit.
        inner_entries: u64,
    }

    pub(super) struct ListArgs {
        pool: Ptr<u32>,
        of_inner: Ptr<ListRow>,
        /// From the batch's first group on.
        of_groups: Ptr<ListRow>,
        status: Ptr<PassStatus>,
        /// As `inner_entries` there, for this batch.
        batch_entries: Ptr<u64>,
        capacity: u32,
        /// A target node with more particles has no row, and its children start from the root.
        top_count: u32,
        first_group: u32,
        pub group_count: u32,
    }
}

/// The mean length of the rows, for each inner node and for each group of the fullest batch.
#[derive(Clone, Copy, Debug)]
struct RowLengths {
    inner: f64,
    group: f64,
}

pub(super) struct InteractionLists {
    pool: Buffer<u32>,
    of_inner: Buffer<ListRow>,
    of_groups: Buffer<ListRow>,
    /// What the last first pass needed, and the last later one.
    lengths: [Option<RowLengths>; 2],
    targets: usize,
    groups: usize,
}

impl InteractionLists {
    pub fn new(device: &Device) -> Self {
        let (pool, of_inner, of_groups) = (Buffer::new(device), Buffer::new(device), Buffer::new(device));
        Self { pool, of_inner, of_groups, lengths: [None; 2], targets: 0, groups: 0 }
    }

    /// Sizes and clears the lists for an attempt at a pass, and gives its number of batches.
    pub fn plan<T>(&mut self, targets: &NodeArgs<T>, accuracy: Accuracy, is_first: bool) -> Result<usize> {
        let groups = targets.group_count as usize;
        // What another system needed, or one that failed, says nothing of this one.
        if groups.max(self.groups) > 2 * groups.min(self.groups) {
            self.lengths = [None; 2];
        }
        (self.targets, self.groups) = (targets.particles.count as usize, groups);
        self.resize(targets.inner_count as usize, accuracy, is_first).inspect_err(|_| self.lengths = [None; 2])
    }

    fn resize(&mut self, inner: usize, accuracy: Accuracy, is_first: bool) -> Result<usize> {
        let groups = self.groups;
        let scaled = |mean: RowLengths, by: f64| RowLengths { inner: by * mean.inner, group: by * mean.group };
        let guess = entries_per_row(accuracy);
        let first = self.lengths[0].unwrap_or(RowLengths { inner: guess, group: guess });
        let mean = scaled(if is_first { first } else { self.lengths[1].unwrap_or(scaled(first, 2.0)) }, 1.05);

        let for_inner = (mean.inner * inner as f64) as usize + 1;
        let for_batch = |groups: usize| (mean.group * groups as f64) as usize + 1;
        let wanted = (for_inner + for_batch(groups.min(LEAST_BATCH))).max(ENTRIES_PER_TARGET * self.targets);
        if for_inner + for_batch(1) > MAX_ENTRIES {
            return Err(Error::out_of_memory(4 * wanted as u128, &"the lists of a tree, which hold 2^32 entries"));
        }
        self.pool.resize_for_overwrite(wanted.max(self.pool.capacity()).min(MAX_ENTRIES))?;
        let batches = for_batch(groups).div_ceil(self.pool.len() - for_inner).min(groups);
        self.of_inner.resize_filled(inner, PENDING as u8)?;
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

    /// `batch_entries` has a counter for each batch.
    pub fn args(&self, batch: usize, status: Ptr<PassStatus>, batch_entries: Ptr<u64>) -> ListArgs {
        ListArgs {
            pool: self.pool.ptr(),
            of_inner: self.of_inner.ptr(),
            of_groups: self.of_groups.ptr(),
            status,
            batch_entries: batch_entries.offset(batch),
            capacity: self.pool.len() as u32,
            top_count: top_count(self.targets),
            first_group: (batch * self.of_groups.len()) as u32,
            group_count: self.groups_in(batch) as u32,
        }
    }

    /// Learns from the counters of an attempt, and returns whether all of its lists fitted.
    pub fn review(&mut self, status: &PassStatus, batch_entries: &[u64], is_first: bool) -> bool {
        let entries = |counter: u64| counter.wrapping_add(1) as f64;
        let (inner, capacity) = (entries(status.inner_entries), self.pool.len() as f64);
        let fullest = batch_entries.iter().copied().map(entries).fold(0.0, f64::max);
        let mut mean = RowLengths {
            inner: inner / self.of_inner.len().max(1) as f64,
            group: fullest / self.of_groups.len() as f64,
        };
        // Below an inner row that did not fit, nothing was counted.
        if inner > capacity {
            mean = RowLengths { inner: 2.0 * mean.inner, group: mean.group.max(2.0 * mean.inner) };
        }
        self.lengths[usize::from(!is_first)] = Some(mean);
        inner + fullest <= capacity
    }
}
