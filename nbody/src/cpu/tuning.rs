//! The numbers that the CPU path is tuned by.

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

/// The most particles in a leaf.
pub(super) const BUCKET: u32 = 64;
/// The nodes of one task in a pass over a level of the tree.
pub(super) const NODE_CHUNK: usize = 256;
/// A node with at most this many targets is walked by one task.
pub(super) const TASK_TARGETS: usize = 1024;
/// The vectors of sources that share each look-up in the tables of a series.
pub(super) const BATCH_VECTORS: usize = 4;
/// The order of the series for a tolerance of at least this much. Below them all it is the highest.
pub(super) const ORDERS: [(f64, usize); 5] = [(5e-3, 4), (5e-4, 5), (5e-5, 6), (5e-6, 7), (5e-7, 8)];
/// The order of the series under an opening angle, whose error is about this weight times the angle to that power.
pub(super) const ANGLE_ORDER: usize = 5;
pub(super) const ANGLE_ERROR: f64 = 0.03;
/// Under a tolerance, no series is used beyond this angle.
pub(super) const WIDEST_ANGLE: f64 = 0.9;
/// The share of the tolerance that a leaf of `USUAL_COUNT` targets may take from each source. A node's share falls as
/// the fourth root of its count, since its descendants take errors too.
pub(super) const SHARE: f64 = 0.15;
pub(super) const USUAL_COUNT: f64 = 32.0;
pub(super) const LEAST_COUNT: usize = 8;
/// Errors from a range of softenings all have one sign, so they count this many times.
pub(super) const BLUR_WEIGHT: f64 = 4.0;
/// Nor may they change one source's pull by more than this many tolerances, in a pass and in its audit. Where the
/// softening is most of the distance they all add up, and count this many times more.
pub(super) const MOST_BLUR: f64 = 10.0;
pub(super) const AUDIT_BLUR: f64 = 0.5;
pub(super) const CORE_BLUR_WEIGHT: f64 = 5.0;
/// A target at the end of its node's range takes the same error from every source, so that counts this many times.
pub(super) const TARGET_BLUR_WEIGHT: f64 = 3.0;
/// The weight of the error that a series makes where the pieces of the spline meet.
pub(super) const KNOT_WEIGHT: f64 = 2.0;
/// An inner target opens the sources that are over this many times its radius.
pub(super) const SPLIT: f64 = 1.5;
/// The pieces of a source under this many times a leaf's radius stay out of that leaf's series.
pub(super) const BAR: f64 = 1.5;
/// What a source costs in pairs, for each term of the series: to enter a series, and to act on one target.
pub(super) const SERIES_COST: f64 = 3.0;
pub(super) const POINT_COST: f64 = 1.5;
/// What packing a source into a tile costs in pairs.
pub(super) const PACKING_COST: usize = 3;
/// In float64 and from this tolerance up, a first pass sums in float32 the pairs with a leaf that lies apart from the
/// targets: by this share of their radius, so that an offset keeps six digits, and by a distance and with a mass that
/// keep each pull in float32's range.
pub(super) const NARROW_TOLERANCE: f64 = 1e-4;
pub(super) const NARROW_GAP: f64 = 0.125;
pub(super) const NARROW_LEAST_GAP: f64 = 1e-9;
pub(super) const NARROW_LEAST_MASS: f64 = 1e-18;
/// Where pulls cancel, the first estimate of an acceleration is at least this share of their scalar sum.
pub(super) const LEAST_NET_PULL: f64 = 0.01;
/// The audit's angle, the share of the tolerance that it takes from each source, and the samples that share a walk.
pub(super) const AUDIT_ANGLE: f64 = 0.5;
pub(super) const AUDIT_SHARE: f64 = 0.005;
pub(super) const AUDIT_GROUP: usize = 8;
/// The audit works out the rounding of a sample's pulls once a rough bound on it is over this share of the tolerance.
pub(super) const NOTABLE_ROUNDING: f64 = 0.005;
