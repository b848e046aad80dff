//! Launches and buffers.

pub(crate) mod histogram;
pub(crate) mod ingest;
mod job;
pub(crate) mod list;
pub(crate) mod nearest;
mod schedule;
pub(crate) mod search;
pub(crate) mod sums;

use nearkin_kernels::data::POSITIONS_HEADER;
use nearkin_kernels::{Buffer, Device, Header, Real};
use nearkin_octree::WALK_HEADER;

use crate::function::FUNCTION_HEADER;

const HEADERS: &[Header] = &[
    Header::new("nearkin/job.cuh", include_str!("../../cuda/job.cuh"), &[WALK_HEADER, POSITIONS_HEADER]),
    Header::new("nearkin/frame.cuh", include_str!("../../cuda/frame.cuh"), &[]),
    Header::new("nearkin/tile.cuh", include_str!("../../cuda/tile.cuh"), &[]),
    Header::new("nearkin/probe.cuh", include_str!("../../cuda/probe.cuh"), &[]),
    Header::new("nearkin/scene.cuh", include_str!("../../cuda/scene.cuh"), &[]),
    Header::new("nearkin/rows.cuh", include_str!("../../cuda/rows.cuh"), &[]),
    Header::new("nearkin/pile.cuh", include_str!("../../cuda/pile.cuh"), &[]),
    Header::new("nearkin/group.cuh", include_str!("../../cuda/group.cuh"), &[]),
    Header::new("nearkin/schedule.cuh", include_str!("../../cuda/schedule.cuh"), &[]),
    Header::new("nearkin/visit.cuh", include_str!("../../cuda/visit.cuh"), &[]),
    Header::new("nearkin/sums.cuh", include_str!("../../cuda/sums.cuh"), &[FUNCTION_HEADER]),
    Header::new("nearkin/guess.cuh", include_str!("../../cuda/guess.cuh"), &[]),
    Header::new("nearkin/heap.cuh", include_str!("../../cuda/heap.cuh"), &[]),
    Header::new("nearkin/lone.cuh", include_str!("../../cuda/lone.cuh"), &[]),
    Header::new("nearkin/list.cuh", include_str!("../../cuda/list.cuh"), &[]),
];

/// The block size of kernels that do not care.
const THREADS: u32 = 256;
const WARP_SIZE: usize = 32;

/// What the launches keep between queries.
#[derive(Debug)]
pub(crate) struct Scratch<T> {
    schedule: schedule::Schedule,
    part_counts: Buffer<u32>,
    sums: sums::Scratch<T>,
    heaps: Buffer<u64>,
}

impl<T: Real> Scratch<T> {
    pub fn new(device: &Device) -> Self {
        Self {
            schedule: schedule::Schedule::new(device),
            part_counts: Buffer::new(device),
            sums: sums::Scratch::new(device),
            heaps: Buffer::new(device),
        }
    }
}
