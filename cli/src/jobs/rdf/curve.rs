//! g(r) and the coordination number from the counts, and what stands out in them.

use std::ops::Range;

use anyhow::{Context, Result, ensure};
use nearkin::formats::write::{Elements, NamedArray};

use super::count::Sums;
use crate::output::OutputFile;

/// A peak has this many standard deviations, and this many pairs, more than an ideal gas.
const SIGNIFICANCE: f64 = 5.0;

/// Each array but the edges has a value for each bin.
pub struct Curve<'a> {
    pub edges: &'a [f64],
    pub counts: &'a [u64],
    pub self_images: &'a [u64],
    /// The pairs of distinct particles that an ideal gas has.
    ideal: Vec<f64>,
    /// The middle of the bin.
    pub r: Vec<f64>,
    pub g: Vec<f64>,
    /// The mean number of others that are closer to a center than the bin's upper edge.
    pub coordination: Vec<f64>,
}

impl<'a> Curve<'a> {
    pub fn new(sums: &'a Sums) -> Result<Self> {
        let Sums { edges, ideal_pairs, .. } = sums;
        let (counts, self_images) = (&sums.pairs.settled, &sums.self_images.settled);
        let (cutoff, dimensions) = (sums.cutoff(), sums.shape.map_or(3, |(dimensions, _)| dimensions));
        let inside = |edge: f64| (edge / cutoff).powi(dimensions as i32);
        let ideal: Vec<f64> = edges.windows(2).map(|bin| ideal_pairs * (inside(bin[1]) - inside(bin[0]))).collect();
        ensure!(
            sums.has_pair,
            "g(r) needs two particles to pair, but no frame has them; repeat the cell, or choose other species"
        );
        ensure!(
            ideal.iter().all(|pairs| pairs.is_normal()),
            "--cutoff is {cutoff:?}, which is out of all proportion to the cell; give it in the file's unit of length"
        );

        let per_pair = if sums.is_one_set { 2.0 } else { 1.0 };
        let running = counts.iter().scan(0_u128, |sum, &count| {
            *sum += u128::from(count);
            Some(*sum as f64 * per_pair / sums.centers as f64)
        });
        let r = edges.windows(2).map(|bin| bin[0].midpoint(bin[1])).collect();
        let mut curve = Self { edges, counts, self_images, ideal, r, g: Vec::new(), coordination: running.collect() };
        curve.g = (0..counts.len()).map(|bin| curve.g_over(bin..bin + 1)).collect();
        Ok(curve)
    }

    /// The pairs of distinct particles in some bins, and those of an ideal gas.
    ///
    /// A particle's own images lie where the cell puts them, even in an ideal gas, so they say nothing of structure.
    fn found_and_ideal(&self, bins: Range<usize>) -> (f64, f64) {
        let found = bins.clone().map(|bin| (self.counts[bin] - self.self_images[bin]) as f64).sum();
        (found, self.ideal[bins].iter().sum())
    }

    /// The g of some bins, taken as one.
    pub fn g_over(&self, bins: Range<usize>) -> f64 {
        let (found, ideal) = self.found_and_ideal(bins);
        found / ideal
    }

    /// The stretches of bins with g above 1 that noise does not explain.
    fn peaks(&self) -> impl Iterator<Item = Range<usize>> {
        let stretches = self.g.chunk_by(|a, b| (*a > 1.0) == (*b > 1.0)).scan(0, |end, stretch| {
            *end += stretch.len();
            Some(*end - stretch.len()..*end)
        });
        stretches.filter(|bins| {
            let (found, ideal) = self.found_and_ideal(bins.clone());
            found - ideal > SIGNIFICANCE * (ideal.sqrt() + 1.0)
        })
    }

    /// The highest bin of the first peak, and the lowest between that and the next peak or the cutoff.
    pub fn first_peak_and_minimum(&self) -> (Option<usize>, Option<usize>) {
        let (g, mut peaks) = (&self.g, self.peaks());
        let Some(first) = peaks.next() else { return (None, None) };
        let valley = first.end..peaks.next().map_or(g.len(), |next| next.start);
        let lowest = valley.min_by(|&a, &b| g[a].total_cmp(&g[b]));
        // A curve that is still falling at the cutoff has not shown its minimum.
        let lowest = lowest.filter(|&bin| g[bin] == 0.0 || g[bin..].iter().any(|&later| later > 1.0));
        (first.max_by(|&a, &b| g[a].total_cmp(&g[b])), lowest)
    }

    /// The bins in at most `most` runs of equal length.
    pub fn merged(&self, most: usize) -> impl Iterator<Item = Range<usize>> {
        let (bins, step) = (self.g.len(), self.g.len().div_ceil(most));
        (0..bins).step_by(step).map(move |start| start..bins.min(start + step))
    }

    pub fn write(&self, output: &OutputFile) -> Result<()> {
        let signed = |counts: &[u64]| {
            let counts: Result<Vec<i64>, _> = counts.iter().map(|&count| count.try_into()).collect();
            counts.context("a bin's count overflows int64; use more bins or fewer frames")
        };
        let (bins, counts, self_images) = (self.g.len(), signed(self.counts)?, signed(self.self_images)?);
        let arrays = [
            ("r", Elements::F64(&self.r)),
            ("g", Elements::F64(&self.g)),
            ("coordination", Elements::F64(&self.coordination)),
            ("count", Elements::I64(&counts)),
            ("self_images", Elements::I64(&self_images)),
            ("r_low", Elements::F64(&self.edges[..bins])),
            ("r_high", Elements::F64(&self.edges[1..])),
        ];
        output.write(bins, &arrays.map(|(name, values)| NamedArray::scalars(name, values)))
    }
}
