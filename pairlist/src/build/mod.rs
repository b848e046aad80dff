//! Puts the atoms in slots along the Hilbert curve, and finds the tiles whose boxes are within the outer radius.

mod cpu;
pub(crate) mod gpu;
mod images;
mod size;
mod voxels;

use nearkin_kernels::data::Resident;
use nearkin_kernels::source::precompiled;
use nearkin_kernels::{Buffer, Result, scratch};
use nearkin_octree::Octree;
use nearkin_octree::layout::Point;

use self::cpu::cluster::cluster;
use self::images::find_images_of_wrapped;
use crate::follow;
use crate::follow::strain::Strain;
use crate::state::ListState;
use crate::state::boxes::Boxes;

/// The octree only sorts here. Its leaves need be no finer than a super-cluster.
const BUCKET_SIZE: u32 = 128;

scratch! {
    #[derive(Debug)]
    pub(crate) struct BuildScratch<T> {
        wrapped: Buffer<Point<T>>,
        curve: Octree<T, 3> => |device| Octree::for_walks(device, BUCKET_SIZE),
        on_gpu: gpu::Scratch<T>,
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
        scratch.wrapped.resize_for_overwrite(positions.len())?;
        state.boxes.resize(state.atoms.super_clusters())?;
        state.longest_shift = [0; 3];
        let (device, BuildScratch { wrapped, curve, on_cpu, on_gpu }) = (state.device.clone(), scratch);
        if !device.is_cpu() {
            return on_gpu.build(state, positions, (wrapped, curve));
        }
        let task = device.task(100);
        task.part(1, || follow::cpu::wrap(state, positions, wrapped.as_mut_slice()?))?;
        task.part(5, || curve.sort_and_build(Resident::from_rows(wrapped, 3), None))?;
        find_images_of_wrapped(state)?;
        // Each 64 of the sorted points make a super-cluster. This writes `order`, `slots`, `at_build` and the boxes.
        let mut boxes = std::mem::replace(&mut state.boxes, Boxes::new(&device));
        let found = task.part(2, || cluster(state, curve.points(), &mut boxes)).and_then(|()| {
            size::check_room(state, &boxes)?;
            task.part(1, || follow::follow(state, positions, &[Strain::default(); 2]))?;
            task.part(1, || if state.exclusions.rows() > 0 { follow::cpu::partners::find(state) } else { Ok(()) })?;
            task.part(90, || on_cpu.run(state, &boxes, state.images))
        });
        state.boxes = boxes;
        found
    }
}
