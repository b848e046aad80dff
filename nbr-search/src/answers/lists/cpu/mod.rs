//! Lists on the CPU: one attempt, and the sample that sizes a new list so that its first search is seldom repeated.

pub(crate) mod export;
pub(crate) mod finished;
mod output;
mod rows;

use nearkin_kernels::{Buffer, Pod, Real, Result, precompiled};

use self::output::ListWriter;
use self::rows::ListWorker;
use super::storage::ListStorage;
use crate::candidates::group::threads::{Sampling, share_groups};
use crate::candidates::tree::least_pairs::least_pairs;
use crate::plan::Outcome;
use crate::plan::cpu::HostPlan;

/// An attempt begins with a lower bound if its limit allows this many pairs for each row, and the second number in all.
const WORTH_BOUNDING: [u64; 2] = [1 << 10, 1 << 28];

/// One attempt at filling `list`, which was begun for the plan.
pub(crate) fn search<T: Real, const D: usize>(
    plan: &HostPlan<T>,
    list: &mut ListStorage<T, D>,
    limit: u64,
    sampling: Sampling,
) -> Result<Outcome> {
    // A limit that is only a multiple of the list's room says that the list has been filled before.
    let may_not_fit = list.has_pairs() && limit > 2 * list.capacity();
    if may_not_fit && limit > WORTH_BOUNDING[1].max(WORTH_BOUNDING[0] * list.counts.len() as u64) {
        let seen = least_pairs(plan)?;
        if seen > limit {
            return Ok(Outcome { seen, ..Outcome::default() });
        }
    }
    let output = ListWriter::new(list, plan.shift_dims, limit)?;
    let outcome = search_into(plan, &output, sampling)?;
    let (seen, pairs) = output.totals();
    Ok(Outcome { seen, pairs, slots: pairs, ..outcome })
}

precompiled! {
    fn search_into<T>(plan: &HostPlan<T>, output: &ListWriter, sampling: Sampling) -> Result<Outcome> {
        share_groups(plan, sampling, &|| Box::new(ListWorker::new(output)))
    }
}

/// A sample is made of runs of this many targets...
const RUN_SIZE: usize = 8;
/// ...about this many of them...
const RUNS: usize = 512;
/// ...but at least and at most this far apart.
const STRIDES: [usize; 2] = [256, 1024];
/// A list of up to this many pairs is cheap to trim, and fits any memory.
const SMALL_LIST: u64 = 1 << 22;

/// Reserves room by a sample, if the list has none. Returns whether it did, and so whether to [`trim`] it afterward.
pub(crate) fn reserve_by_sample<T: Real, const D: usize>(
    plan: &HostPlan<T>,
    list: &mut ListStorage<T, D>,
) -> Result<bool> {
    let rows = list.counts.len();
    if !list.has_pairs() || list.capacity() > 0 || rows <= RUN_SIZE {
        return Ok(false);
    }
    let sampling = Sampling { size: RUN_SIZE, stride: (rows / RUNS).clamp(STRIDES[0], STRIDES[1]) };
    // The whole search reports any fault: it finds the first.
    let try_up_to = |list: &mut _, limit| search(plan, list, limit, sampling).ok().filter(|all| all.long_row.is_none());
    let Some(mut sample) = try_up_to(list, SMALL_LIST) else { return Ok(false) };
    if sample.seen > SMALL_LIST {
        let limit = list.most_pairs()?;
        let Some(whole) = try_up_to(list, limit) else { return Ok(false) };
        if whole.seen > limit {
            return Err(list.too_large(whole.seen, true));
        }
        sample = whole;
    }
    let sampled = rows / sampling.stride * RUN_SIZE + (rows % sampling.stride).min(RUN_SIZE);
    let pairs = (sample.pairs - sample.longest_row) as f64 / (sampled - 1) as f64 * rows as f64;
    let spare = (0.12 * pairs).max((3.0 * pairs).min(SMALL_LIST as f64 - pairs));
    // A guess that does not fit says nothing about the list itself.
    let slots = ((pairs + spare) as u64).saturating_add(sample.longest_row + 8 * rows as u64);
    let _ = list.expect_room(slots).and_then(|()| list.reserve(slots));
    Ok(true)
}

/// Gives back the room of a finished list beyond a quarter more than its pairs, and eight slots for each row.
pub(crate) fn trim<T: Real, const D: usize>(list: &mut ListStorage<T, D>) {
    let pairs = list.arrays.indices.len();
    if list.arrays.indices.capacity() > pairs + pairs / 4 + 8 * list.counts.len() {
        // Without the memory for a copy, the list is as good with the room that it has.
        let _ = shrink(&mut list.arrays.indices).and_then(|()| shrink(&mut list.arrays.shifts));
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
