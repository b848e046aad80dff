//! The numbers that affect only the speed of the CPU path.

/// The most sources in a tile. With their reactions they fit the first-level cache.
pub(super) const TILE: usize = 512;
/// A direct sum of at most this many pairs stays on the calling thread.
pub(super) const SERIAL_PAIRS: usize = 1 << 18;
/// The most targets that share the packing of a tile in a one-sided sum, and the fewest worth a task.
pub(super) const MOST_TARGETS: usize = 256;
pub(super) const FEWEST_TARGETS: usize = 8;
/// A symmetric sum is cut into about this many blocks a side, unless they would be under this size or over a tile.
pub(super) const BLOCKS: usize = 64;
pub(super) const SMALLEST_BLOCK: usize = 128;
/// The rows or particles of one task, where each takes a few nanoseconds. A single task stays on the calling thread.
pub(super) const CHUNK: usize = 1 << 14;
