//! From a query to its plan: the checks, the choice of method, and the targets.

use nearkin_kernels::data::Resident;
use nearkin_kernels::progress::Task;
use nearkin_kernels::{Cause, Real, Result, Values};

use super::Search;
use super::arrange::Needs;
use super::scratch::Work;
use crate::particles::cpu::take_order;
use crate::particles::points::IngestInput;
use crate::particles::range::{LONGEST, longest_stored};
use crate::plan::method::Method;
use crate::plan::rule::{Rule, is_valid_radius};
use crate::plan::{PREPARING, Plan};
use crate::query::{Query, Radius, Which};
use crate::support::resident;

/// On the CPU, a range with a target for this many particles is compact in their order, and needs no sort of its own.
const PARTICLES_PER_ORDERED_TARGET: usize = 3;

/// Checks a query and makes all that it needs.
/// Its progress is part of the `task` of the [whole query](crate::plan::WHOLE_QUERY).
pub(crate) fn prepare<'a, T: Real, const D: usize>(
    search: &'a mut Search<T, D>,
    query: &Query<'a, T, D>,
    task: &Task,
    needs: Needs,
) -> Result<(Plan<'a, T, D>, &'a mut Work<T>)> {
    search.expect_usable()?;
    let target_count = check_query(search, query)?;
    let method = task.part(PREPARING / 2, || search.arrange(query, target_count, needs))?;
    let (Search { space, sources, targets, staged, work, system_starts, .. }, sorts) =
        (search, method != Method::BruteForce);

    let particles = IngestInput {
        order: sources.order().filter(|_| query.form.curve_order),
        count: target_count,
        ..IngestInput::all(
            Resident::from_rows(&sources.given, D),
            space.batch.map(|_| Values::from(&sources.systems)),
            true,
        )
    };
    let input = match &query.targets.which {
        Which::All => None,
        Which::Range(range) => Some(IngestInput { first_pick: range.start, ..particles }),
        Which::Indices(picks) => {
            Some(IngestInput { picks: Some(picks.resident(&mut staged.picks, "target_indices")?), ..particles })
        }
        Which::Points(positions) => {
            let systems = resident(query.targets.systems, &mut staged.systems, "target_batch")?;
            let positions =
                Resident::new(*positions, &mut staged.positions).map_err(|error| error.in_argument("targets"))?;
            Some(IngestInput::all(positions, systems, false))
        }
    };
    let has_own_targets = input.is_some();
    task.part(PREPARING / 2, || {
        let Some(input) = input else { return Ok(()) };
        targets.ingest(input, space, sorts, None)?;
        if let Which::Range(range) = &query.targets.which
            && (sorts && targets.is_on_cpu() && !query.form.curve_order)
            && range.len() >= sources.len() / PARTICLES_PER_ORDERED_TARGET
        {
            return take_order(targets, sources, range.start);
        }
        let may_wait = query.form.capacity.is_none() || targets.is_on_cpu();
        let arranged = if sorts { targets.build_tree(space, may_wait) } else { targets.prepare_brute_force(space) };
        arranged.or_else(|error| sources.check().and(Err(error)))
    })?;

    let (radius, radii, rule) = match query.radius {
        // Only a query for the nearest may be unbounded.
        Radius::ForAll(radius) => (radius.min(f64::MAX), None, Rule::Target),
        Radius::ForEach(radii, rule) => (0.0, Some(radii).filter(|radii| !radii.is_empty()), rule),
    };
    let is_measured = (query.form.distances || query.form.vectors) && !query.form.counts_only;
    let plan = Plan {
        sources,
        own_targets: has_own_targets.then_some(targets),
        space,
        system_starts,
        radius,
        radii: resident(radii, &mut staged.radii, "radii")?,
        target_radii: resident(query.targets.radii, &mut staged.target_radii, "target_radii")?,
        rule,
        form: query.form,
        method,
        longest: if is_measured { longest_stored::<T>() } else { LONGEST },
        row_limit: u32::MAX,
        most_tests: f64::INFINITY,
    };
    Ok((plan, work))
}

/// Checks all that the host can know, and gives the number of targets.
pub(super) fn check_query<T: Real, const D: usize>(search: &Search<T, D>, query: &Query<T, D>) -> Result<usize> {
    let (particles, targets) = (search.sources.len(), &query.targets);
    let (count, are_points) = (targets.count(particles), matches!(targets.which, Which::Points(_)));
    if let Which::Range(range) = &targets.which
        && (range.start > range.end || range.end > particles)
    {
        let message = format!("the target range {range:?} is not within the particles, which are 0..{particles}");
        return Err(Cause::OutOfRange.error("target_indices", message));
    }
    let refuse = |message: &str| Err(Cause::Conflict.error("query", message));
    if !are_points && (targets.radii.is_some() || targets.systems.is_some()) {
        return refuse("only separate points take radii or systems of their own; particles keep theirs as targets");
    }
    match (are_points && search.space.batch.is_some(), targets.systems) {
        (true, None) => return refuse("separate targets in a batch need a system each; give them `in_systems`"),
        (false, Some(_)) => return refuse("the targets have systems, and the search is no batch; use `update_batch`"),
        _ => {}
    }
    if query.form.half && !matches!(targets.which, Which::All) {
        return refuse("a half list needs all particles as targets; ask for a full list, or leave the targets out");
    }

    if query.form.curve_order && query.form.capacity.is_some() {
        return refuse("the curve's order is found with a wait, so it takes no fixed capacity; leave out one of them");
    }

    let is_nearest = query.form.most.is_some();
    if is_nearest && query.form.half {
        return refuse("the nearest of i need not have i among theirs, so they make no half list; leave out `half`");
    }
    if let Some(margin) = query.form.tie_margin {
        if !is_nearest || query.form.capacity.is_some() {
            return refuse("`keep_ties` needs `at_most`, and waits to learn its rows, so it takes no fixed capacity");
        }
        if !is_valid_radius(margin) {
            let message = format!("the margin of ties is {margin:?}; it must be finite, and not negative");
            return Err(Cause::OutOfRange.error("keep_ties", message));
        }
    }

    match query.radius {
        Radius::ForEach(_, rule) if is_nearest && rule != Rule::Target => {
            return refuse(&format!(
                "`at_most` needs one radius for each target, and under {rule:?} each pair has its own; use Target"
            ));
        }
        Radius::ForAll(radius) if !(is_valid_radius(radius) || (is_nearest && radius == f64::INFINITY)) => {
            return Err(Cause::OutOfRange
                .error("cutoff", format!("the radius is {radius:?}; it must be finite, and not negative")));
        }
        Radius::ForAll(_) if targets.radii.is_some() => {
            return refuse("the targets have radii, and the query has one for all; use `Query::within_radii`");
        }
        Radius::ForAll(radius) if count > 0 && particles > 0 && !is_nearest => search.space.check_reach(radius)?,
        Radius::ForAll(_) => {}
        Radius::ForEach(radii, rule) => {
            if query.form.half && matches!(rule, Rule::Target | Rule::Source) {
                return refuse(&format!(
                    "a half list needs a rule that treats both particles alike, and {rule:?} does not; use Mean, Max \
                     or Sum, or a full list"
                ));
            }
            if radii.len() != particles && !(are_points && rule == Rule::Target && radii.is_empty()) {
                let message = format!("there are {} radii and {particles} particles; give one for each", radii.len());
                return Err(Cause::WrongLength.error("radii", message));
            }
            let given = targets.radii.map(|radii| radii.len());
            if are_points && given != Some(count) && !(given.is_none() && rule == Rule::Source) {
                let given = given.unwrap_or(0);
                return Err(Cause::WrongLength.error("target_radii", format!(
                    "there are {given} radii for {count} separate targets; under the rule {rule:?}, give one for each"
                )));
            }
        }
    }
    Ok(count)
}
