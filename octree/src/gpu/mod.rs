//! Launches and buffers.

pub(crate) mod link;
pub(crate) mod particles;
pub(crate) mod upward;

use nearkin_kernels::Header;
use nearkin_kernels::data::POSITIONS_HEADER;
use nearkin_sfc::internal::CURVE_HEADER;
use nearkin_warp_prims::WARP_HEADER;

use crate::layout::TREE_HEADER;

const HEADERS: &[Header] = &[TREE_HEADER, CURVE_HEADER, POSITIONS_HEADER, WARP_HEADER];

/// The block size of kernels that do not care.
const THREADS: u32 = 256;
