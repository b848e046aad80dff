//! Launches and buffers.

pub(crate) mod link;
pub(crate) mod particles;
pub(crate) mod upward;

use nearkin_kernels::Header;
use nearkin_kernels::internal::POSITIONS_HEADER;
use nearkin_sfc::internal::{CURVE_HEADER, LATTICE_HEADER};
use nearkin_warp_prims::WARP_HEADER;

const TREE_HEADER: Header = Header::new("nearkin/tree.cuh", include_str!("../../cuda/tree.cuh"), &[LATTICE_HEADER]);

/// `nearkin/walk.cuh`, with which your own kernel walks a tree. It brings `nearkin/warp.cuh` along.
///
/// ```cpp
#[doc = include_str!("../../cuda/walk.cuh")]
/// ```
pub const WALK_HEADER: Header =
    Header::new("nearkin/walk.cuh", include_str!("../../cuda/walk.cuh"), &[TREE_HEADER, WARP_HEADER]);

const HEADERS: &[Header] = &[TREE_HEADER, CURVE_HEADER, POSITIONS_HEADER, WARP_HEADER];

/// The block size of kernels that do not care.
const THREADS: u32 = 256;
