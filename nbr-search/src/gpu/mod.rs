//! Launches and buffers.

pub(crate) mod histogram;
pub(crate) mod ingest;
mod job;
pub(crate) mod list;
pub(crate) mod nearest;
pub(crate) mod search;
pub(crate) mod sums;

use nearkin_kernels::internal::POSITIONS_HEADER;
use nearkin_kernels::{Device, Header, Real};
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

/// What the launches keep between queries.
#[derive(Debug)]
pub(crate) struct Scratch<T> {
    pub search: search::Scratch,
    sums: sums::Scratch<T>,
    histogram: histogram::Scratch,
    nearest: nearest::Scratch,
}

impl<T: Real> Scratch<T> {
    pub fn new(device: &Device) -> Self {
        Self {
            search: search::Scratch::new(device),
            sums: sums::Scratch::new(device),
            histogram: histogram::Scratch::new(device),
            nearest: nearest::Scratch::new(device),
        }
    }
}
