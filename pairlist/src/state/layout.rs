//! The records of a list.
//!
//! Atoms sit in *slots*. Four slots make a *quad*, eight a *cluster* and 64 a *super-cluster*. Slots past the last atom
//! pad the last super-cluster: they repeat that atom, and are in no pair.
//!
//! A *tile* is one cluster with one quad under one periodic shift: 8 by 4 pairs, each with the vector
//! `points[j] - (points[i] - shift * cell)` from the cluster's atom i to the quad's atom j. The list is half. It has the
//! pairs whose j is in a later super-cluster, and within one super-cluster those of every other image and, at zero
//! shift, those with i < j.

use std::ops::Range;

use nearkin_kernels::data::{FaultSlot, StatusRecord};
use nearkin_kernels::source::{Vec3, shared};
use nearkin_sfc::space::VECTOR_HEADER;

/// A value for each atom of a quad.
pub(crate) type QuadRow<T> = [T; QUAD];
/// The x, y and z of a quad's atoms.
pub(crate) type QuadPoints<T> = [QuadRow<T>; 3];

shared! {
    pub(crate) header LAYOUT_HEADER = "nearkin-pairlist/state/layout.rs", [VECTOR_HEADER];

    pub(crate) const QUAD: usize = 4;
    pub(crate) const CLUSTER: usize = 8;
    pub(crate) const SUPER_CLUSTER: usize = 64;
    /// The clusters and the quads of a super-cluster.
    pub(crate) const CLUSTERS: usize = SUPER_CLUSTER / CLUSTER;
    pub(crate) const QUADS: usize = SUPER_CLUSTER / QUAD;
    /// The pairs of a tile. Pair `i * QUAD + j` has atom i of the cluster and atom j of the quad.
    pub(crate) const TILE: usize = CLUSTER * QUAD;
    /// The most items in an entry.
    pub(crate) const MAX_ITEMS: usize = 128;

    /// One super-cluster under one shift, with a run of items.
    #[repr(align(16))]
    pub(crate) struct Entry {
        pub first_item: u64,
        /// The first `masked_items` items have a [`PairMask`] each, from this one on. In the others every pair is live.
        pub first_mask: u32,
        pub super_cluster: u32,
        /// In the caller's cell vectors.
        pub shift: Vec3<i32>,
        pub items: u16,
        pub masked_items: u16,
    }

    /// A quad, and its tiles with an entry's super-cluster: a bit for each cluster. Each is within the one before.
    #[repr(align(8))]
    pub(crate) struct Item {
        pub quad: u32,
        /// The tiles whose boxes were within the outer radius at the build.
        pub built: u8,
        /// Those that the fresh prune kept.
        pub outer: u8,
        /// Those that are computed.
        pub inner: u8,
        pub unused: u8,
    }

    pub(crate) struct PairMask {
        /// For each pair of a tile, those in which it is *live*: in the list's half, not excluded, and with no padding.
        pub live_clusters: [u8; TILE],
    }

    /// The cell vectors that were taken off a position.
    #[repr(align(16))]
    pub(crate) struct Wrap {
        pub shift: Vec3<i32>,
        pub unused: i32,
    }

    /// The other atom of an exclusion, and the shift to one of its images: as stored, the nearest at the build.
    #[repr(align(16))]
    pub(crate) struct Partner {
        pub slot: u32,
        pub shift: Vec3<i32>,
    }

    /// Where a slot's partners are.
    #[repr(align(8))]
    pub(crate) struct PartnerRow {
        pub begin: u32,
        pub end: u32,
    }

    /// What an update has to do to the list, beyond taking the positions.
    pub(crate) enum Upkeep {
        None,
        Prune,
        Build,
    }

    /// What the steps have found since the last build began. Its faults name atoms.
    pub(crate) struct PairListStatus {
        pub position_fault: FaultSlot,
        pub force_fault: FaultSlot,
        /// The largest `Lattice::rounding` of any atom.
        pub rounding: f64,
        /// The largest size of a wrapped fractional coordinate, at the build.
        pub spread: f64,
        /// The largest squared distance of an atom from where the cell's strain alone would have taken it, since the
        /// build and since the last prune.
        pub moved: [f64; 2],
        /// 1 once an excluded pair's nearest image is in range and is not the one that the build masked.
        pub has_stale_mask: u64,
        /// What the search found, which may be more than it had room for.
        pub entries: u64,
        pub items: u64,
        pub masks: u64,
        /// The slices of that search which a GPU has done.
        pub searched: u64,
        /// Those that a GPU has handed out rows for.
        pub partners: u64,
        /// The last [`Upkeep`] that a GPU has decided on, and how often that has been a build or a prune.
        pub upkeep: u32,
        /// The blocks of a kernel that have ended. It is zero between launches.
        pub arrivals: u32,
        pub builds: u64,
        pub prunes: u64,
    }
}

/// Which tiles a prune retests: those of one of some interleaved `parts`, whose entries leave the remainder `part`.
#[derive(Clone, Copy)]
pub(crate) struct Prune {
    /// A fresh prune retests all of `outer`. Those with two atoms within the outer radius stay, and `inner` becomes
    /// those with two within the inner radius. A rolling one retests `outer & !inner`, and only adds to `inner`.
    pub is_fresh: bool,
    pub part: usize,
    pub parts: usize,
}

impl Prune {
    pub const FRESH: Self = Self { is_fresh: true, part: 0, parts: 1 };

    pub fn rolling(part: usize, parts: usize) -> Self {
        Self { is_fresh: false, part, parts }
    }

    /// How many of `entries` it retests.
    pub fn len(&self, entries: usize) -> usize {
        entries.saturating_sub(self.part).div_ceil(self.parts)
    }
}

pub(crate) fn bytes_of(entries: usize, items: usize, masks: usize) -> usize {
    entries * size_of::<Entry>() + items * size_of::<Item>() + masks * size_of::<PairMask>()
}

impl Entry {
    #[inline(always)]
    pub fn item_range(&self) -> Range<usize> {
        self.first_item as usize..self.first_item as usize + usize::from(self.items)
    }
}

impl PairMask {
    pub const ALL_LIVE: Self = Self { live_clusters: [u8::MAX; TILE] };
}

impl PairListStatus {
    /// As it is at the start of a build.
    pub fn cleared(&self) -> Self {
        Self { builds: self.builds, prunes: self.prunes, ..Self::FRESH }
    }

    pub fn found(&self) -> [u64; 3] {
        [self.entries, self.items, self.masks]
    }
}

impl StatusRecord for PairListStatus {
    const FRESH: Self = Self { position_fault: FaultSlot::EMPTY, force_fault: FaultSlot::EMPTY, ..bytemuck::zeroed() };

    /// A bad force is the likely cause of a bad position.
    fn fault(&self) -> FaultSlot {
        self.force_fault.or(self.position_fault)
    }
}
