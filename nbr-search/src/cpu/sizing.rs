//! Sizes a list that has no room yet, so that its first search is seldom repeated and leaves little room unused.

use bytemuck::Pod;
use nearkin_kernels::{Buffer, Real, Result};

use super::job::Job;
use super::search::search_share;
use super::share::Share;
use crate::NeighborList;

/// A sample is made of runs of this many targets...
const RUN_SIZE: usize = 8;
/// ...about this many of them...
const RUNS: usize = 512;
/// ...but at least and at most this far apart.
const STRIDES: [usize; 2] = [256, 1024];
/// A list of up to this many pairs is cheap to trim, and fits any memory.
const SMALL_LIST: u64 = 1 << 22;

/// Reserves room by a sample, if the list has none. Returns whether it did, and so whether to [`trim`] it afterward.
pub(crate) fn reserve_by_sample<T: Real, const D: usize>(job: &Job<T>, list: &mut NeighborList<T, D>) -> Result<bool> {
    let rows = list.rows();
    if !list.has_pairs() || list.capacity() > 0 || rows <= RUN_SIZE {
        return Ok(false);
    }
    let share = Share { size: RUN_SIZE, stride: (rows / RUNS).clamp(STRIDES[0], STRIDES[1]) };
    // The whole search reports any fault: it finds the first.
    let Ok(mut sample) = search_share(job, list, SMALL_LIST, share) else { return Ok(false) };
    if sample.long_row.is_some() {
        return Ok(false);
    }
    if sample.seen > SMALL_LIST {
        let limit = list.most_pairs()?;
        let Ok(whole) = search_share(job, list, limit, share) else { return Ok(false) };
        if whole.long_row.is_some() {
            return Ok(false);
        } else if whole.seen > limit {
            return Err(list.too_large(whole.seen, true));
        }
        sample = whole;
    }
    let sampled = rows / share.stride * RUN_SIZE + (rows % share.stride).min(RUN_SIZE);
    let pairs = (sample.pairs - sample.longest_row) as f64 / (sampled - 1) as f64 * rows as f64;
    let spare = (0.12 * pairs).max((3.0 * pairs).min(SMALL_LIST as f64 - pairs));
    // A guess that does not fit says nothing about the list itself.
    let slots = ((pairs + spare) as u64).saturating_add(sample.longest_row + 8 * rows as u64);
    let _ = list.expect_room(slots, false).and_then(|()| list.reserve(slots));
    Ok(true)
}

/// Gives back the room of a finished list beyond a quarter more than its pairs, and eight slots for each row.
pub(crate) fn trim<T: Real, const D: usize>(list: &mut NeighborList<T, D>) {
    let pairs = list.columns.indices.len();
    if list.columns.indices.capacity() > pairs + pairs / 4 + 8 * list.rows() {
        // Without the memory for a copy, the list is as good with the room that it has.
        let _ = shrink(&mut list.columns.indices).and_then(|()| shrink(&mut list.columns.shifts));
    }
}

/// Leaves a little headroom, for the steps that follow.
fn shrink<V: Pod>(buffer: &mut Buffer<V>) -> Result<()> {
    let mut smaller = Buffer::new(buffer.device());
    smaller.resize_for_overwrite(buffer.len() + buffer.len() / 16)?;
    smaller.copy_from(buffer)?;
    *buffer = smaller;
    Ok(())
}
