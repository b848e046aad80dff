//! The CUDA headers: what the lanes of a warp, the threads of a block and the blocks of a launch can do together.

use nearkin_kernels::{Header, header};

/// `nearkin/warp.cuh`: what the lanes of a warp can do together, for your own [`Program`](crate::Program).
///
/// All 32 lanes must make each call together, and all get a result. The names are in the namespace `nearkin`, and the
/// header's [text](Header::text) documents each. `examples/own_kernel.rs` uses it.
///
/// | Kind | Names |
/// |---|---|
/// | Shuffles of any plain type | `shuffle`, `shuffle_xor`, `shuffle_up`, `shuffle_down` |
/// | Votes | `warp_ballot`, `warp_any`, `warp_all`, `warp_count`, `warp_rank` |
/// | Reductions | `warp_reduce` with `Sum`, `Min`, `Max` or your own; `warp_sum`, `warp_min`, `warp_max`, `warp_or` |
/// | Scans | `warp_inclusive_sum`, `warp_exclusive_sum`, `warp_inclusive_scan`, `warp_exclusive_scan` |
/// | Segmented scans | `warp_segmented_inclusive_scan`, `warp_segmented_exclusive_scan` |
/// | Moving values | `warp_compact`, `warp_spread` |
/// | From a range in each lane to full warps of indices | `RangeExpander` |
pub const WARP_HEADER: Header = Header::new("nearkin/warp.cuh", include_str!("../cuda/warp.cuh"), &[]);

/// `nearkin/block.cuh`: reductions and scans across a block, for your own kernel. It includes [`WARP_HEADER`].
///
/// It has `block_reduce`, `block_inclusive_sum`, `block_exclusive_sum`, `block_inclusive_scan` and
/// `block_exclusive_scan`. All threads of the block must make each call together, with a `__shared__ BlockScratch<T>`
/// that is free again on return, and all get a result.
pub const BLOCK_HEADER: Header = Header::new("nearkin/block.cuh", include_str!("../cuda/block.cuh"), &[WARP_HEADER]);

/// `nearkin-warp-prims/grid.cuh`: how the blocks of one launch take turns. It includes [`BLOCK_HEADER`].
///
/// It has `take_ticket`, `take_only_ticket` and `is_last_to_arrive`, and the `TileDescriptor` of a decoupled look-back.
pub const GRID_HEADER: Header = header!("grid.cuh", BLOCK_HEADER);

/// The bits of a `TileDescriptor` of [`GRID_HEADER`].
pub(crate) type TileDescriptor = u64;
