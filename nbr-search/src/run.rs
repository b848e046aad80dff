//! One query by radius, from its plan to its finished list, on either device.

use nearkin_kernels::internal::BufferExt;
use nearkin_kernels::{Real, Result};

use crate::plan::{Outcome, Plan};
use crate::prepare::prepare;
use crate::{NeighborList, Query, Search, cpu, gpu};

/// A list is searched for at least this many pairs before anyone asks how much memory there is.
const FIRST_LIMIT: u64 = 1 << 22;

pub(crate) fn run<T: Real, const D: usize>(
    search: &mut Search<T, D>,
    query: &Query<T, D>,
    list: &mut NeighborList<T, D>,
) -> Result<()> {
    let (plan, work) = prepare(search, query, false)?;
    list.begin(plan.targets().len(), &plan.form, plan.stores_shifts())?;
    let mut is_size_guessed = false;
    let outcome = if list.device().is_cpu() {
        cpu::ingest::prepare_radii(&plan, &mut work.source_radii)?;
        let job = cpu::job::Job::new(&plan, &work.source_radii)?;
        is_size_guessed = cpu::sizing::reserve_by_sample(&job, list)?;
        search_until_it_fits(list, |list, limit| cpu::search::search(&job, list, limit))?
    } else {
        search_until_it_fits(list, |list, limit| {
            gpu::search::search(&plan, &mut work.source_radii, &mut work.gpu, list, limit)
        })?
    };
    list.finish(&outcome, plan.method)?;
    if is_size_guessed {
        cpu::sizing::trim(list);
    }
    complete_rows(&plan, list)
}

/// Repeats a search that gave up too early or outgrew its list. That takes three attempts at most.
fn search_until_it_fits<T: Real, const D: usize>(
    list: &mut NeighborList<T, D>,
    mut search: impl FnMut(&mut NeighborList<T, D>, u64) -> Result<Outcome>,
) -> Result<Outcome> {
    let mut limit = if list.has_pairs() { FIRST_LIMIT.max(2 * list.capacity()) } else { u64::MAX };
    loop {
        let outcome = search(list, limit)?;
        if outcome.seen > limit {
            limit = list.most_pairs()?;
            if outcome.seen > limit {
                return Err(list.too_large(outcome.seen, true));
            }
        } else if list.has_pairs() && outcome.slots > list.capacity() {
            list.reserve(outcome.slots).map_err(|error| list.explain(error, outcome.pairs))?;
        } else {
            return Ok(outcome);
        }
    }
}

/// Sorts the rows, and adds what is computed from their indices and shifts.
pub(crate) fn complete_rows<T: Real, const D: usize>(plan: &Plan<T, D>, list: &mut NeighborList<T, D>) -> Result<()> {
    let (form, is_on_cpu) = (plan.form, list.device().is_cpu());
    if form.counts_only {
        return Ok(());
    }
    if form.sorted {
        if is_on_cpu { cpu::list::sort_rows(list) } else { gpu::list::sort_rows(list) }?;
    }
    if form.shifts && !plan.stores_shifts() {
        list.columns
            .shifts
            .resize_filled(list.columns.indices.len(), 0)
            .map_err(|error| list.explain(error, list.pairs()))?;
    }
    if form.is_measured_afterward() {
        if is_on_cpu { cpu::list::measure_pairs(plan, list) } else { gpu::list::measure_pairs(plan, list) }?;
    }
    Ok(())
}
