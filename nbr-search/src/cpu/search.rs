//! One attempt at a list.

use nearkin_kernels::{Real, Result};

use super::job::Job;
use super::output::Output;
use super::precompiled::precompiled;
use super::rows::Finder;
use super::share::{Share, share_groups};
use crate::NeighborList;
use crate::plan::Outcome;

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
