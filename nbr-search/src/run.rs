//! One query by radius, from its plan to its finished list, on either device.

use std::array::from_fn;
use std::f64::consts::PI;

use nearkin_kernels::internal::{BufferExt, invalid};
use nearkin_kernels::{Real, Result};
use nearkin_sfc::Domain;
use nearkin_sfc::internal::{length, pad};

use crate::plan::{Outcome, Plan};
use crate::prepare::prepare;
use crate::query::Radius;
use crate::{NeighborList, Query, Search, cpu, gpu};

/// A list is searched for at least this many pairs before anyone asks how much memory there is.
const FIRST_LIMIT: u64 = 1 << 22;

pub(crate) fn run<T: Real, const D: usize>(
    search: &mut Search<T, D>,
    query: &Query<T, D>,
    list: &mut NeighborList<T, D>,
) -> Result<()> {
    refuse_overflowing_rows(search, query)?;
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

/// Counting a row until it overflows takes minutes. In a cell that is periodic on every axis, the volumes tell at once.
fn refuse_overflowing_rows<T: Real, const D: usize>(search: &Search<T, D>, query: &Query<T, D>) -> Result<()> {
    let particles = search.particle_count();
    let Radius::ForAll(radius) = query.radius else { return Ok(()) };
    if search.space.batch.is_some() || query.targets.count(particles) == 0 || !radius.is_finite() {
        return Ok(());
    }
    // The first row of a half list has all but its own particle's images.
    let least = particles.saturating_sub(1) as f64 * least_images(&search.domain, radius);
    if least < f64::from(u32::MAX) {
        return Ok(());
    }
    search.space.check_reach(radius)?;
    Err(invalid(format!(
        "the radius {radius:?} gives a target over {least:.1e} neighbors, and a row holds under 2^32 - 1; use a \
         smaller radius"
    )))
}

/// A lower bound on the images of any particle within `radius` of any point, which is zero if an axis is open.
fn least_images<const D: usize>(domain: &Domain<D>, radius: f64) -> f64 {
    if domain.periodic_axes().contains(&false) {
        return 0.0;
    }
    // In units of the radius, and filled up with unit vectors.
    let [a, b, c] = from_fn(|k| match domain.cell().get(k) {
        Some(vector) => pad(vector.map(|x| x / radius)),
        None => from_fn(|axis| f64::from(axis == k)),
    });
    let volume: f64 = (0..3).map(|k| a[k] * (b[(k + 1) % 3] * c[(k + 2) % 3] - b[(k + 2) % 3] * c[(k + 1) % 3])).sum();
    // Cells centered on those images cover a ball that is smaller by a cell's reach from its center.
    let covered = 1.0 - 0.5 * [a, b, c].into_iter().take(D).map(length).sum::<f64>();
    if covered > 0.0 { [2.0, PI, 4.0 / 3.0 * PI][D - 1] * covered.powi(D as i32) / volume.abs() } else { 0.0 }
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
