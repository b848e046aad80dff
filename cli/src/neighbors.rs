//! `nearkin neighbors`: all pairs closer than a cutoff.

use std::borrow::Cow;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::Args;
use nearkin_nbr_search::{Buffer, Device, Domain, Edges, NeighborList, Query, Real, Search};

use crate::options::Options;
use crate::particles::{Cell, Coordinates, Particles};
use crate::summary::Summary;
use crate::write::{Array, Output, Values};

const EXAMPLES: &str = "Examples:
  nearkin neighbors argon.xyz --cutoff 8.5
  nearkin neighbors water.gro --cutoff 1.0 -o pairs.npz
  nearkin neighbors stars.txt --columns _,mass,x,y,z --cutoff 0.1 --count-only --json";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Neighbors {
    /// A pair counts if its distance is strictly below this, in the file's unit of length
    #[arg(long, value_name = "R", allow_hyphen_values = true)]
    cutoff: f64,

    /// Count the pairs without storing them
    #[arg(long, conflicts_with = "output")]
    count_only: bool,

    #[command(flatten)]
    pub options: Options,
}

/// What a search found.
struct Found {
    pairs: u64,
    /// The number of neighbors of each particle.
    counts: Vec<u32>,
    /// The time from positions on the host to the list on the device.
    seconds: f64,
}

impl Neighbors {
    pub fn run(&self) -> Result<Summary> {
        let cutoff = self.cutoff;
        ensure!(cutoff.is_finite(), "--cutoff is {cutoff}, but the radius must be finite; give a distance such as 2.5");
        ensure!(cutoff >= 0.0, "--cutoff is {cutoff}, but the radius cannot be negative; give a distance such as 2.5");
        let particles = self.options.load()?;
        let device = self.options.device()?;
        let found = match &particles.coordinates {
            Coordinates::F32(values) => self.search_in_any_dimension(&device, &particles, values),
            Coordinates::F64(values) => self.search_in_any_dimension(&device, &particles, values),
        }?;
        Ok(self.summary(&device, &particles, &found))
    }

    fn search_in_any_dimension<T: Real>(&self, device: &Device, particles: &Particles, values: &[T]) -> Result<Found>
    where
        for<'a> &'a [T]: Into<Values<'a>>,
    {
        match (particles.dimensions, particles.cell) {
            (1, _) => self.search::<T, 1>(device, Domain::open(), values.as_chunks().0),
            (2, _) => self.search::<T, 2>(device, Domain::open(), values.as_chunks().0),
            (_, None) => self.search::<T, 3>(device, Domain::open(), values.as_chunks().0),
            (_, Some(Cell { vectors, periodic })) => {
                let domain = Domain::new(vectors, periodic).with_context(|| self.options.file.display().to_string())?;
                self.search::<T, 3>(device, domain, values.as_chunks().0)
            }
        }
    }

    fn search<T: Real, const D: usize>(&self, device: &Device, domain: Domain<D>, positions: &[[T; D]]) -> Result<Found>
    where
        for<'a> &'a [T]: Into<Values<'a>>,
    {
        let query = Query::within(self.cutoff);
        let query = match (&self.options.output, self.count_only) {
            (Some(_), _) => query.sorted().with_shifts().with_distances(),
            (None, true) => query.counts_only(),
            (None, false) => query,
        };
        let start = Instant::now();
        let mut list = NeighborList::<T, D>::new(device);
        Search::<T, D>::builder(device).domain(domain).build(positions)?.run(&query, &mut list).map_err(advise)?;
        device.synchronize()?;
        let seconds = start.elapsed().as_secs_f64();
        let found = Found { pairs: list.pairs(), counts: list.counts().to_vec()?, seconds };
        if let Some(output) = &self.options.output {
            let mut edges = Edges::new(device);
            list.to_edges(&mut edges).map_err(advise)?;
            drop(list);
            write(output, &edges)?;
        }
        Ok(found)
    }

    fn summary(&self, device: &Device, particles: &Particles, found: &Found) -> Summary {
        let (count, dimensions) = (particles.count(), particles.dimensions);
        let precision = if matches!(particles.coordinates, Coordinates::F32(_)) { "f32" } else { "f64" };
        let periodic = &particles.cell.map_or([false; 3], |cell| cell.periodic)[..dimensions];
        let axes: Vec<&str> =
            ["a", "b", "c"].into_iter().zip(periodic).filter_map(|(axis, &is)| is.then_some(axis)).collect();
        let space = if axes.is_empty() { "open space".into() } else { format!("periodic along {}", axes.join(" ")) };
        let least = found.counts.iter().min().copied().unwrap_or(0);
        let most = found.counts.iter().max().copied().unwrap_or(0);
        let mean = found.pairs as f64 / count.max(1) as f64;

        let mut summary = Summary::default();
        summary
            .line("particles", format!("{count} ({dimensions}D, {precision}, {space})"))
            .key("particles", count)
            .key("dimensions", dimensions)
            .key("precision", precision)
            .key("periodic", periodic);
        summary
            .line("pairs", format!("{} closer than {:?}, counting both directions", found.pairs, self.cutoff))
            .key("pairs", found.pairs)
            .key("cutoff", self.cutoff);
        summary
            .line("neighbors", format!("least {least}, mean {mean:.2}, most {most}"))
            .key("min_neighbors", least)
            .key("mean_neighbors", mean)
            .key("max_neighbors", most);
        summary.device(device).time(found.seconds);
        if let Some(output) = &self.options.output {
            summary.line("written", output.path().display());
        }
        summary
    }
}

/// Adds the command's own way out to a lack of memory.
fn advise(error: nearkin_nbr_search::Error) -> anyhow::Error {
    let is_memory = error.kind() == nearkin_nbr_search::ErrorKind::OutOfMemory;
    let error = anyhow::Error::new(error);
    if is_memory { error.context("the pairs do not fit, so lower --cutoff or pass --count-only") } else { error }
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
