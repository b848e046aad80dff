//! How many particles share their keys.

use nearkin_kernels::data::{FaultSlot, StatusRecord};
use nearkin_kernels::source::shared;

shared! {
    pub(super) header CROWDING = "nearkin-octree/build/crowding.rs", [];

    /// Sums of the squares of the counts of leaves that are well over the bucket size.
    pub(super) struct CrowdingStatus {
        /// Of the crowded leaves, whose particles finer keys could tell apart.
        pub pairs: u64,
        /// Of those among them whose paths branch at most levels.
        pub pairs_on_long_paths: u64,
        /// Of the piles.
        pub coincident_pairs: u64,
    }
}

impl StatusRecord for CrowdingStatus {
    const FRESH: Self = Self { pairs: 0, pairs_on_long_paths: 0, coincident_pairs: 0 };

    fn fault(&self) -> FaultSlot {
        FaultSlot::EMPTY
    }
}
