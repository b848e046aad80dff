//! Launches and buffers.

pub(crate) mod ingest;
mod job;
pub(crate) mod list;
pub(crate) mod search;

use nearkin_kernels::Header;
use nearkin_kernels::internal::POSITIONS_HEADER;
use nearkin_octree::WALK_HEADER;

const HEADERS: &[Header] = &[
    Header::new("nearkin/job.cuh", include_str!("../../cuda/job.cuh"), &[WALK_HEADER, POSITIONS_HEADER]),
    Header::new("nearkin/frame.cuh", include_str!("../../cuda/frame.cuh"), &[]),
    Header::new("nearkin/tile.cuh", include_str!("../../cuda/tile.cuh"), &[]),
    Header::new("nearkin/probe.cuh", include_str!("../../cuda/probe.cuh"), &[]),
    Header::new("nearkin/scene.cuh", include_str!("../../cuda/scene.cuh"), &[]),
    Header::new("nearkin/rows.cuh", include_str!("../../cuda/rows.cuh"), &[]),
    Header::new("nearkin/group.cuh", include_str!("../../cuda/group.cuh"), &[]),
    Header::new("nearkin/list.cuh", include_str!("../../cuda/list.cuh"), &[]),
];

/// The block size of kernels that do not care.
const THREADS: u32 = 256;
const WARP_SIZE: usize = 32;
