//! The direct sum. It errs only by rounding, which in float32 matters where forces cancel. So there it is audited, and
//! redone in float64 if it misses the tolerance.

mod cpu;
mod gpu;
mod summation;

use nearkin_kernels::host::simd::Scalar;
use nearkin_kernels::{Device, Result};

use self::summation::Summation;
use crate::audit::{ErrorEstimate, estimate_error};
use crate::field::{Field, Report};
use crate::particles::Problem;
use crate::settings::{Accuracy, Method, Settings};
use crate::stages::Stages;

/// One target in this many is audited, but a number within this range.
const TARGETS_PER_SAMPLE: usize = 32;
const SAMPLES: [usize; 2] = [32, 256];

/// The method, with its scratch for either device.
pub(crate) struct DirectSum<T> {
    cpu: cpu::Scratch<T>,
    gpu: gpu::Scratch,
}

impl<T: Scalar> DirectSum<T> {
    pub fn new(device: &Device) -> Self {
        Self { cpu: cpu::Scratch::new(device), gpu: gpu::Scratch::new(device) }
    }

    /// Fills `out`, which is sized, from sets that are not sorted. If it reports no error, a GPU may not have run it
    /// yet, and `out` holds any fault.
    pub fn run(
        &mut self,
        problem: &Problem<T>,
        settings: &Settings,
        stages: &mut Stages,
        out: &mut Field<T>,
    ) -> Result<Report> {
        let ([least, most], targets) = (SAMPLES, problem.targets.len());
        let report = |error, passes| Report { method: Method::Direct, error, passes };
        let audits = settings.audits && size_of::<T>() == 4 && !out.accelerations.is_empty();
        if audits && targets <= 2 * least {
            return stages.sum(|| self.sum(problem, Summation::Wide, out)).map(|()| report(None, 1));
        }
        let is_symmetric = problem.targets_are_sources() && !settings.is_reproducible;
        stages.sum(|| self.sum(problem, if is_symmetric { Summation::Symmetric } else { Summation::OneSided }, out))?;
        if !audits {
            return Ok(report(None, 1));
        }
        let (count, is_cpu) = ((targets / TARGETS_PER_SAMPLE).clamp(least, most), problem.device().is_cpu());
        let audit = || if is_cpu { self.cpu.audit(problem, count, out) } else { self.gpu.audit(problem, count, out) };
        let ErrorEstimate { error, bound, .. } = estimate_error(&stages.sum(audit)?, targets);
        match settings.accuracy {
            Accuracy::Tolerance(tolerance) if bound.is_nan() || bound > tolerance => {
                stages.sum(|| self.sum(problem, Summation::Wide, out)).map(|()| report(None, 2))
            }
            _ => Ok(report(Some(error), 1)),
        }
    }

    fn sum(&mut self, problem: &Problem<T>, how: Summation, out: &mut Field<T>) -> Result<()> {
        if problem.device().is_cpu() { self.cpu.sum(problem, how, out) } else { self.gpu.sum(problem, how, out) }
    }
}
