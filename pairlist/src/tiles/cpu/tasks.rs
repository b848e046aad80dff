//! How the work on a list is cut into tasks for the CPU's threads.

use std::ops::Range;

use nearkin_kernels::host::tasks::{self, for_ranges};
use nearkin_kernels::progress::Task;
use nearkin_kernels::{Device, Result};

use crate::state::TileBuffers;
use crate::state::layout::{Entry, Item, PairMask};

/// The slots or atoms that a thread takes at once, in the steps that go atom by atom. It is whole super-clusters.
const SLOTS_PER_TASK: usize = 1 << 10;
/// A thread is woken for no fewer items than this, which take some tens of microseconds.
pub(crate) const ITEMS_PER_TASK: usize = 1 << 11;
/// More tasks even out the threads' loads, but each has sums of its own for the atoms around it.
const TASKS_PER_THREAD: usize = 4;
/// A thread reports its progress after this many entries, which take some milliseconds.
pub(crate) const ENTRIES_PER_CHECK: usize = 1 << 9;

/// How many tasks to make of `work`, so that each has at least `least` and the threads have as many each.
pub(crate) fn count_for(work: usize, least: usize) -> usize {
    let (threads, most) = (rayon::current_num_threads(), (work / least).max(1));
    if threads == 1 || most < threads { most.min(threads) } else { threads * (most / threads).min(TASKS_PER_THREAD) }
}

/// Runs `task` on ranges that cover `0..len` once. Each starts with a super-cluster.
pub(crate) fn for_slots(len: usize, task: &(dyn Fn(Range<usize>) + Sync)) {
    for_ranges(len, SLOTS_PER_TASK, task);
}

/// As [`for_slots`], for a step of a call that can be stopped. Then it leaves some ranges out.
pub(crate) fn try_slots(device: &Device, len: usize, task: &(dyn Fn(Range<usize>) + Sync)) -> Result<()> {
    let progress = device.task(len);
    for_slots(len, &|slots| {
        if progress.advance(slots.len()).is_ok() {
            task(slots);
        }
    });
    progress.check()
}

/// The tiles, or those of a run of entries. Entries are in the order of their super-clusters, and of their items.
#[derive(Clone, Copy)]
pub(crate) struct HostTiles<'a> {
    pub entries: &'a [Entry],
    items: &'a [Item],
    masks: &'a [PairMask],
}

impl<'a> HostTiles<'a> {
    pub fn new(TileBuffers { entries, items, masks }: &'a TileBuffers) -> Result<Self> {
        Ok(Self { entries: entries.as_slice()?, items: items.as_slice()?, masks: masks.as_slice()? })
    }

    pub fn tasks(&self) -> usize {
        count_for(self.items.len(), ITEMS_PER_TASK)
    }

    /// One of `tasks` runs of entries, which have about as many items each.
    pub fn share(&self, task: usize, tasks: usize) -> Self {
        let items = tasks::share(self.items.len(), task, tasks);
        let entry_at = |item: usize| self.entries.partition_point(|entry| (entry.first_item as usize) < item);
        Self { entries: &self.entries[entry_at(items.start)..entry_at(items.end)], ..*self }
    }

    /// Does `work` on a few entries at a time, and counts them as done in `task`, whose units are entries.
    pub fn in_steps(&self, task: &Task, mut work: impl FnMut(Self) -> Result<()>) -> Result<()> {
        let mut steps = self.entries.chunks(ENTRIES_PER_CHECK);
        steps.try_for_each(|entries| work(Self { entries, ..*self }).and_then(|()| task.advance(entries.len())))
    }

    #[inline(always)]
    pub fn items_of(&self, entry: &Entry) -> &'a [Item] {
        &self.items[entry.item_range()]
    }

    #[inline(always)]
    pub fn masks_of(&self, entry: &Entry) -> &'a [PairMask] {
        &self.masks[entry.first_mask as usize..][..entry.masked_items.into()]
    }
}
