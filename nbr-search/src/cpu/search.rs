//! One attempt at a list.

use nearkin_kernels::{Real, Result};

use super::job::Job;
use super::least_pairs::least_pairs;
use super::output::Output;
use super::precompiled::precompiled;
use super::rows::Finder;
use super::share::{Share, share_groups};
use crate::NeighborList;
use crate::plan::Outcome;

/// An attempt begins with a lower bound if its limit allows this many pairs for each row, and the second number in all.
const WORTH_BOUNDING: [u64; 2] = [1 << 10, 1 << 28];

/// One attempt at filling `list`, which was begun for the job's plan.
pub(crate) fn search<T: Real, const D: usize>(
    job: &Job<T>,
    list: &mut NeighborList<T, D>,
    limit: u64,
) -> Result<Outcome> {
    search_share(job, list, limit, Share::ALL)
}

pub(super) fn search_share<T: Real, const D: usize>(
    job: &Job<T>,
    list: &mut NeighborList<T, D>,
    limit: u64,
    share: Share,
) -> Result<Outcome> {
    // A limit that is only a multiple of the list's room says that the list has been filled before.
    let may_not_fit = list.has_pairs() && limit > 2 * list.capacity();
    if may_not_fit && limit > WORTH_BOUNDING[1].max(WORTH_BOUNDING[0] * list.rows() as u64) {
        let seen = least_pairs(job)?;
        if seen > limit {
            return Ok(Outcome { seen, ..Outcome::default() });
        }
    }
    let output = Output::new(list, job.shift_dims, limit)?;
    let outcome = search_into(job, &output, share)?;
    let (seen, pairs) = output.totals();
    Ok(Outcome { seen, pairs, slots: pairs, ..outcome })
}

precompiled! {
    fn search_into<T>(job: &Job<T>, output: &Output, share: Share) -> Result<Outcome> {
        share_groups(job, share, &|level| Box::new(Finder::new(level, output)))
    }
}
