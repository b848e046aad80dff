//! One query by radius, from its plan to its finished list, on either device.

use nearkin_kernels::progress::Task;
use nearkin_kernels::{Real, Result, invalid};

use crate::fault::{ROW_TOO_LONG, describe, fault};
use crate::plan::{Outcome, Plan};
use crate::prepare::{PREPARING, WHOLE_QUERY, prepare};
use crate::query::Radius;
use crate::{Method, NeighborList, Query, Search, cpu, gpu};

/// A list is searched for at least this many pairs before anyone asks how much memory there is.
pub(crate) const FIRST_LIMIT: u64 = 1 << 22;
/// On a GPU brute force has one warp for a row, so it leaves a query with rows this long to the tree.
const LONG_FOR_BRUTE_FORCE: u32 = 1 << 18;

pub(crate) fn run<T: Real, const D: usize>(
    search: &mut Search<T, D>,
    query: &Query<T, D>,
    list: &mut NeighborList<T, D>,
) -> Result<Outcome> {
    refuse_overflowing_rows(search, query)?;
    let outcome = run_up_to(search, query, list, u32::MAX, false)?;
    outcome.long_row.map_or(Ok(outcome), |row| Err(describe("target", fault(ROW_TOO_LONG, row), None)))
}

/// Fills `list`, unless the outcome has a row of `row_limit` pairs or more.
pub(crate) fn run_up_to<T: Real, const D: usize>(
    search: &mut Search<T, D>,
    query: &Query<T, D>,
    list: &mut NeighborList<T, D>,
    row_limit: u32,
    needs_tree: bool,
) -> Result<Outcome> {
    let (device, is_free_to_choose) = (search.device.clone(), search.method == Method::Auto);
    let task = device.task(WHOLE_QUERY);
    let (mut plan, work) = task.part(PREPARING, || prepare(search, query, needs_tree))?;
    let may_hand_over = is_free_to_choose && plan.method == Method::BruteForce && !device.is_cpu();
    plan.row_limit = if may_hand_over { LONG_FOR_BRUTE_FORCE } else { row_limit };
    list.begin(plan.targets().len(), &plan.form, plan.stores_shifts())?;

    let completing = units_to_complete(&plan);
    let searching = (&task, WHOLE_QUERY - PREPARING - completing);
    let mut is_size_guessed = false;
    let outcome = if device.is_cpu() {
        cpu::ingest::prepare_radii(&plan, &mut work.source_radii)?;
        work.piles.prepare(&plan, &work.source_radii)?;
        let job = cpu::job::Job::new(&plan, work)?;
        is_size_guessed = cpu::sizing::reserve_by_sample(&job, list)?;
        search_until_it_fits(list, searching, is_size_guessed, |list, limit| cpu::search::search(&job, list, limit))?
    } else {
        search_until_it_fits(list, searching, false, |list, limit| gpu::search::search(&plan, work, list, limit))?
    };
    match outcome.long_row {
        Some(_) if may_hand_over => {
            drop(task);
            return run_up_to(search, query, list, row_limit, true);
        }
        Some(_) => return Ok(outcome),
        None => list.finish(&outcome, plan.method)?,
    }
    if is_size_guessed {
        cpu::sizing::trim(list);
    }
    task.part(completing, || complete_rows(&plan, list)).map(|()| outcome)
}

/// In one cell that is periodic on every axis, the volumes tell whether rows overflow. The searches find other cases.
fn refuse_overflowing_rows<T: Real, const D: usize>(search: &Search<T, D>, query: &Query<T, D>) -> Result<()> {
    let particles = search.particle_count();
    let Radius::ForAll(radius) = query.radius else { return Ok(()) };
    if search.space.batch.is_some() || query.targets.count(particles) == 0 || !radius.is_finite() {
        return Ok(());
    }
    let most = particles as f64 * search.space.images_within(radius).map_or(f64::INFINITY, f64::from);
    if most < f64::from(u32::MAX) || search.domain.periodic_axes().contains(&false) {
        return Ok(());
    }
    // The first row of a half list has all but its own particle's images.
    let least = particles.saturating_sub(1) as f64 * search.domain.lattice().least_images(radius);
    if least < f64::from(u32::MAX) {
        return Ok(());
    }
    search.space.check_reach(radius)?;
    Err(invalid(format!(
        "the radius {radius:?} gives a target over {least:.1e} neighbors, and a row holds under 2^32 - 1; use a \
         smaller radius"
    )))
}

/// Repeats a search that gave up too early or outgrew its list. That takes three attempts at most, which share some
/// `units` of a task. The list `is_sized` if it was made for this query.
fn search_until_it_fits<T: Real, const D: usize>(
    list: &mut NeighborList<T, D>,
    (task, mut units): (&Task, usize),
    mut is_sized: bool,
    mut search: impl FnMut(&mut NeighborList<T, D>, u64) -> Result<Outcome>,
) -> Result<Outcome> {
    let mut limit = if list.has_pairs() { FIRST_LIMIT.max(2 * list.capacity()) } else { u64::MAX };
    loop {
        let share = if is_sized || !list.has_pairs() { units } else { units / 3 };
        let outcome = task.part(share, || search(list, limit))?;
        units -= share;
        if outcome.long_row.is_some() {
            return Ok(outcome);
        } else if outcome.seen > limit {
            limit = list.most_pairs()?;
            if outcome.seen > limit {
                return Err(list.too_large(outcome.seen, true));
            }
        } else if list.has_pairs() && outcome.slots > list.capacity() {
            list.expect_room(outcome.pairs, false)?;
            list.reserve(outcome.slots).map_err(|error| list.explain(error, outcome.pairs))?;
            is_sized = true;
        } else {
            return Ok(outcome);
        }
    }
}

/// The units of [`WHOLE_QUERY`] that [`complete_rows`] is taken for.
pub(crate) fn units_to_complete<T: Real, const D: usize>(plan: &Plan<T, D>) -> usize {
    let steps = usize::from(plan.form.sorted) + usize::from(plan.form.is_measured_afterward());
    if plan.form.counts_only { 0 } else { steps * WHOLE_QUERY / 3 }
}

/// Sorts the rows, and adds what is computed from their indices and shifts.
pub(crate) fn complete_rows<T: Real, const D: usize>(plan: &Plan<T, D>, list: &mut NeighborList<T, D>) -> Result<()> {
    let (form, is_on_cpu) = (plan.form, list.device().is_cpu());
    if form.counts_only {
        return Ok(());
    }
    let task = plan.device().task(usize::from(form.sorted) + usize::from(form.is_measured_afterward()));
    if form.sorted {
        let sort = if is_on_cpu { cpu::list::sort_rows } else { gpu::list::sort_rows };
        task.part(1, || sort(plan.device(), list))?;
    }
    if form.shifts && !plan.stores_shifts() {
        list.columns
            .shifts
            .resize_filled(list.columns.indices.len(), 0)
            .map_err(|error| list.explain(error, list.pairs()))?;
    }
    if form.is_measured_afterward() {
        let measure = if is_on_cpu { cpu::list::measure_pairs } else { gpu::list::measure_pairs };
        task.part(1, || measure(plan, list))?;
    }
    Ok(())
}
