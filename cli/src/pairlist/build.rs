//! Builds the list in the particles' precision, and computes and writes its forces.

use std::time::Instant;

use anyhow::{Context, Result};
use nearkin_pairlist::{Buffer, Device, Domain, Energies, PairList, Real, Stats};

use super::{Pairlist, Radii};
use crate::particles::{Particles, Precision};
use crate::progress;
use crate::search::pairs::on_host;
use crate::search::{advise, domain, positions};
use crate::write::{Array, Values};

const WAY_OUT: &str = "lower the radii, or count them with `nearkin neighbors --count-only`";

/// What a list holds.
pub struct Found {
    pub stats: Stats,
    pub energies: Option<Energies>,
    /// The time from positions on the host to the counts, and to the forces on the device.
    pub seconds: f64,
}

pub fn build(job: &Pairlist, device: &Device, mut particles: Particles, radii: Radii) -> Result<Found> {
    particles.pad()?;
    let domain = domain(&particles).with_context(|| job.cell.source(&job.options.file))?;
    match particles.coordinates.precision() {
        Precision::F32 => build_as::<f32>(job, device, positions(&particles)?, domain, radii),
        Precision::F64 => build_as::<f64>(job, device, positions(&particles)?, domain, radii),
    }
}

fn build_as<T: Real>(
    job: &Pairlist,
    device: &Device,
    positions: &[[T; 3]],
    domain: Domain<3>,
    radii: Radii,
) -> Result<Found>
where
    for<'a> &'a [T]: Into<Values<'a>>,
{
    let start = Instant::now();
    let builder = PairList::builder(device, radii.cutoff).radii(radii.inner, radii.outer).domain(domain);
    let mut list = builder.build(positions).map_err(|error| advise(error, WAY_OUT))?;
    progress::stage("counting the pairs");
    let (stats, mut forces, mut energies) = (list.stats()?, Buffer::new(device), None);
    if let Some(potential) = job.lj {
        progress::stage("computing the forces");
        potential.apply(&mut list, positions.len())?;
        energies = Some(list.forces_and_energies(&mut forces)?);
    }
    let seconds = start.elapsed().as_secs_f64();
    if let Some(output) = &job.options.output {
        let forces = on_host(&forces)?;
        let array = Array { name: "force", components: &["fx", "fy", "fz"], values: forces.as_flattened().into() };
        output.write(positions.len(), &[array])?;
    }
    Ok(Found { stats, energies, seconds })
}
