//! The numbers that the tree is tuned by on the CPU.

/// The most particles in a leaf.
pub(crate) const BUCKET: u32 = 64;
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
pub(super) const RANGE_ERROR_WEIGHT: f64 = 4.0;
/// Nor may they change one source's force by more than this many tolerances, in a pass and in its audit.
pub(super) const MOST_RANGE_ERROR: f64 = 10.0;
pub(super) const AUDIT_RANGE_ERROR: f64 = 0.5;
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
/// keep each force in float32's range.
pub(super) const NARROW_TOLERANCE: f64 = 1e-4;
pub(super) const NARROW_GAP: f64 = 0.125;
pub(super) const NARROW_LEAST_GAP: f64 = 1e-9;
pub(super) const NARROW_LEAST_MASS: f64 = 1e-18;
/// Where forces cancel, the first estimate of an acceleration is at least this share of their scalar sum.
pub(super) const LEAST_NET_FORCE: f64 = 0.01;
/// The audit's angle, the share of the tolerance that it takes from each source, and the samples that share a walk.
pub(super) const AUDIT_ANGLE: f64 = 0.5;
pub(super) const AUDIT_SHARE: f64 = 0.005;
pub(super) const AUDIT_GROUP: usize = 8;
/// The audit works out the rounding of a sample's forces once a rough bound on it is over this share of the tolerance.
pub(super) const NOTABLE_ROUNDING: f64 = 0.005;
