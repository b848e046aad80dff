//! How many particles share their keys.

use bytemuck::{Pod, Zeroable};

/// Sums of the squares of the counts of leaves that are well over the bucket size. Mirrors `particles.cu`.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Crowding {
    /// Of the crowded leaves, whose particles finer keys could tell apart.
    pub pairs: u64,
    /// Of those among them whose paths branch at most levels.
    pub pairs_on_long_paths: u64,
    /// Of the leaves whose particles are all at one position.
    pub coincident_pairs: u64,
}

impl std::ops::Add for Crowding {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            pairs: self.pairs + other.pairs,
            pairs_on_long_paths: self.pairs_on_long_paths + other.pairs_on_long_paths,
            coincident_pairs: self.coincident_pairs + other.coincident_pairs,
        }
    }
}
