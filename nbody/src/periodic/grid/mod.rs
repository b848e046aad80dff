//! The short range pair by pair: each target visits the chord that its sphere cuts from each near column of bins.
//!
//! A cutoff is at most 0.4 of the cell's least height, so a target meets no column twice, and only nearest images.

mod cpu;
mod gpu;

use nearkin_kernels::{Buffer, Real, Result};
use nearkin_mesh::Screen;

use self::gpu::Survey;
use super::sets::Sets;
use crate::audit::AuditSample;
use crate::output::FieldSum;
use crate::pairs::PairScratch;
use crate::pairs::pool::Pool;

/// The targets at which a survey counts candidates.
const SURVEYED: usize = 512;

scratch! {
    pub(super) struct PairGrid {
        tiles: Pool<PairScratch<f64>>,
        parts: Buffer<Survey>,
        samples: Buffer<AuditSample>,
    }
}

impl PairGrid {
    /// It waits.
    pub fn survey<W: Real>(&mut self, sets: &Sets<W>, cutoff: f64) -> Result<Survey> {
        self.parts.resize_for_overwrite(SURVEYED)?;
        let survey = if sets.device().is_cpu() { cpu::survey } else { gpu::survey };
        survey(sets, cutoff, &mut self.parts)?;
        let parts = self.parts.to_vec()?;
        let candidates = parts.iter().map(|part| part.candidates).sum::<f64>() / SURVEYED as f64;
        Ok(Survey { mass: parts.iter().map(|part| part.mass).sum(), candidates })
    }

    /// Adds the short range to the sum of each target.
    pub fn add<W: Real>(&self, sets: &Sets<W>, screen: &Screen<f64>, sums: &mut Buffer<FieldSum<W>>) -> Result<()> {
        match sets.device().is_cpu() {
            true => cpu::add(sets, screen, &self.tiles, sums.as_mut_slice()?),
            false => gpu::add(sets, screen, sums),
        }
    }

    /// Compares the sums of the `chosen` targets with their `long_range` and the short one in float64. An error
    /// includes about what rounding the positions to ticks has done, which both sums share. It waits.
    pub fn audit<W: Real>(
        &mut self,
        sets: &Sets<W>,
        screen: &Screen<f64>,
        (chosen, long_range): (&Buffer<u32>, &Buffer<FieldSum<W>>),
        sums: &Buffer<FieldSum<W>>,
    ) -> Result<Vec<AuditSample>> {
        self.samples.resize_for_overwrite(chosen.len())?;
        if !sets.device().is_cpu() {
            return gpu::audit(sets, screen, (chosen, long_range), sums, &self.samples);
        }
        let chosen = (chosen.as_slice()?, long_range.as_slice()?);
        cpu::audit(sets, (screen, &self.tiles), chosen, sums.as_slice()?, self.samples.as_mut_slice()?)?;
        self.samples.to_vec()
    }
}

/// About how far rounding moves a point.
fn resolution<W: Real>(sets: &Sets<W>) -> f64 {
    0.5 * nearkin_mesh::CellPoint::<W>::RESOLUTION * sets.sources.cell().heights.into_iter().fold(0.0, f64::max)
}
