//! The launch of `cuda/locate`.

use nearkin_kernels::data::{POSITIONS_HEADER, Resident, describe_non_finite};
use nearkin_kernels::{Buffer, Grid, Program, Real, Result, program};

use crate::layout::TREE_HEADER;
use crate::storage::Nodes;

static PROGRAM: Program = program!("locate/nearest_leaf.cu", TREE_HEADER, POSITIONS_HEADER);

pub(crate) fn find_leaves<T: Real>(nodes: &Nodes<T>, points: Resident<T>, leaves: &mut Buffer<u32>) -> Result<()> {
    let (tree, parents, fault) =
        (nodes.kernel_arg(), &nodes.shape.parent_nodes, leaves.arm_fault_slot(describe_non_finite)?);
    leaves.inherit_fault(&nodes.boxes)?;
    let (entry, grid) = (format!("find_leaves<{}>", T::CUDA_NAME), Grid::per_item(points.len()));
    // SAFETY: the tree is built, and `leaves` has an entry for each point, on its device.
    unsafe { leaves.device().launch(&PROGRAM, &entry, grid, &[&tree, parents, &points.raw(), leaves, &fault]) }
}
