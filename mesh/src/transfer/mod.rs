//! Between the points and the nodes, by B-splines of an even order.
//!
//! A point touches `order` nodes on each axis, from that of its own cell on. That is off center, but the same for
//! spreading and gathering, so it cancels.
//!
//! The CPU spreads the tiles of one of eight *colors* at a time, which share no node. A GPU sums in fixed point.

pub(crate) mod cpu;
pub(crate) mod gpu;

/// The orders that there are loops for.
pub(crate) const ORDERS: [usize; 5] = [4, 6, 8, 10, 12];
