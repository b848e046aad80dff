//! The search on all cores, in SIMD that is chosen at run time. It has the GPU's shape: walk, cull, tile.

pub(crate) mod export;
mod frame;
mod group;
pub(crate) mod ingest;
pub(crate) mod job;
pub(crate) mod list;
pub(crate) mod search;
mod tiles;

/// The fewest particles or rows worth a task of their own, where each takes a few nanoseconds.
const GRAIN: usize = 1 << 12;
