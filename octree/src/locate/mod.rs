//! Finds the leaf of each of a set of points.

mod cpu;
mod gpu;

use nearkin_kernels::data::Resident;
use nearkin_kernels::{Buffer, Real, Result};

use crate::storage::Nodes;

/// The tree is built, and the points and `leaves` are on its device.
pub(crate) fn find_leaves<T: Real>(nodes: &Nodes<T>, points: Resident<T>, leaves: &mut Buffer<u32>) -> Result<()> {
    leaves.resize_for_overwrite(points.len())?;
    let device = nodes.shape.device();
    if device.is_cpu() {
        cpu::find_leaves(device, &nodes.on_host()?, points, leaves.as_mut_slice()?).inspect_err(|_| leaves.truncate(0))
    } else {
        gpu::find_leaves(nodes, points, leaves)
    }
}
