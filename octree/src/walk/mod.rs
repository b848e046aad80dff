//! The descent that every query shares: [`WALK_HEADER`] for a warp, and [`HostTree::walk`] for a thread of the CPU.

pub(crate) mod cpu;

use nearkin_kernels::Header;
use nearkin_warp_prims::WARP_HEADER;

pub use self::cpu::{HostTree, Visitor};
use crate::layout::TREE_HEADER;

/// `nearkin/walk.cuh`, with which your own kernel walks a tree. It brings `nearkin/warp.cuh` along.
///
/// One warp walks the tree for a group of up to 32 nearby targets, testing 32 nodes a round.
/// `examples/own_walk.rs` launches this kernel, with [`Octree::kernel_arg`](crate::Octree::kernel_arg) as `tree`:
///
/// ```cpp
#[doc = include_str!("../../examples/own_walk.cu")]
/// ```
///
/// All 32 lanes must call `group_box`, make the `Walk` and call its methods together. These are the names for users;
/// the rest of the header may change in any release.
///
/// | Name | Meaning |
/// |---|---|
/// | `Vec3<T>` | `x`, `y` and `z`, with `+`, `-` and `dot`. Axes beyond the tree's last dimension are zero |
/// | `Box<T>` | Corners `lo` and `hi`. `gap(other)` is the distance along each axis, or zero where the two overlap |
/// | `group_box(position)` | The box around all lanes' positions. A lane with no target repeats another's |
/// | `WalkStack<>` | One warp's shared memory. It cannot overflow, and is free again once the walk ends or is abandoned |
/// | `walk.keep_to(first, last)` | Before `next`: leaves out the particles outside `first..last` in curve order |
/// | `walk.next(open, candidate)` | Gives up to 32 particles of the opened leaves, in the same order on every run, or returns false at the end |
/// | `open(active, node, box)` | Called by all lanes together. Each `active` lane has another node that is not empty, numbered as in [`Octree::nodes`](crate::Octree::nodes), and returns whether to look inside. The root may be opened unasked |
pub const WALK_HEADER: Header =
    Header::new("nearkin/walk.cuh", include_str!("../../cuda/walk.cuh"), &[TREE_HEADER, WARP_HEADER]);
