//! Launches for `particles.cu` and `nearest_leaf.cu`. In each, `tree` is a live tree of `T` on the buffers' device.

use nearkin_kernels::data::Resident;
use nearkin_kernels::{Buffer, Grid, Program, Real, Result};

use super::{HEADERS, THREADS};
use crate::crowding::Crowding;
use crate::layout::{Point, Tree};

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

/// Of the leaves with over `crowd` particles. It waits.
///
/// # Safety
/// `tree` was built from these keys.
pub(crate) unsafe fn crowding<T: Real, const D: usize>(
    tree: Tree<T>,
    keys: &Buffer<u64>,
    crowd: u32,
    sums: &mut Buffer<Crowding>,
) -> Result<Crowding> {
    sums.resize_filled(1, 0)?;
    let (entry, grid) =
        (format!("measure_crowding<{}, {D}>", T::CUDA_NAME), Grid::covering(tree.node_count as usize, THREADS));
    // SAFETY: the caller's promise, and `sums` was just sized.
    unsafe { sums.device().launch(&PARTICLES, &entry, grid, &[&tree, keys, &crowd, sums])? };
    sums.read_one(0)
}

/// # Safety
/// `tree` was built from these keys and points, and `table` is a curve's table for `D` dimensions. Unless
/// `index_levels` is zero, `is_above` has a zero for each node.
pub(crate) unsafe fn rekey<T: Real, const D: usize>(
    tree: Tree<T>,
    points: &Buffer<Point<T>>,
    crowd: u32,
    (index_levels, is_above): (u32, &mut Buffer<u8>),
    table: &Buffer<u16>,
    keys: &mut Buffer<u64>,
) -> Result<()> {
    let (device, marks) = (points.device(), is_above.address_or_null());
    let (mark, rekey) = (format!("mark_above_subtrees<{D}>"), format!("rekey<{}, {D}>", T::CUDA_NAME));
    let (node_grid, grid) = (Grid::covering(is_above.len(), THREADS), Grid::covering(keys.len(), THREADS));
    // SAFETY: the caller's promise.
    unsafe {
        device.launch(
            &PARTICLES,
            &mark,
            node_grid,
            &[&tree.links, &tree.node_count, keys, &crowd, &index_levels, &marks],
        )?;
        device.launch(&PARTICLES, &rekey, grid, &[&tree, points, &crowd, &index_levels, &marks, table, keys])
    }
}

/// # Safety
/// `parent_nodes` are those of `tree`, `nodes` has an entry for each point, and `fault` is a fault slot.
pub(crate) unsafe fn find_leaves<T: Real>(
    tree: Tree<T>,
    parent_nodes: &Buffer<u32>,
    points: Resident<T>,
    nodes: &mut Buffer<u32>,
    fault: u64,
) -> Result<()> {
    let (entry, grid) = (format!("find_leaves<{}>", T::CUDA_NAME), Grid::covering(points.len(), THREADS));
    // SAFETY: the caller's promise.
    unsafe { nodes.device().launch(&NEAREST_LEAF, &entry, grid, &[&tree, parent_nodes, &points.raw(), nodes, &fault]) }
}
