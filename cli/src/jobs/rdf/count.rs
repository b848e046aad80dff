//! Counts the pairs of each frame, and sums what normalizes them.

use std::f64::consts::PI;

use anyhow::{Context, Result, ensure};
use nearkin::Device;
use nearkin::dynamic::Targets;
use nearkin::formats::{Frame, Precision};
use nearkin::nbr_search::{Histogram, Method};

use super::selection::Selection;
use super::volume::volume;
use crate::compute::arrays;
use crate::compute::search::sorted;
use crate::output::rounded;

/// More pairs than this in a frame, from a cutoff beyond the cell, suggest a wrong unit.
const MANY_PAIRS: f64 = 1e10;

/// The dimensions and the precision of the first frame that has particles.
pub type Shape = (usize, Precision);

/// Sums over the frames so far.
#[derive(Default)]
pub struct Sums {
    pub edges: Vec<f64>,
    pub frames: u64,
    pub shape: Option<Shape>,
    /// The pairs in each bin. Within one set each counts once.
    pub pairs: Counts,
    /// Those among them that join a particle to one of its own images.
    pub self_images: Counts,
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

/// A count for each bin.
#[derive(Default)]
pub struct Counts {
    pub settled: Vec<u64>,
    /// Those of the latest frames, on their device.
    pending: Option<Histogram>,
}

impl Counts {
    /// Brings the counts up to date. This takes a pass over the bins, so it is for the end and for a change of device.
    pub fn settle(&mut self) -> Result<()> {
        let Some(pending) = self.pending.take() else { return Ok(()) };
        for (sum, count) in self.settled.iter_mut().zip(pending.counts()?) {
            *sum = sum.checked_add(count).context("a bin's count overflows 64 bits; use more bins or fewer frames")?;
        }
        Ok(())
    }

    fn histogram(&mut self, device: &Device, edges: &[f64]) -> Result<&mut Histogram> {
        let histogram = self.pending.take().map_or_else(|| Histogram::new(device, edges), Ok)?;
        Ok(self.pending.insert(histogram))
    }
}

impl Sums {
    pub fn new(edges: Vec<f64>) -> Self {
        let zeros = || Counts { settled: vec![0; edges.len() - 1], pending: None };
        Self { pairs: zeros(), self_images: zeros(), edges, ..Self::default() }
    }

    pub fn cutoff(&self) -> f64 {
        self.edges[self.edges.len() - 1]
    }

    /// Adds a frame that is periodic along every axis. `warn` takes a doubt before the work starts.
    pub fn add(
        &mut self,
        device: &Device,
        frame: &Frame,
        selection: Option<&Selection>,
        mut warn: impl FnMut(String),
    ) -> Result<()> {
        let (dimensions, _) = *self.shape.get_or_insert((frame.dimensions, frame.precision()));
        ensure!(
            frame.dimensions == dimensions,
            "the particles are {}D, but those before them are {dimensions}D; give all frames the same coordinates",
            frame.dimensions
        );
        let cell = arrays::cell(frame)?;
        // The centers are `None` if they are the others.
        let centers = selection.filter(|pair| !pair.is_one_set()).map(|pair| pair.select(0, frame)).transpose()?;
        let others = selection.map(|pair| pair.select(1, frame)).transpose()?;
        let centers = centers.as_ref().map(|centers| arrays::rows(centers, dimensions)).transpose()?;
        let others = arrays::rows(others.as_ref().unwrap_or(&frame.coordinates), dimensions)?;
        let count = others.rows() as f64;
        let distinct_pairs = centers.map_or(count * (count - 1.0) / 2.0, |centers| centers.rows() as f64 * count);
        // Lengths are in cutoffs, so that no unit overflows a volume.
        let cutoff = self.cutoff();
        let volume = volume(&frame.cell.context("the frame has no cell")?, dimensions, cutoff);
        let cells_in_reach = [2.0, PI, 4.0 / 3.0 * PI][dimensions - 1] / volume;
        if self.frames == 0 && cells_in_reach > 1.0 && distinct_pairs.max(1.0) * cells_in_reach > MANY_PAIRS {
            warn(format!(
                "the cutoff spans {} cells, so counting will take long; check that it is in the file's unit of length",
                rounded(cells_in_reach)
            ));
        }

        let (pending, task) = (self.pairs.histogram(device, &self.edges)?, device.task(1));
        // The share of a frame that is shown is that of its count, which takes nearly all the time.
        let mut among_others = task.part(0, || sorted(device, others, &cell, Method::Auto))?;
        task.part(1, || among_others.add_to_histogram(1, &Targets::new().points(centers), pending))?;
        if centers.is_none() {
            // Every particle has its own images at the same distances.
            let (images, origin) =
                (self.self_images.histogram(&Device::cpu(), &self.edges)?, arrays::zeros(frame, dimensions)?);
            let mut alone = sorted(&Device::cpu(), arrays::rows(&origin, dimensions)?, &cell, Method::Auto)?;
            alone.add_to_histogram(others.rows() as u64, &Targets::new(), images)?;
        }
        self.ideal_pairs += distinct_pairs * cells_in_reach;
        self.has_pair |= distinct_pairs > 0.0;
        self.particles += frame.count() as u64;
        self.centers += centers.unwrap_or(others).rows() as u64;
        self.others += others.rows() as u64;
        self.density += count / volume / cutoff.powi(dimensions as i32);
        self.is_one_set = centers.is_none();
        Ok(())
    }
}
