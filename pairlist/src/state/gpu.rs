//! A list as kernels get it.

use nearkin_kernels::progress::Watch;
use nearkin_kernels::source::{ConstPtr, Ptr, Vec3, shared};
use nearkin_kernels::{Header, Real, Zeroable, header};
use nearkin_octree::WALK_HEADER;
use nearkin_octree::layout::{NodeBox, Point};
use nearkin_sfc::space::Lattice;

use super::boxes::BOXES_HEADER;
use super::fault::FAULT_HEADER;
use super::layout::{Entry, Item, LAYOUT_HEADER, PairListStatus, PairMask, Partner, PartnerRow, Wrap};
use super::radii::RADII_HEADER;
use crate::state::ListState;

/// What every kernel includes.
pub(crate) const LIST_HEADER: Header = header!("state/list.cuh", ARGS_HEADER);

shared! {
    header ARGS_HEADER = "nearkin-pairlist/state/gpu.rs", [WALK_HEADER, BOXES_HEADER, LAYOUT_HEADER, RADII_HEADER, FAULT_HEADER];

    /// It points into a [`ListState`], until a buffer there grows.
    pub(crate) fields PairListArgs<T> {
        lattice: Lattice,
        cutoff: f64,
        inner: f64,
        outer: f64,
        shift_rounding: f64,
        half_spacing: f64,
        watch: Watch,
        /// The entries, items and masks that fit their arrays.
        room: [u64; 3],
        earlier: Ptr<Lattice>,
        quad_boxes: Ptr<NodeBox<T>>,
        /// The boxes of the super-clusters, and of the nodes above them.
        leaf_boxes: ConstPtr<NodeBox<T>>,
        run_boxes: ConstPtr<NodeBox<T>>,
        order: Ptr<u32>,
        slots: Ptr<u32>,
        given: Ptr<Point<T>>,
        points: Ptr<Point<T>>,
        at_build: Ptr<Point<T>>,
        at_prune: Ptr<Point<T>>,
        wraps: Ptr<Wrap>,
        exclusion_starts: ConstPtr<u32>,
        excluded_atoms: ConstPtr<u32>,
        partners: Ptr<Partner>,
        partner_rows: Ptr<PartnerRow>,
        entries: Ptr<Entry>,
        items: Ptr<Item>,
        masks: Ptr<PairMask>,
        status: Ptr<PairListStatus>,
        count: u32,
        exclusion_rows: u32,
        images: Vec3<i32>,
        masks_every_image: u32,
        /// Whether the device decides on the [`Upkeep`](super::layout::Upkeep), and a build's kernel goes by that.
        is_conditional: u32,
        unused: u32,
    }
}

impl<T: Real> PairListArgs<T> {
    pub fn of(state: &ListState<T>) -> Self {
        let ListState { atoms, exclusions, tiles, radii, .. } = state;
        Self {
            lattice: state.lattice,
            cutoff: radii.cutoff,
            inner: radii.inner,
            outer: radii.outer,
            shift_rounding: state.shift_rounding(),
            half_spacing: exclusions.half_spacing,
            watch: Watch::zeroed(),
            room: tiles.room(),
            earlier: state.earlier.ptr(),
            quad_boxes: state.boxes.quads.ptr(),
            leaf_boxes: state.boxes.level(0),
            run_boxes: state.boxes.level(1),
            order: atoms.order.ptr(),
            slots: atoms.slots.ptr(),
            given: atoms.given.ptr(),
            points: atoms.points.ptr(),
            at_build: atoms.at_build.ptr(),
            at_prune: atoms.at_prune.ptr_or_null(),
            wraps: atoms.wraps.ptr(),
            exclusion_starts: exclusions.starts.const_ptr(),
            excluded_atoms: exclusions.others.const_ptr(),
            partners: exclusions.partners.ptr(),
            partner_rows: exclusions.partner_rows.ptr(),
            entries: tiles.entries.ptr(),
            items: tiles.items.ptr(),
            masks: tiles.masks.ptr(),
            status: state.status.ptr(),
            count: atoms.count as u32,
            exclusion_rows: exclusions.rows() as u32,
            images: state.images,
            masks_every_image: exclusions.masks_every_image.into(),
            is_conditional: 0,
            unused: 0,
        }
    }

    /// For the kernels of an update in which the device decides.
    pub fn conditional(self) -> Self {
        Self { is_conditional: 1, ..self }
    }

    /// For a kernel that reports its progress, and can be stopped.
    pub fn watched(self, watch: Watch) -> Self {
        Self { watch, ..self }
    }
}
