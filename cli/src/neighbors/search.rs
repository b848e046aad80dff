//! Runs the search in the particles' precision and dimension, and writes its pairs.

use std::array::from_fn;
use std::borrow::Cow;
use std::time::Instant;

use anyhow::{Context, Result};
use nearkin_nbr_search::{Buffer, Device, Domain, Edges, NeighborList, Query, Real, Search, Stats, Targets};

use super::{Input, Neighbors, Reach};
use crate::particles::{Particles, Precision};
use crate::property::Property;
use crate::write::{Array, Output, Values};

/// What a search found.
pub struct Found {
    pub pairs: u64,
    /// The length of each target's row.
    pub counts: Vec<u32>,
    pub stats: Option<Stats>,
    /// The time from positions on the host to the list on the device.
    pub seconds: f64,
}

pub fn search(job: &Neighbors, device: &Device, input: &Input) -> Result<Found> {
    match (input.sources.coordinates.precision(), input.sources.dimensions) {
        (Precision::F32, 1) => search_as::<f32, 1>(job, device, input),
        (Precision::F32, 2) => search_as::<f32, 2>(job, device, input),
        (Precision::F32, _) => search_as::<f32, 3>(job, device, input),
        (Precision::F64, 1) => search_as::<f64, 1>(job, device, input),
        (Precision::F64, 2) => search_as::<f64, 2>(job, device, input),
        (Precision::F64, _) => search_as::<f64, 3>(job, device, input),
    }
}

fn search_as<T: Real, const D: usize>(job: &Neighbors, device: &Device, input: &Input) -> Result<Found>
where
    for<'a> &'a [T]: Into<Values<'a>>,
{
    let domain = domain(&input.sources).with_context(|| job.cell.source(&job.options.file))?;
    let query = query::<T, D>(job, input)?;
    let start = Instant::now();
    let mut list = NeighborList::new(device);
    let builder = Search::builder(device).domain(domain).method(job.method.into());
    builder.build(positions(&input.sources)?)?.run(&query, &mut list).map_err(advise)?;
    device.synchronize()?;
    let seconds = start.elapsed().as_secs_f64();
    let found = Found { pairs: list.pairs(), counts: list.counts().to_vec()?, stats: list.stats(), seconds };
    if let Some(output) = &job.options.output {
        let mut edges = Edges::new(device);
        list.to_edges(&mut edges).map_err(advise)?;
        drop(list);
        write(output, &edges)?;
    }
    Ok(found)
}

fn domain<const D: usize>(particles: &Particles) -> Result<Domain<D>> {
    let Some(cell) = particles.cell else { return Ok(Domain::open()) };
    Ok(Domain::new(from_fn(|row| from_fn(|axis| cell.vectors[row][axis])), from_fn(|row| cell.periodic[row]))?)
}

fn query<'a, T: Real, const D: usize>(job: &Neighbors, input: &'a Input) -> Result<Query<'a, T, D>> {
    let mut query = match input.reach {
        Reach::Cutoff(cutoff) => Query::within(cutoff),
        Reach::Radii(rule) => Query::within_radii(radii(&input.sources)?, rule.into()),
    };
    if let Some(targets) = &input.targets {
        let points = Targets::points(positions(targets)?);
        query = query.targets(if input.reach.needs_of_targets().has(Property::Radius) {
            points.with_radii(radii(targets)?)
        } else {
            points
        });
    }
    if job.half {
        query = query.half();
    }
    if job.stats {
        query = query.with_stats();
    }
    Ok(match (&job.options.output, job.count_only) {
        (Some(_), _) => query.sorted().with_shifts().with_distances(),
        (None, true) => query.counts_only(),
        (None, false) => query,
    })
}

fn positions<T: Real, const D: usize>(particles: &Particles) -> Result<&[[T; D]]> {
    Ok(particles.coordinates.as_slice()?.as_chunks().0)
}

/// Empty if the rule does not use them.
fn radii<T: Real>(particles: &Particles) -> Result<&[T]> {
    particles.property(Property::Radius)
}

/// Adds the command's own way out to a lack of memory.
fn advise(error: nearkin_nbr_search::Error) -> anyhow::Error {
    let is_memory = error.kind() == nearkin_nbr_search::ErrorKind::OutOfMemory;
    let error = anyhow::Error::new(error);
    if is_memory {
        error.context("the pairs do not fit, so lower --cutoff or the radii, or pass --count-only")
    } else {
        error
    }
}

fn write<T: Real, const D: usize>(output: &Output, edges: &Edges<T, D>) -> Result<()>
where
    for<'a> &'a [T]: Into<Values<'a>>,
{
    let (i, j) = (on_host(edges.i())?, on_host(edges.j())?);
    let shifts = on_host(edges.shifts().context("the list has no shifts")?)?;
    let distances = on_host(edges.distances().context("the list has no distances")?)?;
    let shift_columns = &["shift_a", "shift_b", "shift_c"][..D];
    let arrays = [
        Array { name: "i", components: &[], values: Values::I64(&i) },
        Array { name: "j", components: &[], values: Values::I64(&j) },
        Array { name: "shift", components: shift_columns, values: Values::I32(shifts.as_flattened()) },
        Array { name: "distance", components: &[], values: distances[..].into() },
    ];
    output.write(i.len(), &arrays)
}

/// A buffer's values, copied only if they are on a GPU.
fn on_host<T: bytemuck::Pod>(buffer: &Buffer<T>) -> Result<Cow<'_, [T]>> {
    Ok(if buffer.device().is_cpu() { buffer.as_slice()?.into() } else { buffer.to_vec()?.into() })
}
