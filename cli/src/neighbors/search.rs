//! Runs the search in the particles' precision and dimension, and writes its pairs.

use std::time::Instant;

use anyhow::{Context, Result};
use nearkin_nbr_search::{Device, NeighborList, Query, Real, Search, Stats, Targets};

use super::{Input, Neighbors, Reach};
use crate::particles::Particles;
use crate::progress;
use crate::property::Property;
use crate::search::{advise, domain, for_type_of, pairs, positions};
use crate::write::Values;

const WAY_OUT: &str = "lower --cutoff or the radii, or pass --count-only";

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
    for_type_of!(input.scene.sources, search_as(job, device, input))
}

fn search_as<T: Real, const D: usize>(job: &Neighbors, device: &Device, input: &Input) -> Result<Found>
where
    for<'a> &'a [T]: Into<Values<'a>>,
{
    let domain = domain(&input.scene.sources).with_context(|| job.cell.source(&job.options.file))?;
    let query = query::<T, D>(job, input)?;
    let start = Instant::now();
    let mut list = NeighborList::new(device);
    let builder = Search::builder(device).domain(domain).method(job.method.into());
    progress::stage("sorting");
    let mut search = builder.build(positions(&input.scene.sources)?)?;
    progress::stage("searching");
    search.run(&query, &mut list).map_err(|error| advise(error, WAY_OUT))?;
    device.synchronize()?;
    let seconds = start.elapsed().as_secs_f64();
    let found = Found { pairs: list.pairs(), counts: list.counts().to_vec()?, stats: list.stats(), seconds };
    if let Some(output) = &job.options.output {
        drop(search);
        pairs::write(output, list, input.scene.precision, WAY_OUT)?;
    }
    Ok(found)
}

fn query<'a, T: Real, const D: usize>(job: &Neighbors, input: &'a Input) -> Result<Query<'a, T, D>> {
    let mut query = match input.reach {
        Reach::Cutoff(cutoff) => Query::within(cutoff),
        Reach::Radii(rule) => Query::within_radii(radii(&input.scene.sources)?, rule.into()),
    };
    if let Some(targets) = &input.scene.targets {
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

/// Empty if the rule does not use them.
fn radii<T: Real>(particles: &Particles) -> Result<&[T]> {
    particles.property(Property::Radius)
}
