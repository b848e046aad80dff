//! The numbers that only affect speed.

/// The slots or atoms that a thread takes at once, in the steps that go atom by atom. It is whole super-clusters.
pub(super) const SLOTS_PER_TASK: usize = 1 << 10;

/// A thread is woken for no fewer items than this, which take some tens of microseconds.
pub(super) const ITEMS_PER_TASK: usize = 1 << 11;

/// Likewise for the super-clusters of a search, where the cell is larger than the outer radius.
pub(super) const SUPER_CLUSTERS_PER_TASK: usize = 8;

/// More tasks even out the threads' loads, but each has sums of its own for the atoms around it.
pub(super) const TASKS_PER_THREAD: usize = 4;

/// A search may store this many bytes, or as many as it has room for, before it asks how much memory is free.
pub(super) const BYTES_BEFORE_ASKING: usize = 1 << 27;

/// A super-cluster is wide if a side is over this many outer radii. Mirrors `search.cu`.
pub(super) const WIDE_SIDE: f64 = 4.0;

/// The energies of this many tiles are added up in their own precision, and then to the float64 totals.
pub(super) const TILES_PER_TOTAL: usize = 8;

/// A thread reports its progress after this many entries, which take some milliseconds.
pub(super) const ENTRIES_PER_CHECK: usize = 1 << 9;

/// Likewise for the images of one super-cluster in a search.
pub(super) const IMAGES_PER_CHECK: usize = 1 << 6;
