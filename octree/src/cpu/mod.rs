//! Building and using a tree on all cores.

pub(crate) mod link;
pub(crate) mod nearest_leaf;
pub(crate) mod particles;
pub(crate) mod upward;

/// The fewest nodes or particles worth a task of their own.
const GRAIN: usize = 1 << 10;
