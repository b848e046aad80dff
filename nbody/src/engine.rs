//! The steps of one call, the same on every device: survey, choose a method, stage, sum and audit.

use std::any::Any;

use nearkin_kernels::internal::{BufferExt, Fault};
use nearkin_kernels::{Buffer, Device, Real, Result};

use crate::accuracy::{Accuracy, Verdict, judge};
use crate::frame::Frame;
use crate::input::{Input, Staging};
use crate::scene::{Members, Scene, Side};
use crate::solver::{Direct, Solver};
use crate::{Bodies, Field, Method, Query, Report, choice, cpu, gpu};

const DEFAULT_TOLERANCE: f64 = 1e-3;
/// A direct sum in float32 is audited at one target in this many, but within this range of samples.
const TARGETS_PER_SAMPLE: usize = 32;
const DIRECT_SAMPLES: [usize; 2] = [32, 256];

#[derive(Clone, Copy, Debug)]
pub(crate) struct Settings {
    pub accuracy: Accuracy,
    pub method: Method,
    pub constant: f64,
    pub audits: bool,
    pub is_reproducible: bool,
}

impl Default for Settings {
    fn default() -> Self {
        let accuracy = Accuracy::Tolerance(DEFAULT_TOLERANCE);
        Self { accuracy, method: Method::Auto, constant: 1.0, audits: true, is_reproducible: false }
    }
}

/// Behind this trait the solvers are compiled once, here, rather than again in each program that names them.
pub(crate) trait Engine<T>: Send + Sync {
    fn run(&mut self, settings: &Settings, bodies: &Bodies<T>, query: &Query<T>, out: &mut Field<T>) -> Result<Report>;
}

pub(crate) fn new<T: Real>(device: &Device) -> Box<dyn Engine<T>> {
    *new_of_size(device, size_of::<T>()).downcast().expect("`Real` is sealed to these two types")
}

#[inline(never)]
fn new_of_size(device: &Device, bytes: usize) -> Box<dyn Any> {
    fn erased<T: cpu::simd::Scalar>(device: &Device, on_cpu: impl Solver<T> + 'static) -> Box<dyn Any> {
        let solver: Box<dyn Solver<T>> =
            if device.is_cpu() { Box::new(on_cpu) } else { Box::new(gpu::Gpu::new(device)) };
        let [sources, targets] = std::array::from_fn(|_| Side::new(device));
        let steps = Steps { solver, staging: Staging::new(device), massive: Buffer::new(device), sources, targets };
        Box::new(Box::new(steps) as Box<dyn Engine<T>>)
    }
    if bytes == 4 { erased::<f32>(device, cpu::Cpu::new()) } else { erased::<f64>(device, cpu::Cpu::new()) }
}

struct Steps<T> {
    solver: Box<dyn Solver<T>>,
    staging: Staging<T>,
    /// The indices of the sources, where some particles are tracers.
    massive: Buffer<u32>,
    sources: Side<T>,
    targets: Side<T>,
}

impl<T: Real> Engine<T> for Steps<T> {
    fn run(&mut self, settings: &Settings, bodies: &Bodies<T>, query: &Query<T>, out: &mut Field<T>) -> Result<Report> {
        let (input, solver) = (Input::new(bodies, query, &mut self.staging)?, &mut *self.solver);
        let survey = solver.survey(&input)?;
        Fault::from_slot(survey.particle_fault).map_or(Ok(()), |fault| Err(input.particle_error(fault)))?;
        Fault::from_slot(survey.target_fault).map_or(Ok(()), |fault| Err(input.target_error(fault)))?;

        let (sources, targets) = (survey.sources as usize, input.target_count());
        let has_tracers = sources < input.positions.len();
        let targets_are_sources = input.targets_are_all() && !has_tracers;
        let is_symmetric = targets_are_sources && !settings.is_reproducible;
        let method = choose::<T>(settings, self.massive.device(), sources, targets, is_symmetric);
        out.resize(targets, query.wants)?;
        if sources == 0 || targets == 0 {
            out.accelerations.resize_filled(out.accelerations.len(), 0)?;
            out.potentials.resize_filled(out.potentials.len(), 0)?;
            return Ok(Report { method, error: None, passes: 1 });
        }

        let frame = Frame::new(&survey, input.softening, settings.constant);
        let buckets =
            [sources, targets].map(|count| (method == Method::Tree).then(|| solver.bucket_size(sources, count)));
        if has_tracers {
            solver.list_sources(&input, sources, &mut self.massive)?;
        }
        let selection = has_tracers.then(|| (&self.massive).into());
        let members = Members { count: sources, are_points: false, selection, order: None, placed: None };
        self.sources.fill(solver, (&input, &frame), members, buckets[0])?;
        if !targets_are_sources {
            let members =
                Members { count: targets, are_points: input.points.is_some(), selection: input.indices, ..members };
            self.targets.fill(solver, (&input, &frame), members, buckets[1])?;
        }
        let scene = Scene {
            sources: &self.sources,
            targets: if targets_are_sources { &self.sources } else { &self.targets },
            law: input.law,
            frame,
            describe: input.describe_result(),
        };
        let (error, passes) = match method {
            Method::Tree => {
                settings.accuracy.reach::<T>(targets, settings.audits, |aim| solver.tree(&scene, aim, out))?
            }
            _ => sum_directly(solver, settings, &scene, is_symmetric, out)?,
        };
        Ok(Report { method, error, passes })
    }
}

fn choose<T>(settings: &Settings, device: &Device, sources: usize, targets: usize, is_symmetric: bool) -> Method {
    let tolerance = settings.accuracy.expected_error();
    let size = choice::Size { sources, targets, is_symmetric, is_wide: size_of::<T>() == 8, tolerance };
    match settings.method {
        Method::Auto if device.is_cpu() => choice::on_cpu(&size),
        Method::Auto => choice::on_gpu(&size),
        method => method,
    }
}

/// A direct sum errs only by rounding, which in float32 matters where pulls cancel. Then it is redone in float64.
/// Gives the error found and the number of passes.
fn sum_directly<T: Real>(
    solver: &mut dyn Solver<T>,
    settings: &Settings,
    scene: &Scene<T>,
    is_symmetric: bool,
    out: &mut Field<T>,
) -> Result<(Option<f64>, usize)> {
    let ([least, most], targets) = (DIRECT_SAMPLES, scene.targets.len());
    let audits = settings.audits && size_of::<T>() == 4 && !out.accelerations.is_empty();
    if audits && targets <= 2 * least {
        return solver.direct(scene, Direct::Wide, out).map(|()| (None, 1));
    }
    solver.direct(scene, if is_symmetric { Direct::Symmetric } else { Direct::OneSided }, out)?;
    if !audits {
        return Ok((None, 1));
    }
    let samples = solver.audit_direct(scene, (targets / TARGETS_PER_SAMPLE).clamp(least, most), out)?;
    let Verdict { error, bound, .. } = judge(&samples, targets);
    match settings.accuracy {
        Accuracy::Tolerance(tolerance) if bound.is_nan() || bound > tolerance => {
            solver.direct(scene, Direct::Wide, out).map(|()| (None, 2))
        }
        _ => Ok((Some(error), 1)),
    }
}
