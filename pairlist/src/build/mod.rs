//! Puts the atoms in slots along the Hilbert curve, and finds the tiles whose boxes are within the outer radius.

mod boxes;
mod cpu;
mod gpu;
mod size;

use std::array::from_fn;

use nearkin_kernels::data::Resident;
use nearkin_kernels::source::precompiled;
use nearkin_kernels::{Buffer, Cause, Real, Result, scratch};
use nearkin_octree::Octree;
use nearkin_octree::layout::Point;

use self::boxes::Boxes;
use self::cpu::cluster::cluster;
use crate::follow;
use crate::follow::strain::{CELL_MARGIN, Strain};
use crate::state::ListState;

/// The octree only sorts here. Its leaves need be no finer than a super-cluster.
const BUCKET_SIZE: u32 = 128;

scratch! {
    #[derive(Debug)]
    pub(crate) struct BuildScratch<T> {
        wrapped: Buffer<Point<T>>,
        curve: Octree<T, 3> => |device| Octree::for_walks(device, BUCKET_SIZE),
        boxes: Boxes<T>,
        on_cpu: cpu::HostTileSearch = Default::default(),
    }
}

precompiled! {
    /// Fills the state's atoms, which are sized for at least one, and writes its partners and its tiles. Those have
    /// three equal masks. It waits.
    pub(crate) fn build<T>(
        state: &mut ListState<T>,
        positions: Resident<T>,
        scratch: &mut BuildScratch<T>,
    ) -> Result<()> {
        let (device, BuildScratch { wrapped, curve, boxes, on_cpu }) = (state.device.clone(), scratch);
        let (task, is_cpu) = (device.task(100), device.is_cpu());
        task.part(1, || follow::wrap(state, positions, wrapped))?;
        task.part(5, || curve.sort_and_build(Resident::from_rows(wrapped, 3), None))?;
        let images = images_in_reach(state)?;
        boxes.resize(state.atoms.super_clusters())?;
        // Each 64 of the sorted points make a super-cluster. This writes `order`, `slots`, `at_build` and the boxes.
        let sorted = curve.points();
        task.part(2, || if is_cpu { cluster(state, sorted, boxes) } else { gpu::cluster(state, sorted, boxes) })?;
        size::check_room(state, boxes)?;
        task.part(1, || follow::follow(state, positions, &[Strain::default(); 2]))?;
        task.part(1, || follow::find_partners(state))?;
        task.part(90, || if is_cpu { on_cpu.run(state, boxes, images) } else { gpu::search(state, boxes, images) })
    }
}

/// How many reduced cells away, on each axis, a pair within the outer radius can be. It sets the longest shift.
/// It waits.
fn images_in_reach<T: Real>(state: &mut ListState<T>) -> Result<[i32; 3]> {
    let status = state.read_status()?;
    let (lattice, outer) = (&state.lattice, state.radii.outer);
    let cells = |inverse_height: f64| 2.0 * status.spread + (outer + 3.0 * status.rounding) * inverse_height;
    let images = lattice
        .inverse_height
        .map(|inverse| if inverse > 0.0 { cells(inverse) * (1.0 + CELL_MARGIN) } else { 0.0 } as i32);
    if lattice.count_images([images.map(|last| -last), images]).is_none() {
        let message = format!(
            "the outer radius {outer:?} reaches more than 2^24 periodic images of the cell; check the units of both"
        );
        return Err(Cause::OverLimit.error("radii", message));
    }
    // An exclusion's nearest image may be two cells away.
    let along: [[i32; 3]; 3] = from_fn(|k| lattice.shift_of(from_fn(|axis| i32::from(axis == k) * images[k].max(2))));
    state.longest_shift = from_fn(|axis| along.iter().map(|shift| shift[axis].abs()).sum());
    Ok(images)
}
