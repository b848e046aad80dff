//! One query, from its checks to its finished list, on either device.

use nearkin_kernels::internal::{BufferExt, DeviceExt, Resident, invalid};
use nearkin_kernels::{Buffer, Device, Real, Result, Values};

use crate::cloud::{Cloud, Intake, resident};
use crate::pair::is_valid_radius;
use crate::plan::{Outcome, Plan, SourceRadii};
use crate::query::{Radius, Which};
use crate::{Method, NeighborList, Query, Rule, Search, cpu, gpu};

/// A list is searched for at least this many pairs before anyone asks how much memory there is.
const FIRST_LIMIT: u64 = 1 << 22;

/// What a search keeps between queries.
#[derive(Debug)]
pub(crate) struct Scratch<T, const D: usize> {
    // Copies of host arrays, for a GPU.
    pub positions: Buffer<u8>,
    pub systems: Buffer<u32>,
    picks: Buffer<u32>,
    radii: Buffer<T>,
    target_radii: Buffer<T>,

    targets: Cloud<T, D>,
    source_radii: SourceRadii<T>,
    gpu: gpu::search::Scratch,
}

impl<T: Real, const D: usize> Scratch<T, D> {
    pub fn new(device: &Device) -> Self {
        Self {
            positions: Buffer::new(device),
            systems: Buffer::new(device),
            picks: Buffer::new(device),
            radii: Buffer::new(device),
            target_radii: Buffer::new(device),
            targets: Cloud::new(device, "target"),
            source_radii: SourceRadii::new(device),
            gpu: gpu::search::Scratch::new(device),
        }
    }
}

pub(crate) fn run<T: Real, const D: usize>(
    search: &mut Search<T, D>,
    query: &Query<T, D>,
    list: &mut NeighborList<T, D>,
) -> Result<()> {
    search.device.expect_same(list.device(), "the list")?;
    let target_count = check_query(search, query)?;
    let Search { device, method, space, sources, scratch, .. } = search;

    if query.form.curve_order {
        sources.build_tree(space)?;
    }
    // Few targets would leave brute force with few warps, so a tree that the particles called for is always used.
    let uses_tree = |targets: usize| method.uses_tree(device, search.tests_per_target * targets as f64, targets);
    let uses_tree = uses_tree(sources.len()) || uses_tree(target_count);
    if uses_tree { sources.build_tree(space) } else { sources.prepare_brute_force(space, true) }?;

    let particles = Intake {
        order: sources.order().filter(|_| query.form.curve_order),
        count: target_count,
        ..Intake::all(Resident::from_rows(&sources.given, D), space.batch.map(|_| Values::from(&sources.systems)), true)
    };
    let intake = match &query.targets.which {
        Which::All => None,
        Which::Range(range) => Some(Intake { first_pick: range.start, ..particles }),
        Which::Indices(picks) => {
            Some(Intake { picks: resident(Some(*picks), &mut scratch.picks, "the array of targets")?, ..particles })
        }
        Which::Points(positions) => {
            let systems = resident(query.targets.systems, &mut scratch.systems, "the array of batch indices")?;
            Some(Intake::all(Resident::new(*positions, &mut scratch.positions)?, systems, false))
        }
    };
    let has_own_targets = intake.is_some();
    if let Some(intake) = intake {
        scratch.targets.ingest(intake, space, uses_tree, None)?;
        if uses_tree { scratch.targets.build_tree(space) } else { scratch.targets.prepare_brute_force(space, false) }
            .or_else(|error| sources.check().and(Err(error)))?;
    }

    let (radius, radii, rule) = match query.radius {
        Radius::ForAll(radius) => (radius, None, Rule::Target),
        Radius::ForEach(radii, rule) => (0.0, Some(radii).filter(|radii| !radii.is_empty()), rule),
    };
    let plan = Plan {
        sources,
        own_targets: has_own_targets.then_some(&scratch.targets),
        space,
        system_starts: &search.system_starts,
        radius,
        radii: resident(radii, &mut scratch.radii, "the array of radii")?,
        target_radii: resident(query.targets.radii, &mut scratch.target_radii, "the array of targets' radii")?,
        rule,
        form: query.form,
        method: if uses_tree { Method::Tree } else { Method::BruteForce },
    };
    list.begin(target_count, &plan.form, plan.stores_shifts())?;
    let mut is_size_guessed = false;
    let outcome = if device.is_cpu() {
        cpu::ingest::prepare_radii(&plan, &mut scratch.source_radii)?;
        let job = cpu::job::Job::new(&plan, &scratch.source_radii)?;
        is_size_guessed = cpu::sizing::reserve_by_sample(&job, list)?;
        search_until_it_fits(list, |list, limit| cpu::search::search(&job, list, limit))?
    } else {
        search_until_it_fits(list, |list, limit| {
            gpu::search::search(&plan, &mut scratch.source_radii, &mut scratch.gpu, list, limit)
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
fn complete_rows<T: Real, const D: usize>(plan: &Plan<T, D>, list: &mut NeighborList<T, D>) -> Result<()> {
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
    if form.vectors || form.distances {
        if is_on_cpu { cpu::list::measure_pairs(plan, list) } else { gpu::list::measure_pairs(plan, list) }?;
    }
    Ok(())
}

/// Checks all that the host can know, and gives the number of targets.
fn check_query<T: Real, const D: usize>(search: &Search<T, D>, query: &Query<T, D>) -> Result<usize> {
    let (particles, targets) = (search.sources.len(), &query.targets);
    let (count, are_points) = match &targets.which {
        Which::All => (particles, false),
        Which::Range(range) if range.start <= range.end && range.end <= particles => (range.len(), false),
        Which::Range(range) => {
            return Err(invalid(format!(
                "the target range {range:?} is not within the particles, which are 0..{particles}"
            )));
        }
        Which::Indices(indices) => (indices.len(), false),
        Which::Points(points) => (points.len(), true),
    };
    let refuse = |message: &str| Err(invalid(message));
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

    match query.radius {
        Radius::ForAll(radius) if !is_valid_radius(radius) => {
            return Err(invalid(format!("the radius is {radius:?}; it must be finite, and not negative")));
        }
        Radius::ForAll(_) if targets.radii.is_some() => {
            return refuse("the targets have radii, and the query has one for all; use `Query::within_radii`");
        }
        Radius::ForAll(radius) if count > 0 && particles > 0 => search.space.check_reach(radius)?,
        Radius::ForAll(_) => {}
        Radius::ForEach(radii, rule) => {
            if query.form.half && matches!(rule, Rule::Target | Rule::Source) {
                return Err(invalid(format!(
                    "a half list needs a rule that treats both particles alike, and {rule:?} does not; use Mean, Max \
                     or Sum, or a full list"
                )));
            }
            if radii.len() != particles && !(are_points && rule == Rule::Target && radii.is_empty()) {
                return Err(invalid(format!(
                    "there are {} radii and {particles} particles; give one for each",
                    radii.len()
                )));
            }
            let given = targets.radii.map(|radii| radii.len());
            if are_points && given != Some(count) && !(given.is_none() && rule == Rule::Source) {
                let given = given.unwrap_or(0);
                return Err(invalid(format!(
                    "there are {given} radii for {count} separate targets; under the rule {rule:?}, give one for each"
                )));
            }
        }
    }
    Ok(count)
}
