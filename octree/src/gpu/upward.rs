//! Launches for `upward.cu`.

use bytemuck::{Pod, Zeroable};
use nearkin_kernels::data::{Resident, StridedPositions};
use nearkin_kernels::{Arg, Buffer, Grid, Program, Real, Result};

use super::link::Linker;
use super::{HEADERS, THREADS};
use crate::layout::NodeBox;
use crate::shape::Shape;

static UPWARD: Program = Program::new("upward.cu", include_str!("../../cuda/upward.cu"), HEADERS);

/// Mirrors `upward.cu`.
const LANES_PER_LEAF: usize = 4;
const CHUNK: usize = 1024;
/// One block of this many threads folds all the top levels, in one launch...
const TOP_THREADS: u32 = 1024;
/// ...as long as each has no more children than this.
const TOP_CHILDREN: usize = 4096;

/// The values that a pass needs room for after those of the nodes, and overwrites.
pub(crate) fn spare_values(shape: &Shape, linker: &Linker) -> usize {
    let may_have_large_leaves = linker.is_overfull || shape.bucket_size as usize >= CHUNK;
    if may_have_large_leaves { linker.particle_count / CHUNK } else { 0 }
}

/// Runs the pass whose C++ type is `name`.
///
/// # Safety
/// `pass` has that type's layout, and can read every particle and read and write every node of `shape`, which
/// `linker` built last, and the [`spare_values`].
pub(crate) unsafe fn fold(shape: &Shape, linker: &Linker, dims: usize, name: &str, pass: &dyn Arg) -> Result<()> {
    let (device, nodes) = (shape.links.device(), shape.links.len());
    let grid = Grid::covering(nodes * LANES_PER_LEAF, THREADS);
    let (chunks, node_count) = (spare_values(shape, linker), nodes as u32);
    // SAFETY: the caller's promise.
    unsafe {
        let chunk_grid = Grid::covering(chunks * 32, THREADS);
        device.launch(&UPWARD, &format!("fold_chunks<{name}>"), chunk_grid, &[pass, &node_count, &(chunks as u32)])?;
        device.launch(
            &UPWARD,
            &format!("fold_leaves<{name}, {}>", chunks > 0),
            grid,
            &[pass, &shape.links, &node_count],
        )?;
    }

    let (entry, tiles, dims_arg) = (format!("fold_levels<{name}>"), linker.tiles as u32, dims as u32);
    let fold_levels = |grid: Grid, first: usize, last: usize| {
        // SAFETY: the caller's promise, and the levels are above the deepest.
        unsafe {
            device.launch(
                &UPWARD,
                &entry,
                grid,
                &[
                    pass,
                    &shape.links,
                    &shape.parent_nodes,
                    &linker.offsets,
                    &tiles,
                    &dims_arg,
                    &(first as i32),
                    &(last as i32),
                ],
            )
        }
    };
    let children = |level: usize| shape.parents_at(level, dims).len() << dims;
    let mut done = shape.depth();
    while done > 0 {
        let small_levels = (0..done).rev().take_while(|&level| children(level) <= TOP_CHILDREN).count();
        let grid =
            if small_levels > 0 { Grid::new(1, TOP_THREADS) } else { Grid::covering(children(done - 1), THREADS) };
        let first = done - small_levels.max(1);
        fold_levels(grid, first, done - 1)?;
        done = first;
    }
    Ok(())
}

/// Mirrors `upward.cu`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct BoxPass {
    positions: StridedPositions<f32>,
    boxes: u64,
    fault: u64,
}

/// The tight box of each node.
///
/// # Safety
/// There is a position for each particle of `shape` and a box for each node and spare value. `fault` is a fault slot, or null.
pub(crate) unsafe fn boxes<T: Real>(
    shape: &Shape,
    linker: &Linker,
    dims: usize,
    positions: Resident<T>,
    boxes: &mut Buffer<NodeBox<T>>,
    fault: u64,
) -> Result<()> {
    let pass = BoxPass { positions: bytemuck::cast(positions.raw()), boxes: boxes.address(), fault };
    // SAFETY: the caller's promise.
    unsafe { fold(shape, linker, dims, &format!("BoxPass<{}>", T::CUDA_NAME), &pass) }
}
