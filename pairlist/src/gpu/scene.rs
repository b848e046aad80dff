//! The argument that every kernel takes. Mirrors `scene.cuh`.

use bytemuck::{Pod, Zeroable};
use nearkin_kernels::Real;
use nearkin_kernels::progress::Watch;
use nearkin_sfc::space::Lattice;

use crate::state::State;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Scene {
    lattice: Lattice,
    radii: [f64; 3],
    shift_rounding: f64,
    half_spacing: f64,
    watch: Watch,
    order: u64,
    slots: u64,
    given: u64,
    points: u64,
    at_build: u64,
    at_prune: u64,
    wraps: u64,
    exclusion_starts: u64,
    excluded_atoms: u64,
    partners: u64,
    partner_rows: u64,
    entries: u64,
    items: u64,
    masks: u64,
    status: u64,
    count: u32,
    exclusion_rows: u32,
    masks_every_image: u64,
}

impl Scene {
    /// It points into `state`, until a buffer there grows.
    pub fn of<T: Real>(state: &State<T>) -> Self {
        let State { atoms, exclusions, tiles, radii, .. } = state;
        Self {
            lattice: state.lattice,
            radii: [radii.cutoff, radii.inner, radii.outer],
            shift_rounding: state.shift_rounding(),
            half_spacing: exclusions.half_spacing,
            watch: Watch::zeroed(),
            order: atoms.order.address(),
            slots: atoms.slots.address(),
            given: atoms.given.address(),
            points: atoms.points.address(),
            at_build: atoms.at_build.address(),
            at_prune: atoms.at_prune.address_or_null(),
            wraps: atoms.shifts.address(),
            exclusion_starts: exclusions.starts.address(),
            excluded_atoms: exclusions.others.address(),
            partners: exclusions.partners.address(),
            partner_rows: exclusions.partner_rows.address(),
            entries: tiles.entries.address(),
            items: tiles.items.address(),
            masks: tiles.masks.address(),
            status: state.status.address(),
            count: atoms.count as u32,
            exclusion_rows: exclusions.rows() as u32,
            masks_every_image: exclusions.masks_every_image.into(),
        }
    }

    /// For a kernel that reports its progress, and can be stopped.
    pub fn watched(self, watch: Watch) -> Self {
        Self { watch, ..self }
    }
}
