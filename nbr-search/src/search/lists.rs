//! A query by radius, as a list.

use nearkin_kernels::progress::Task;
use nearkin_kernels::source::Kernel;
use nearkin_kernels::{Cause, Real, Result};

use super::Search;
use super::arrange::Needs;
use super::prepare::prepare;
use crate::answers::lists;
use crate::answers::lists::gpu::search::likely_kernels;
use crate::answers::lists::storage::ListStorage;
use crate::candidates::gpu::Variant;
use crate::particles::fault::{ROW_TOO_LONG, describe, fault};
use crate::plan::Outcome;
use crate::plan::method::Method;
use crate::plan::rule::Rule;
use crate::query::{Query, Radius};

/// On a GPU brute force has one warp for a row, so it leaves a query with rows this long to the tree.
const LONG_FOR_BRUTE_FORCE: u32 = 1 << 18;

pub(crate) fn list_within<T: Real, const D: usize>(
    search: &mut Search<T, D>,
    query: &Query<T, D>,
    list: &mut ListStorage<T, D>,
    task: &Task,
) -> Result<Outcome> {
    refuse_overflowing_rows(search, query)?;
    let is_free_to_choose = search.method == Method::Auto && !search.device.is_cpu() && query.form.capacity.is_none();
    let most_tests = search.most_tests_for(query.targets.count(search.particle_count()));
    let (device, next) = (search.device.clone(), first_kernels(search, query));
    let (mut plan, work) = device.while_compiling(&next, || prepare(search, query, task, Needs::AnyMethod))?;
    let may_hand_over = is_free_to_choose && plan.method == Method::BruteForce;
    if may_hand_over {
        (plan.row_limit, plan.most_tests) = (LONG_FOR_BRUTE_FORCE, most_tests);
    }
    let mut outcome = lists::fill(&plan, &mut work.search, list, task)?;
    if outcome.long_row.is_some() && may_hand_over {
        task.restart();
        let (plan, work) = prepare(search, query, task, Needs::Tree)?;
        outcome = lists::fill(&plan, &mut work.search, list, task)?;
    }
    outcome.long_row.map_or(Ok(outcome), |row| Err(describe("target", fault(ROW_TOO_LONG, row), None)))
}

/// The kernels to compile while a search sorts its particles for its first list.
fn first_kernels<T: Real, const D: usize>(search: &mut Search<T, D>, query: &Query<T, D>) -> Vec<Kernel<'static>> {
    let targets = query.targets.count(search.particle_count());
    if search.device.is_cpu() || !search.sorts_for(targets) || std::mem::replace(&mut search.has_listed, true) {
        return Vec::new();
    }
    let method = search.demand_on_grid(query, targets, Needs::AnyMethod).map_or(Method::Tree, |_| Method::Grid);
    let has_source_radii = matches!(query.radius, Radius::ForEach(_, rule) if rule != Rule::Target);
    likely_kernels(Variant::new::<T>(method, &search.space, has_source_radii), &search.space, &query.form)
}

/// In one cell that is periodic on every axis, the volumes tell whether rows overflow. The searches find other cases.
fn refuse_overflowing_rows<T: Real, const D: usize>(search: &Search<T, D>, query: &Query<T, D>) -> Result<()> {
    let particles = search.particle_count();
    let (Radius::ForAll(radius), Some(lattice)) = (query.radius, search.space.only_lattice()) else { return Ok(()) };
    if query.targets.count(particles) == 0 || !radius.is_finite() {
        return Ok(());
    }
    let most = particles as f64 * search.space.images_within(radius).map_or(f64::INFINITY, f64::from);
    if most < f64::from(u32::MAX) || lattice.inverse_height[..D].contains(&0.0) {
        return Ok(());
    }
    // The first row of a half list has all but its own particle's images.
    let least = particles.saturating_sub(1) as f64 * lattice.least_images(radius);
    if least < f64::from(u32::MAX) {
        return Ok(());
    }
    search.space.check_reach(radius)?;
    let message = format!(
        "the radius {radius:?} gives a target over {least:.1e} neighbors, and a row holds under 2^32 - 1; use a \
         smaller radius"
    );
    Err(Cause::OverLimit.error("cutoff", message))
}
