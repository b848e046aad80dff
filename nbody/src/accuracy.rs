//! What a tolerance means, and how the tree method is repeated until a sample meets it.

use bytemuck::{Pod, Zeroable};
use nearkin_kernels::{Error, Real, Result, invalid};

/// The targets that an audit of the tree checks.
const SAMPLES: usize = 2048;
/// An error is relative to at least this share of the median acceleration.
const FLOOR: f64 = 1e-3;
/// The share of the targets whose error the tolerance bounds.
const QUANTILE: f64 = 0.99;
/// A sample passes if this share of it does. Were over 1% of the targets beyond the tolerance, 2048 random ones would
/// pass less than 2 times in 1000.
const SAMPLED_QUANTILE: f64 = 0.996;
const MOST_PASSES: usize = 8;
/// A further pass aims at this share of the tolerance, and is stricter by a factor in this range.
const NEXT_AIM: f64 = 0.7;
const TIGHTENING: [f64; 2] = [0.25, 0.6];
/// The second pass gains most from knowing the accelerations, so its factor is fixed.
const FIRST_TIGHTENING: f64 = 0.5;
/// Passes end once two in a row have left over this share of the error.
const STALLED: f64 = 0.9;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Accuracy {
    Tolerance(f64),
    Angle(f64),
}

/// What one pass of the tree method should do.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Aim {
    pub accuracy: Accuracy,
    /// Multiplies the error that a target may take from each source: 1 on the first pass, and less on later ones.
    pub strictness: f64,
    /// The first pass estimates the accelerations. Later ones take them from the pass before.
    pub is_first: bool,
    /// No target counts as weaker than this acceleration, in the frame's units. Zero on the first pass.
    pub floor: f64,
    /// How many targets to audit, at most all. They are those of [`sampled_place`].
    pub samples: usize,
}

/// One audited target, in the frame's units. Mirrors `audit.cuh`.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Sample {
    /// The length of the right acceleration.
    pub size: f64,
    /// The length of the difference from it.
    pub error: f64,
}

/// The place of sample `sample` of `count` among `targets`: one from each of `count` equal runs, at a scrambled offset.
/// Mirrors `audit.cuh`.
pub(crate) fn sampled_place(sample: usize, count: usize, targets: usize) -> usize {
    let start = |sample: usize| (sample as u64 * targets as u64 / count as u64) as usize;
    let scrambled = (sample as u32 + 1).wrapping_mul(0x9e37_79b1) >> 8;
    start(sample) + scrambled as usize % (start(sample + 1) - start(sample))
}

/// What some samples show.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Verdict {
    /// The 99th percentile of their relative errors.
    pub error: f64,
    /// A value that the 99th percentile of all targets is unlikely to exceed.
    pub bound: f64,
    /// The least acceleration that an error is relative to.
    pub floor: f64,
}

/// Judges samples out of this many targets. Percentiles are rounded up to a sample.
pub(crate) fn judge(samples: &[Sample], targets: usize) -> Verdict {
    let nth = |values: &mut [f64], share: f64| {
        let rank = ((values.len() - 1) as f64 * share).ceil() as usize;
        *values.select_nth_unstable_by(rank, f64::total_cmp).1
    };
    let floor = FLOOR * nth(&mut samples.iter().map(|sample| sample.size).collect::<Vec<_>>(), 0.5);
    let relative = |sample: &Sample| if sample.error == 0.0 { 0.0 } else { sample.error / sample.size.max(floor) };
    // A NaN of either sign must count as the worst.
    let mut errors: Vec<f64> = samples.iter().map(|sample| relative(sample).abs()).collect();
    let error = nth(&mut errors, QUANTILE);
    Verdict { error, bound: if samples.len() == targets { error } else { nth(&mut errors, SAMPLED_QUANTILE) }, floor }
}

impl Accuracy {
    /// The tolerance, or about the error that the angle gives.
    pub fn expected_error(self) -> f64 {
        match self {
            Self::Tolerance(tolerance) => tolerance,
            Self::Angle(angle) => (0.03 * angle.powi(5)).max(1e-12),
        }
    }

    pub fn check<T: Real>(self) -> Result<()> {
        let least = if size_of::<T>() == 4 { 1e-6 } else { 1e-12 };
        match self {
            Self::Tolerance(tolerance) if !(tolerance > 0.0 && tolerance < 1.0) => {
                Err(invalid(format!("the tolerance is {tolerance:?}; it must be above 0 and below 1, such as 1e-3")))
            }
            Self::Tolerance(tolerance) if tolerance < least => {
                let way_out = if size_of::<T>() == 4 { "use float64, or a larger one" } else { "use a larger one" };
                Err(invalid(format!(
                    "the tolerance {tolerance:e} is out of reach: float{} cannot check one under {least:e}; {way_out}",
                    8 * size_of::<T>()
                )))
            }
            Self::Angle(angle) if !(angle > 0.0 && angle < 1.0) => {
                Err(invalid(format!("the opening angle is {angle:?}; it must be above 0 and below 1, such as 0.5")))
            }
            _ => Ok(()),
        }
    }

    /// Runs passes of the tree method until one is accurate enough. Gives the error found and the number of passes.
    pub fn reach<T: Real>(
        self,
        targets: usize,
        audits: bool,
        mut pass: impl FnMut(&Aim) -> Result<Vec<Sample>>,
    ) -> Result<(Option<f64>, usize)> {
        let samples = if audits { SAMPLES.min(targets) } else { 0 };
        let mut aim = Aim { accuracy: self, strictness: 1.0, is_first: true, floor: 0.0, samples };
        let (mut passes, mut stalls, mut last_bound) = (0, 0, f64::INFINITY);
        loop {
            let samples = pass(&aim)?;
            passes += 1;
            if !audits {
                return Ok((None, passes));
            }
            let Verdict { error, bound, floor } = judge(&samples, targets);
            let Self::Tolerance(tolerance) = self else { return Ok((Some(error), passes)) };
            if bound <= tolerance {
                return Ok((Some(error), passes));
            }
            stalls = if bound < STALLED * last_bound { 0 } else { stalls + 1 };
            if stalls == 2 || passes == MOST_PASSES {
                return Err(out_of_reach::<T>(tolerance, bound));
            }
            let [least, most] = TIGHTENING;
            let wanted = if aim.is_first { FIRST_TIGHTENING } else { NEXT_AIM * tolerance / bound };
            aim = Aim { strictness: aim.strictness * wanted.max(least).min(most), is_first: false, floor, ..aim };
            last_bound = bound;
        }
    }
}

fn out_of_reach<T: Real>(tolerance: f64, error: f64) -> Error {
    let way_out = if size_of::<T>() == 4 { "float64" } else { "the direct method" };
    invalid(format!(
        "the tolerance {tolerance:e} is out of reach: in float{} the tree's error stops at {error:.1e}, which happens \
         where pulls cancel; use {way_out}, or a larger tolerance",
        8 * size_of::<T>()
    ))
}
