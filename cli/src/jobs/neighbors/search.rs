//! Runs the search, and writes its pairs.

use std::time::Instant;

use anyhow::{Context, Result};
use nearkin::dynamic::{Query, Radius};
use nearkin::formats::Property;
use nearkin::{Device, nbr_search};

use super::options::{Input, Neighbors, Reach};
use crate::compute::arrays;
use crate::compute::search::{advise, sorted};
use crate::input::search::SearchInput;
use crate::output::pairs;
use crate::progress;

const WAY_OUT: &str = "lower --cutoff or the radii, or pass --count-only";

/// What a search found.
pub struct Found {
    pub pairs: u64,
    /// The length of each target's row.
    pub counts: Vec<u32>,
    pub stats: Option<nbr_search::Stats>,
    /// The time from positions on the host to the list on the device.
    pub seconds: f64,
}

pub fn search(job: &Neighbors, device: &Device, input: &Input) -> Result<Found> {
    let SearchInput { sources, precision, .. } = &input.particles;
    let cell = arrays::cell(sources).with_context(|| job.cell.source(&job.options.file))?;
    let query = query(job, input)?;
    let start = Instant::now();
    progress::stage("sorting");
    let mut search = sorted(device, arrays::positions(sources)?, &cell, job.method)?;
    progress::stage("searching");
    search.run(&query).map_err(|error| advise(error, WAY_OUT))?;
    device.synchronize()?;
    let seconds = start.elapsed().as_secs_f64();
    let found = Found { pairs: search.pairs(), counts: search.counts().to_vec()?, stats: search.stats(), seconds };
    if let Some(output) = &job.options.output {
        pairs::write(output, search, sources, *precision, WAY_OUT)?;
    }
    Ok(found)
}

fn query<'a>(job: &Neighbors, Input { reach, particles }: &'a Input) -> Result<Query<'a>> {
    let radii = |frame| arrays::scalars(frame, Property::Radius);
    let radius = match *reach {
        Reach::Cutoff(cutoff) => Radius::Cutoff(cutoff),
        Reach::Radii(rule) => Radius::Each(radii(&particles.sources)?, rule.into()),
    };
    let of_targets = particles.targets.as_ref().filter(|_| reach.uses_radii_of_targets()).map(radii).transpose()?;
    let query = Query::new(radius).targets(particles.selected()?.radii(of_targets));
    let is_written = job.options.output.is_some();
    let query = query.sorted(is_written).shifts(is_written).distances(is_written);
    Ok(query.half(job.half).stats(job.stats).counts_only(job.count_only))
}
