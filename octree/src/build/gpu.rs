//! Launches of `cuda/build`. In each, `tree` is on the buffers' device.

use nearkin_kernels::data::{POSITIONS_HEADER, Resident, Status};
use nearkin_kernels::source::Kernel;
use nearkin_kernels::{Buffer, Grid, Program, Real, Result, program};
use nearkin_sfc::curve::CURVE_HEADER;

use super::crowding::{CROWDING, CrowdingStatus};
use crate::layout::{Point, TREE_HEADER, Tree};

static PARTICLES: Program = program!("build/particles.cu", CROWDING, CURVE_HEADER, POSITIONS_HEADER, TREE_HEADER);

pub(super) fn gather_kernel<T: Real>() -> Kernel<'static> {
    (&PARTICLES, format!("gather_points<{}>", T::CUDA_NAME))
}

/// # Safety
/// `order` is a permutation of the positions, and `points` is as long.
pub(super) unsafe fn gather_points<T: Real>(
    positions: Resident<T>,
    order: &Buffer<u32>,
    points: &mut Buffer<Point<T>>,
) -> Result<()> {
    let ((_, entry), grid) = (gather_kernel::<T>(), Grid::per_item(order.len()));
    // SAFETY: the caller's promise.
    unsafe { order.device().launch(&PARTICLES, &entry, grid, &[&positions.raw(), order, points]) }
}

/// Of the leaves with over `limit` particles. It waits.
///
/// # Safety
/// `tree` was built from these keys.
pub(super) unsafe fn crowding<T: Real, const D: usize>(
    tree: Tree<T>,
    keys: &Buffer<u64>,
    limit: u32,
    status: &mut Status<CrowdingStatus>,
) -> Result<CrowdingStatus> {
    let (entry, grid) = (format!("measure_crowding<{}, {D}>", T::CUDA_NAME), Grid::per_item(tree.node_count as usize));
    // SAFETY: the caller's promise.
    unsafe { keys.device().launch(&PARTICLES, &entry, grid, &[&tree, keys, &limit, &status.reset()?])? };
    status.read_unchecked()
}

/// # Safety
/// `tree` was built from these keys and points, and `table` is a curve's table for `D` dimensions. Unless
/// `index_levels` is zero, `is_above` has a zero for each node.
pub(super) unsafe fn rekey<T: Real, const D: usize>(
    tree: Tree<T>,
    points: &Buffer<Point<T>>,
    limit: u32,
    (index_levels, is_above): (u32, &mut Buffer<u8>),
    table: &Buffer<u16>,
    keys: &mut Buffer<u64>,
) -> Result<()> {
    let (device, marks, Tree { links, node_count, .. }) = (points.device(), is_above.ptr_or_null(), tree);
    let (mark, rekey) = (format!("mark_above_subtrees<{D}>"), format!("rekey<{}, {D}>", T::CUDA_NAME));
    let (node_grid, grid) = (Grid::per_item(is_above.len()), Grid::per_item(keys.len()));
    // SAFETY: the caller's promise.
    unsafe {
        device.launch(&PARTICLES, &mark, node_grid, &[&links, &node_count, keys, &limit, &index_levels, &marks])?;
        device.launch(&PARTICLES, &rekey, grid, &[&tree, points, &limit, &index_levels, &marks, table, keys])
    }
}
