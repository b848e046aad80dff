//! The numbers that tune the search for the nearest. None of them changes an answer.

/// A guess aims for k particles, this many standard deviations of that count...
pub(crate) const SPARE_DEVIATIONS: f64 = 2.5;
/// ...and this many more.
pub(crate) const SPARE_PARTICLES: f64 = 2.5;
/// A density is taken from at least this many particles, and twice k. It is over the size of a leaf, so that a node
/// which divides so many particles of one system holds no other system.
pub(crate) const LEAST_SAMPLE: usize = 80;
/// A target walks alone if it is more than this many guesses away from its sample.
pub(crate) const FARTHEST_SAMPLE: f64 = 2.0;
/// The least and the most that a radius grows by after a short row.
pub(crate) const GROWTH: [f64; 2] = [1.15, 2.0];

/// Targets try this many radii in a group, and then walk alone.
pub(crate) const ROUNDS: usize = 4;
/// This many targets or fewer are not worth a group.
pub(crate) const MOST_SINGLE_TARGETS: usize = 1;
/// A group is split if its radii differ by more than this factor, since float32 settles few pairs of the small ones.
pub(crate) const MOST_RADIUS_RATIO: f64 = 16.0;
/// A group whose guesses reach more images than this is split.
pub(crate) const MOST_IMAGES: u32 = 1 << 12;

/// Up to two to the power of this many pairs are ranked by comparing each with all.
pub(crate) const RANK_BITS: u32 = 9;

/// A best-first walk holds this many pairs beyond one and a half times k before it drops the worst.
pub(crate) const SPARE_BEST: usize = 2;
/// A best-first walk takes the images within a reach that grows by this factor.
pub(crate) const IMAGE_GROWTH: f64 = 1.5;
/// A best-first walk asks whether to stop after this many particles and nodes.
pub(crate) const TESTS_PER_CHECK: u64 = 1 << 16;

/// A row is prefetched this many targets before it is written...
pub(crate) const ROWS_AHEAD: usize = 2;
/// ...up to this many bytes of each of its arrays.
pub(crate) const PREFETCHED_BYTES: usize = 512;
