//! Finds the nearest in the particles' precision and dimension, and writes them.

use std::time::Instant;

use anyhow::{Context, Result};
use nearkin_nbr_search::{Buffer, Device, NeighborList, Query, Real, Search, Targets};

use super::Nearest;
use crate::search::pairs::{self, on_host, rounded};
use crate::search::scene::Scene;
use crate::search::{advise, domain, for_type_of, positions};
use crate::write::{Array, Values};
use crate::{grow, progress};

const WAY_OUT: &str = "lower -k, give a --cutoff, or pass --kth-only";

/// What a search found.
pub struct Found {
    /// Unknown if only the k-th was asked for.
    pub pairs: Option<u64>,
    /// The distance to each target's k-th neighbor: infinite if its row is short, and zero if k is.
    pub kth: Vec<f64>,
    /// The time from positions on the host to the result on the device.
    pub seconds: f64,
}

pub fn search(job: &Nearest, device: &Device, scene: &Scene) -> Result<Found> {
    for_type_of!(scene.sources, search_as(job, device, scene))
}

fn search_as<T: Real + Into<f64>, const D: usize>(job: &Nearest, device: &Device, scene: &Scene) -> Result<Found>
where
    for<'a> &'a [T]: Into<Values<'a>>,
{
    let domain = domain(&scene.sources).with_context(|| job.cell.source(&job.options.file))?;
    let mut query = job.cutoff.map_or(Query::nearest(job.k), |cutoff| Query::within(cutoff).at_most(job.k));
    if let Some(targets) = &scene.targets {
        query = query.targets(Targets::points(positions(targets)?));
    }
    let start = Instant::now();
    let elapsed = || device.synchronize().map(|()| start.elapsed().as_secs_f64());
    let builder = Search::<T, D>::builder(device).domain(domain).method(job.method.into());
    progress::stage("sorting");
    let mut search = builder.build(positions(&scene.sources)?)?;
    progress::stage("searching");
    // A row reaches as far as its last neighbor, which may be a tie with an image.
    let check_flat = |kth: &[f64]| {
        scene.check_flat(&job.options.file, |i| job.cutoff.unwrap_or(f64::INFINITY).min(kth[i] * (1.0 + 1e-6)))
    };
    let output = job.options.output.as_ref();

    if job.kth_only {
        let mut distances = Buffer::new(device);
        search.kth_distances(&query, &mut distances).map_err(|error| advise(error, "lower -k"))?;
        let (seconds, distances) = (elapsed()?, on_host(&distances)?);
        let kth = grow::collect(distances.iter().map(|&distance| distance.into()))?;
        check_flat(&kth)?;
        if let Some(output) = output {
            let rounded = rounded(&distances, scene.precision)?;
            let values = rounded.as_deref().map_or(distances[..].into(), Values::F32);
            output.write(distances.len(), &[Array { name: "distance", components: &[], values }])?;
        }
        return Ok(Found { pairs: None, kth, seconds });
    }

    let query = if output.is_some() { query.with_shifts() } else { query };
    let mut list = NeighborList::new(device);
    search.run(&query.with_distances(), &mut list).map_err(|error| advise(error, WAY_OUT))?;
    let found = Found { seconds: elapsed()?, pairs: Some(list.pairs()), kth: kth_of(&list, job.k)? };
    check_flat(&found.kth)?;
    if let Some(output) = output {
        pairs::write(output, list, scene.precision, WAY_OUT)?;
    }
    Ok(found)
}

fn kth_of<T: Real + Into<f64>, const D: usize>(list: &NeighborList<T, D>, k: usize) -> Result<Vec<f64>> {
    let distances = on_host(list.distances().context("the list has no distances")?)?;
    let kth = |(&start, &count): (&u64, &u32)| match k {
        0 => 0.0,
        _ if (count as usize) < k => f64::INFINITY,
        _ => distances[start as usize + k - 1].into(),
    };
    grow::collect(on_host(list.starts())?.iter().zip(on_host(list.counts())?.iter()).map(kth))
}
