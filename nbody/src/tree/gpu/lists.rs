//! The memory for interaction lists, and how many groups can share it at once.
//! One pool holds the rows of all inner target nodes, and after them those of one batch of groups at a time. The walk
//! writes them, and the far and near fields read them.
//!
//! The lists' lengths are known only once they are walked, so a pass guesses. If a list does not fit, the pass is
//! repeated with what it learned, which also serves the next call. None of this affects a result.

use nearkin_kernels::data::{FaultSlot, Status, StatusRecord};
use nearkin_kernels::source::Ptr;
use nearkin_kernels::{Buffer, Error, Real, Result};

use super::nodes::NodeArgs;
use super::tuning::{ENTRIES_PER_TARGET, LEAST_BATCH, entries_per_row, top_count};
use crate::audit::{AUDIT_HEADER, AuditSample, SAMPLES};
use crate::settings::Accuracy;
use crate::tree::pass::TreePass;

/// A row's start is a `u32`.
const MAX_ENTRIES: usize = u32::MAX as usize;

shared! {
    pub(super) header LISTS_HEADER = "nearkin-nbody/tree/gpu/lists.rs", [AUDIT_HEADER];

    const MOST_SAMPLES: usize = SAMPLES;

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

    /// All that a pass waits for. It starts with every bit set, so its counters count from minus one.
    pub(super) struct PassStatus {
        pub fault: FaultSlot,
        /// The blocks of `walk_inner` that have started.
        tickets: u32,
        unused: u32,
        /// The entries that were asked for, whether or not they fit: by the inner nodes, by the latest batch in one of
        /// two counters, and by the fullest batch before it.
        inner_entries: u64,
        batch_entries: [u64; 2],
        most_batch_entries: u64,
        pub samples: [AuditSample; MOST_SAMPLES],
    }

    pub(super) struct ListArgs {
        pool: Ptr<u32>,
        of_inner: Ptr<ListRow>,
        /// From the batch's first group on.
        of_groups: Ptr<ListRow>,
        pub status: Ptr<PassStatus>,
        batch: u64,
        capacity: u32,
        /// A target node with more particles has no row, and its children start from the root.
        top_count: u32,
        first_group: u32,
        pub group_count: u32,
    }
}

impl StatusRecord for PassStatus {
    // SAFETY: it is plain data.
    const FRESH: Self = unsafe { std::mem::transmute([u8::MAX; size_of::<Self>()]) };

    fn fault(&self) -> FaultSlot {
        self.fault
    }
}

scratch! {
    pub(super) struct InteractionLists {
        pool: Buffer<u32>,
        of_inner: Buffer<ListRow>,
        of_groups: Buffer<ListRow>,
        status: Status<PassStatus>,
        /// What the last first pass needed, and the last later one: the mean length of the rows for the inner nodes,
        /// and for the groups of the fullest batch.
        lengths: [Option<[f64; 2]>; 2] = [None; 2],
        targets: usize = 0,
        groups: usize = 0,
    }
}

impl InteractionLists {
    /// Sizes and clears the lists and the status for an attempt at a pass, and gives its number of batches.
    pub fn plan<T: Real>(&mut self, targets: &NodeArgs<T>, pass: &TreePass<T>) -> Result<usize> {
        let groups = targets.group_count as usize;
        // What another system needed, or one that failed, says nothing of this one.
        if groups.max(self.groups) > 2 * groups.min(self.groups) {
            self.lengths = [None; 2];
        }
        (self.targets, self.groups) = (targets.particles.count as usize, groups);
        let least = ENTRIES_PER_TARGET[usize::from(pass.problem.screening.is_some())] * self.targets;
        self.resize([targets.inner_count as usize, least], pass.problem.settings.accuracy, pass.is_first)
            .inspect_err(|_| self.lengths = [None; 2])
    }

    fn resize(&mut self, [inner, least]: [usize; 2], accuracy: Accuracy, is_first: bool) -> Result<usize> {
        let groups = self.groups;
        let first = self.lengths[0].unwrap_or([entries_per_row(accuracy); 2]);
        let lengths = if is_first { first } else { self.lengths[1].unwrap_or(first.map(|length| 2.0 * length)) };
        let [inner_row, group_row] = lengths.map(|length| 1.05 * length);

        let for_inner = (inner_row * inner as f64) as usize + 1;
        let for_batch = |groups: usize| (group_row * groups as f64) as usize + 1;
        let wanted = (for_inner + for_batch(groups.min(LEAST_BATCH))).max(least);
        if for_inner + for_batch(1) > MAX_ENTRIES {
            return Err(Error::out_of_memory(4 * wanted as u128, &"the lists of a tree, which hold 2^32 entries"));
        }
        self.pool.resize_for_overwrite(wanted.max(self.pool.capacity()).min(MAX_ENTRIES))?;
        let batches = for_batch(groups).div_ceil(self.pool.len() - for_inner).min(groups);
        self.of_inner.resize_filled(inner, PENDING as u8)?;
        self.of_groups.resize_for_overwrite(groups)?;
        self.of_groups.truncate(groups.div_ceil(batches));
        self.status.reset().map(|_| groups.div_ceil(self.of_groups.len()))
    }

    pub fn args(&self, batch: usize) -> ListArgs {
        let first_group = batch * self.of_groups.len();
        ListArgs {
            pool: self.pool.ptr(),
            of_inner: self.of_inner.ptr(),
            of_groups: self.of_groups.ptr(),
            status: self.status.ptr(),
            batch: batch as u64,
            capacity: self.pool.len() as u32,
            top_count: top_count(self.targets),
            first_group: first_group as u32,
            group_count: self.of_groups.len().min(self.groups - first_group) as u32,
        }
    }

    /// Waits for an attempt, and learns from its counters. It gives the status if all of the lists fitted.
    pub fn review(&mut self, is_first: bool) -> Result<Option<PassStatus>> {
        let (status, capacity) = (self.status.read_unchecked()?, self.pool.len() as f64);
        let entries = |counter: u64| counter.wrapping_add(1) as f64;
        let inner = entries(status.inner_entries);
        let fullest = status.batch_entries.map(entries).into_iter().fold(entries(status.most_batch_entries), f64::max);
        let (inner_row, group_row) = (inner / self.of_inner.len().max(1) as f64, fullest / self.of_groups.len() as f64);
        // Below an inner row that did not fit, nothing was counted.
        let guess = [2.0 * inner_row, group_row.max(2.0 * inner_row)];
        self.lengths[usize::from(!is_first)] = Some(if inner > capacity { guess } else { [inner_row, group_row] });
        Ok((inner + fullest <= capacity).then_some(status))
    }
}
