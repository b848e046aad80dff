//! Launches for `particles.cu` and `nearest_leaf.cu`. In each, `tree` is a live tree of `T` on the buffers' device.

use nearkin_kernels::internal::{BufferExt, Resident};
use nearkin_kernels::{Buffer, Grid, Program, Real, Result};

use super::{HEADERS, THREADS};
use crate::layout::{Point, TreeArg};

static PARTICLES: Program = Program::new("particles.cu", include_str!("../../cuda/particles.cu"), HEADERS);
static NEAREST_LEAF: Program = Program::new("nearest_leaf.cu", include_str!("../../cuda/nearest_leaf.cu"), HEADERS);

/// # Safety
/// `order` is a permutation of the positions, and `points` is as long.
pub(crate) unsafe fn gather_points<T: Real>(
    positions: Resident<T>,
    order: &Buffer<u32>,
    points: &mut Buffer<Point<T>>,
) -> Result<()> {
    let (entry, grid) = (format!("gather_points<{}>", T::CUDA_NAME), Grid::covering(order.len(), THREADS));
    // SAFETY: the caller's promise.
    unsafe { order.device().launch(&PARTICLES, &entry, grid, &[&positions.raw(), order, points]) }
}

/// The sum of the squares of the crowded leaves' counts. It waits.
///
/// # Safety
/// See the module's docs.
pub(crate) unsafe fn crowding<T: Real>(tree: TreeArg, crowd: u32, pairs: &mut Buffer<u64>) -> Result<u64> {
    pairs.resize_filled(1, 0)?;
    let (entry, grid) =
        (format!("measure_crowding<{}>", T::CUDA_NAME), Grid::covering(tree.node_count as usize, THREADS));
    // SAFETY: the caller's promise, and `pairs` holds one counter.
    unsafe { pairs.device().launch(&PARTICLES, &entry, grid, &[&tree, &crowd, pairs])? };
    pairs.read_one(0)
}

/// # Safety
/// `tree` was built from these keys and points, and `table` is a curve's table for `D` dimensions.
pub(crate) unsafe fn rekey<T: Real, const D: usize>(
    tree: TreeArg,
    points: &Buffer<Point<T>>,
    crowd: u32,
    index_levels: u32,
    table: &Buffer<u16>,
    keys: &mut Buffer<u64>,
) -> Result<()> {
    let (entry, grid) = (format!("rekey<{}, {D}>", T::CUDA_NAME), Grid::covering(keys.len(), THREADS));
    // SAFETY: the caller's promise.
    unsafe { points.device().launch(&PARTICLES, &entry, grid, &[&tree, points, &crowd, &index_levels, table, keys]) }
}

/// # Safety
/// `parent_nodes` are those of `tree`, `nodes` has an entry for each point, and `fault` is a fault slot.
pub(crate) unsafe fn find_leaves<T: Real>(
    tree: TreeArg,
    parent_nodes: &Buffer<u32>,
    points: Resident<T>,
    nodes: &mut Buffer<u32>,
    fault: u64,
) -> Result<()> {
    let (entry, grid) = (format!("find_leaves<{}>", T::CUDA_NAME), Grid::covering(points.len(), THREADS));
    // SAFETY: the caller's promise.
    unsafe { nodes.device().launch(&NEAREST_LEAF, &entry, grid, &[&tree, parent_nodes, &points.raw(), nodes, &fault]) }
}
