//! Launches of `cuda/fold`.

use nearkin_kernels::data::{FaultSlot, POSITIONS_HEADER, Resident, StridedPositions, describe_non_finite};
use nearkin_kernels::source::{ConstPtr, Kernel, Ptr, shared};
use nearkin_kernels::{Arg, Buffer, Grid, Program, Real, Result, WARP_SIZE, program};
use nearkin_warp_prims::{Reduction, Scalar, WARP_HEADER};

use super::quantity::Quantity;
use crate::layout::{NodeBox, TREE_HEADER};
use crate::storage::Shape;

/// The kernel's type for a quantity, which only its entry's name tells.
type Value = ();
/// Room for any one scalar of a quantity.
type Part = [u8; 8];

shared! {
    header DECLARATIONS = "nearkin-octree/fold/gpu.rs", [TREE_HEADER, POSITIONS_HEADER, WARP_HEADER];

    const LANES_PER_LEAF: usize = 4;
    /// A leaf of this many particles is folded in chunks of that size.
    const CHUNK: usize = 1024;
    /// One block of this many threads folds all the top levels, in one launch.
    const TOP_THREADS: u32 = 1024;

    fields BoxPass<T> {
        /// In curve order.
        positions: StridedPositions<T>,
        boxes: Ptr<NodeBox<T>>,
        /// Null if the positions are known to be finite.
        fault: Ptr<FaultSlot>,
    }

    fields QuantityPass {
        of_particles: ConstPtr<Value>,
        /// From curve order to that of `of_particles`. Null if they are the same.
        order: ConstPtr<u32>,
        of_nodes: Ptr<Value>,
        neutral: Part,
    }
}

static UPWARD: Program = program!("fold/upward.cu", DECLARATIONS);

/// A top level has no more nodes than this.
const TOP_NODES: usize = 4096;

/// The chunks, whose values a pass keeps after those of the nodes.
fn chunk_count(shape: &Shape) -> usize {
    let may_have_large_leaves = shape.is_fixed || shape.is_overfull || shape.bucket_size as usize >= CHUNK;
    if may_have_large_leaves { shape.particle_count / CHUNK } else { 0 }
}

/// `fold_leaves` and `fold_levels`, for the pass whose C++ type is `name`.
fn kernels(name: &str, has_chunks: bool) -> [Kernel<'static>; 2] {
    [format!("fold_leaves<{name}, {has_chunks}>"), format!("fold_levels<{name}>")].map(|entry| (&UPWARD, entry))
}

fn box_pass<T: Real>() -> String {
    format!("BoxPass<{}>", T::CUDA_NAME)
}

/// Those that [`boxes`] launches for most trees.
pub(crate) fn box_kernels<T: Real>() -> [Kernel<'static>; 2] {
    kernels(&box_pass::<T>(), false)
}

/// Runs the pass whose C++ type is `name`.
///
/// # Safety
/// `pass` has that type's layout, can read every particle of `shape`, and has a value for each node and chunk.
unsafe fn fold(shape: &Shape, name: &str, pass: &dyn Arg) -> Result<()> {
    let (device, Shape { links, parent_nodes, tile_offsets, .. }) = (shape.device(), shape);
    let (chunks, node_count) = (chunk_count(shape), links.len() as u32);
    let (chunk_grid, grid) = (Grid::per_item(chunks * WARP_SIZE), Grid::per_item(links.len() * LANES_PER_LEAF));
    let [(_, of_leaves), (_, of_levels)] = kernels(name, chunks > 0);
    let pairs_tell = shape.is_fixed && (shape.large_limit() as usize) < CHUNK;
    let pairs = if pairs_tell { shape.large_leaf_pairs.const_ptr() } else { ConstPtr::NULL };
    // SAFETY: the caller's promise.
    unsafe {
        device.launch(
            &UPWARD,
            &format!("fold_chunks<{name}>"),
            chunk_grid,
            &[pass, &node_count, &(chunks as u32), &pairs],
        )?;
        device.launch(&UPWARD, &of_leaves, grid, &[pass, links, &node_count])?;
    }

    let dims = shape.dims as u32;
    if shape.is_fixed {
        let (room, depth, grid) = (parent_nodes.len() as u32, shape.depth() as u32, Grid::per_item(links.len() - 1));
        let args = [pass, links, parent_nodes, &shape.arrivals, &room, &dims, &depth];
        // SAFETY: the caller's promise, and the build cleared an arrival for each internal node.
        return unsafe { device.launch(&UPWARD, &format!("fold_climbing<{name}>"), grid, &args) };
    }

    let tiles = shape.tiles as u32;
    let children = |level: usize| shape.level_starts[level + 2] - shape.level_starts[level + 1];
    let mut done = shape.depth();
    while done > 0 {
        let small_levels = (0..done).rev().take_while(|&level| children(level) <= TOP_NODES).count();
        let grid = if small_levels > 0 { Grid::new(1, TOP_THREADS) } else { Grid::per_item(children(done - 1)) };
        let (first, last) = ((done - small_levels.max(1)) as i32, done as i32 - 1);
        let args = [pass, links, parent_nodes, tile_offsets, &tiles, &dims, &first, &last];
        // SAFETY: the caller's promise, and the levels are above the deepest.
        unsafe { device.launch(&UPWARD, &of_levels, grid, &args)? };
        done = first as usize;
    }
    Ok(())
}

/// `positions` has each particle of the shape, in curve order. With `checks`, the boxes record the first not finite.
pub(crate) fn boxes<T: Real>(
    shape: &Shape,
    positions: Resident<T>,
    checks: bool,
    boxes: &mut Buffer<NodeBox<T>>,
) -> Result<()> {
    boxes.resize_for_overwrite(shape.links.len() + chunk_count(shape))?;
    let fault = if checks { boxes.arm_fault_slot(describe_non_finite)? } else { Ptr::NULL };
    let pass = BoxPass { positions: positions.raw(), boxes: boxes.ptr(), fault };
    // SAFETY: there is a position for each particle, and the boxes were just sized.
    unsafe { fold(shape, &box_pass::<T>(), &pass)? };
    boxes.truncate(shape.links.len());
    Ok(())
}

pub(super) fn quantity<V: Quantity>(
    shape: &Shape,
    of_particles: &Buffer<V>,
    order: Option<&Buffer<u32>>,
    reduction: Reduction,
    of_nodes: &mut Buffer<V>,
) -> Result<()> {
    of_nodes.resize_for_overwrite(shape.links.len() + chunk_count(shape))?;
    let name =
        format!("QuantityPass<{}, {}>", V::Part::cuda_reduction(reduction), size_of::<V>() / size_of::<V::Part>());
    let (order, mut neutral) = (order.map_or(ConstPtr::NULL, Buffer::const_ptr), Part::default());
    neutral[..size_of::<V::Part>()].copy_from_slice(bytemuck::bytes_of(&V::Part::identity(reduction)));
    let pass =
        QuantityPass { of_particles: of_particles.const_ptr().cast(), order, of_nodes: of_nodes.ptr().cast(), neutral };
    // SAFETY: `super::quantity` checked the values, and those of the nodes were just sized.
    unsafe { fold(shape, &name, &pass)? };
    of_nodes.truncate(shape.links.len());
    Ok(())
}
