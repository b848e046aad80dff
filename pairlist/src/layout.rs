//! The records that Rust and CUDA share. Mirrors `scene.cuh`.
//!
//! Atoms sit in *slots*. Four slots make a *quad*, eight a *cluster* and 64 a *super-cluster*. Slots past the last atom
//! pad the last super-cluster: they repeat that atom, and are in no pair.
//!
//! A *tile* is one cluster with one quad under one periodic shift: 8 by 4 pairs, each with the vector
//! `points[j] - (points[i] - shift * cell)` from the cluster's atom i to the quad's atom j. The list is half. It has the
//! pairs whose j is in a later super-cluster, and within one super-cluster those of every other image and, at zero
//! shift, those with i < j.

use bytemuck::{Pod, Zeroable};
use nearkin_kernels::data::NO_FAULT;

pub(crate) const QUAD: usize = 4;
pub(crate) const CLUSTER: usize = 8;
pub(crate) const SUPER_CLUSTER: usize = 64;
/// The pairs of a tile. Pair `i * QUAD + j` has atom i of the cluster and atom j of the quad.
pub(crate) const TILE: usize = CLUSTER * QUAD;
/// The most items in an entry.
pub(crate) const MAX_ITEMS: usize = 128;

/// One super-cluster under one shift, with a run of items.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Entry {
    pub first_item: u64,
    /// The first `masked_items` items have a [`PairMask`] each, from this one on. In the others every pair is live.
    pub first_mask: u32,
    pub super_cluster: u32,
    /// In the caller's cell vectors.
    pub shift: [i32; 3],
    pub items: u16,
    pub masked_items: u16,
}

/// A quad, and its tiles with an entry's super-cluster: a bit for each cluster. Each mask is within the one before it.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C, align(8))]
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

/// For each pair of a tile, the clusters in which it is *live*: in the list's half, not excluded, and with no padding.
pub(crate) type PairMask = [u8; TILE];

/// The other atom of an exclusion, and the shift to one of its images: as stored, the nearest at the build.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C, align(16))]
pub(crate) struct Partner {
    pub slot: u32,
    pub shift: [i32; 3],
}

/// What the steps have found since the last build began. Faults are slots of `record_fault`, and name atoms.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Status {
    pub position_fault: u64,
    pub force_fault: u64,
    /// The largest `Lattice::rounding` of any atom.
    pub rounding: f64,
    /// The largest size of a wrapped fractional coordinate, at the build.
    pub spread: f64,
    /// The largest squared distance of an atom from where the cell's strain alone would have taken it, since the build
    /// and since the last prune.
    pub moved: [f64; 2],
    /// 1 once an excluded pair's nearest image is in range and is not the one that the build masked.
    pub has_stale_mask: u64,
    /// What the search found, which may be more than it had room for.
    pub entries: u64,
    pub items: u64,
    pub masks: u64,
}

impl Status {
    pub fn fresh() -> Self {
        Self { position_fault: NO_FAULT, force_fault: NO_FAULT, ..Self::zeroed() }
    }
}

static_assertions::assert_eq_size!(Entry, [u64; 4]);
static_assertions::assert_eq_size!(Item, u64);
static_assertions::assert_eq_size!(Partner, [u32; 4]);
static_assertions::assert_eq_size!(Status, [u64; 10]);
