//! The tree: an adaptive fast multipole method, repeated more strictly until its audit meets the tolerance.
//!
//! A pass has the same steps on both devices. The upward pass finds each node's multipole. A rough walk estimates the
//! weakest acceleration in each node of targets, which sets the error that it may take. The walk then gives each such
//! node the sources that its parent left undecided: a source enters the node's local expansion, is opened, or is left
//! for the children. At a leaf the rest act on each target, as a series or pair by pair. Last, a far stricter walk
//! audits a sample.

mod cpu;
pub(crate) mod gpu;
mod pass;

use nearkin_kernels::host::simd::Scalar;
use nearkin_kernels::source::Kernel;
use nearkin_kernels::{Cause, Device, Error, Result};

use self::pass::TreePass;
use crate::audit::{ErrorEstimate, SAMPLES, estimate_error};
use crate::field::{Field, Report};
use crate::law::Law;
use crate::particles::Problem;
use crate::settings::{Accuracy, Method};
use crate::stages::Stages;

const MOST_PASSES: usize = 8;
/// A further pass aims at this share of the tolerance, and is stricter by a factor in this range.
const NEXT_AIM: f64 = 0.7;
const TIGHTENING: [f64; 2] = [0.25, 0.6];
/// The second pass gains most from knowing the accelerations, so its factor is fixed.
const FIRST_TIGHTENING: f64 = 0.5;
/// Passes end once two in a row have left over this share of the error.
const STALLED: f64 = 0.9;

/// The most particles in a leaf of an octree over `members` sources or targets, in a call with this many sources.
pub(crate) fn bucket_size(device: &Device, sources: usize, members: usize) -> u32 {
    if device.is_cpu() { cpu::tuning::BUCKET } else { gpu::tuning::bucket_size(sources, members) }
}

scratch! {
    /// The method, with its scratch for either device.
    pub(crate) struct TreeSum<T> {
        cpu: cpu::Multipoles<T>,
        gpu: gpu::Multipoles<T>,
    }
}

impl<T: Scalar> TreeSum<T> {
    /// What a GPU should compile ahead of its first run on so many `targets`, for a screen of this `degree` or none.
    pub fn first_kernels(&self, accuracy: Accuracy, law: Law, degree: usize, targets: usize) -> Vec<Kernel<'static>> {
        self.gpu.first_kernels(accuracy, law, degree, targets)
    }

    /// Fills `out`, which is sized, from sorted sets. It waits for each pass.
    pub fn run(&mut self, problem: &Problem<T>, stages: &mut Stages, out: &mut Field<T>) -> Result<Report> {
        let (settings, targets, is_cpu) = (problem.settings, problem.targets.len(), problem.device().is_cpu());
        let samples = if settings.audits { SAMPLES.min(targets) } else { 0 };
        let strictness = problem.screening.map_or(1.0, |screening| screening.strictness);
        let mut pass = TreePass { problem, strictness, is_first: true, floor: 0.0, samples };
        let mut report = Report { method: Method::Tree, error: None, passes: 0 };
        let (mut stalls, mut last_bound) = (0, f64::INFINITY);
        loop {
            let samples = stages.sum(|| if is_cpu { self.cpu.pass(&pass, out) } else { self.gpu.pass(&pass, out) })?;
            report.passes += 1;
            if !settings.audits {
                return Ok(report);
            }
            let ErrorEstimate { error, bound, floor } = estimate_error(&samples, targets, 0.0);
            report.error = Some(error);
            let Accuracy::Tolerance(tolerance) = settings.accuracy else { return Ok(report) };
            if bound <= tolerance {
                return Ok(report);
            }
            stalls = if bound < STALLED * last_bound { 0 } else { stalls + 1 };
            if stalls == 2 || report.passes == MOST_PASSES {
                return Err(out_of_reach::<T>(tolerance, bound));
            }
            let [least, most] = TIGHTENING;
            let wanted = if pass.is_first { FIRST_TIGHTENING } else { NEXT_AIM * tolerance / bound };
            let strictness = pass.strictness * wanted.max(least).min(most);
            (pass, last_bound) = (TreePass { strictness, is_first: false, floor, ..pass }, bound);
        }
    }
}

pub(crate) fn out_of_reach<T>(tolerance: f64, error: f64) -> Error {
    let (bits, way_out) = if size_of::<T>() == 4 { (32, "float64") } else { (64, "the direct method") };
    let message = format!(
        "the tolerance {tolerance:e} is out of reach: in float{bits} the tree's error stops at {error:.1e}, which \
         happens where forces cancel; use {way_out}, or a larger tolerance"
    );
    Cause::Precision.error("tolerance", message)
}
