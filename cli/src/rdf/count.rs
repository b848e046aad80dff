//! Counts the pairs of each frame, and sums what normalizes them.

use std::borrow::Cow;
use std::f64::consts::PI;

use anyhow::{Context, Result, ensure};
use nearkin_nbr_search::{Device, Real, Search, Targets};

use super::selection::Selection;
use crate::particles::{Cell, Particles, Precision};
use crate::search::{domain, for_type_of, positions};
use crate::summary::rounded;

/// More pairs than this in a frame, from a cutoff beyond the cell, suggest a wrong unit.
const MANY_PAIRS: f64 = 1e10;

/// The dimensions and the precision of the first frame that has particles.
pub type Shape = (usize, Precision);

/// Sums over the frames so far.
#[derive(Default)]
pub struct Totals {
    pub edges: Vec<f64>,
    pub frames: u64,
    pub shape: Option<Shape>,
    /// The pairs in each bin. Within one set each counts once.
    pub counts: Vec<u64>,
    /// Those among them that join a particle to one of its own images.
    pub self_images: Vec<u64>,
    /// The pairs of distinct particles that an ideal gas has within the cutoff.
    pub ideal_pairs: f64,
    /// All particles, the centers, and those that may be around a center.
    pub particles: u64,
    pub centers: u64,
    pub others: u64,
    /// The sum of the densities of the others.
    pub density: f64,
    /// Whether any frame had two distinct particles to pair.
    pub has_pair: bool,
    /// Whether the centers and the others are one set.
    pub is_one_set: bool,
}

impl Totals {
    pub fn new(edges: Vec<f64>) -> Self {
        let zeros = vec![0; edges.len() - 1];
        Self { edges, counts: zeros.clone(), self_images: zeros, ..Self::default() }
    }

    pub fn cutoff(&self) -> f64 {
        self.edges[self.counts.len()]
    }

    /// Adds a frame that is periodic along every axis. `warn` takes a doubt before the work starts.
    pub fn add(
        &mut self,
        device: &Device,
        frame: &Particles,
        selection: Option<&Selection>,
        mut warn: impl FnMut(String),
    ) -> Result<()> {
        let (dimensions, _) = *self.shape.get_or_insert((frame.dimensions, frame.coordinates.precision()));
        ensure!(
            frame.dimensions == dimensions,
            "the particles are {}D, but those before them are {dimensions}D; give all frames the same coordinates",
            frame.dimensions
        );
        for_type_of!(frame, add_as(self, device, frame, selection, &mut warn))
    }
}

fn add_as<T: Real, const D: usize>(
    totals: &mut Totals,
    device: &Device,
    frame: &Particles,
    selection: Option<&Selection>,
    warn: &mut dyn FnMut(String),
) -> Result<()> {
    let (domain, all) = (domain::<D>(frame)?, positions::<T, D>(frame)?);
    // The centers are `None` if they are the others.
    let (centers, others) = match selection.map(Selection::names).zip(frame.species.as_ref()) {
        None => (None, Cow::from(all)),
        Some(([center, other], species)) => {
            ((center != other).then(|| species.select(center, all)), species.select(other, all).into())
        }
    };
    let count = others.len() as f64;
    let distinct_pairs = centers.as_ref().map_or(count * (count - 1.0) / 2.0, |centers| centers.len() as f64 * count);
    // Lengths are in cutoffs, so that no unit overflows a volume.
    let cutoff = totals.cutoff();
    let volume = volume(&frame.cell.context("the frame has no cell")?, D, cutoff);
    let cells_in_reach = [2.0, PI, 4.0 / 3.0 * PI][D - 1] / volume;
    if totals.frames == 0 && cells_in_reach > 1.0 && distinct_pairs.max(1.0) * cells_in_reach > MANY_PAIRS {
        warn(format!(
            "the cutoff spans {} cells, so counting will take long; check that it is in the file's unit of length",
            rounded(cells_in_reach)
        ));
    }

    let histogram = |device: &Device, positions: &[[T; D]], targets| {
        Search::builder(device).domain(domain).build(positions)?.histogram(&totals.edges, targets)
    };
    let targets = centers.as_deref().map_or(Targets::all(), Targets::points);
    add_times(&mut totals.counts, &histogram(device, &others, targets)?, 1)?;
    if centers.is_none() {
        // Every particle has its own images at the same distances.
        let of_one = histogram(&Device::cpu(), &[[T::zero(); D]], Targets::all())?;
        add_times(&mut totals.self_images, &of_one, others.len() as u64)?;
    }
    totals.ideal_pairs += distinct_pairs * cells_in_reach;
    totals.has_pair |= distinct_pairs > 0.0;
    totals.particles += all.len() as u64;
    totals.centers += centers.as_ref().map_or(others.len(), Vec::len) as u64;
    totals.others += others.len() as u64;
    totals.density += count / volume / cutoff.powi(D as i32);
    totals.is_one_set = centers.is_none();
    Ok(())
}

/// The length, area or volume of a cell, with lengths measured in `unit`.
fn volume(cell: &Cell, dimensions: usize, unit: f64) -> f64 {
    let entry = |row: usize, axis: usize| match row < dimensions {
        true => cell.vectors[row][axis] / unit,
        false => f64::from(row == axis),
    };
    let minor = |first, second| entry(1, first) * entry(2, second) - entry(1, second) * entry(2, first);
    (entry(0, 0) * minor(1, 2) - entry(0, 1) * minor(0, 2) + entry(0, 2) * minor(0, 1)).abs()
}

fn add_times(sums: &mut [u64], counts: &[u64], times: u64) -> Result<()> {
    for (sum, count) in sums.iter_mut().zip(counts) {
        let added = count.checked_mul(times).and_then(|count| sum.checked_add(count));
        *sum = added.context("a bin's count overflows 64 bits; use more bins or fewer frames")?;
    }
    Ok(())
}
