//! Positions to a tree.

pub(crate) mod sorting;

pub use self::sorting::Systems;
pub use crate::tree::check_particle_count;
