//! The search on all cores, in SIMD that is chosen at run time.
//!
//! A group of targets walks the tree once and culls the particles that it meets. Each team within it culls those
//! candidates again, and each target tests what is left. A list stores the hits. Sums, histograms and the nearest
//! measure them, one target at a time.

mod candidates;
mod cull;
pub(crate) mod export;
mod frame;
mod group;
pub(crate) mod histogram;
pub(crate) mod ingest;
pub(crate) mod job;
mod least_pairs;
pub(crate) mod list;
mod measure;
pub(crate) mod nearest;
mod output;
mod pairs;
pub(crate) mod pile;
mod precompiled;
mod progress;
mod rows;
pub(crate) mod search;
mod share;
pub(crate) mod sizing;
pub(crate) mod sums;
mod sweep;
mod tiles;

use bytemuck::Pod;
use nearkin_kernels::Result;
use nearkin_kernels::host::reserve;

/// The fewest particles or rows worth a task of their own, where each takes a few nanoseconds.
const GRAIN: usize = 1 << 12;

/// Fills up `values` with zeros, to at least `len`.
#[inline(always)]
fn grow<V: Pod>(values: &mut Vec<V>, len: usize) -> Result<()> {
    if let Some(more @ 1..) = len.checked_sub(values.len()) {
        reserve(values, more)?;
        values.resize(len, V::zeroed());
    }
    Ok(())
}

/// Starts to fetch an address into the second-level cache, where the CPU has a way to ask.
#[inline(always)]
fn prefetch(_address: usize) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 CPU has the instruction, and it accesses no memory, whatever the address.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T1>(std::ptr::without_provenance(_address));
    }
}
