//! The steps of one call, the same on every device: survey, choose a method, stage, sum and audit.

use std::any::Any;

use nearkin_kernels::data::Fault;
use nearkin_kernels::progress::Task;
use nearkin_kernels::{Buffer, Device, Real, Result};

use crate::accuracy::{Accuracy, Verdict, judge};
use crate::choice::{Costs, Size};
use crate::classes::{Classes, Evidence};
use crate::frame::{Frame, Survey};
use crate::input::{Input, Staging};
use crate::sample::Sampler;
use crate::scene::{Members, Scene, Side, Sorting};
use crate::solver::{Direct, Solver};
use crate::{Bodies, Field, Method, Query, Report, cpu, gpu, range};

const DEFAULT_TOLERANCE: f64 = 1e-3;
/// A direct sum in float32 is audited at one target in this many, but within this range of samples.
const TARGETS_PER_SAMPLE: usize = 32;
const DIRECT_SAMPLES: [usize; 2] = [32, 256];
/// The units of a call's progress, and those that stand for building each tree and for the first sum or pass. Each later
/// one stands for half of what is left.
const WHOLE_CALL: usize = 1 << 14;
const TREE_SHARE: usize = WHOLE_CALL / 32;
const FIRST_SHARE: usize = WHOLE_CALL / 16 * 15;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Settings {
    pub accuracy: Accuracy,
    pub method: Method,
    pub constant: f64,
    pub audits: bool,
    pub is_reproducible: bool,
    /// The least normal number of the type that the field is meant for.
    pub least_result: f64,
}

impl Settings {
    pub fn default_for<T: Real>() -> Self {
        let (accuracy, least_result) = (Accuracy::Tolerance(DEFAULT_TOLERANCE), range::least_normal::<T>());
        Self { accuracy, method: Method::Auto, constant: 1.0, audits: true, is_reproducible: false, least_result }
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
        let steps = Steps {
            solver,
            staging: Staging::new(device),
            massive: Buffer::new(device),
            sampler: Sampler::new(device),
            sources,
            targets,
        };
        Box::new(Box::new(steps) as Box<dyn Engine<T>>)
    }
    if bytes == 4 { erased::<f32>(device, cpu::Cpu::new(device)) } else { erased::<f64>(device, cpu::Cpu::new(device)) }
}

struct Steps<T> {
    solver: Box<dyn Solver<T>>,
    staging: Staging<T>,
    /// The indices of the sources, where some particles are tracers.
    massive: Buffer<u32>,
    sampler: Sampler<T>,
    sources: Side<T>,
    targets: Side<T>,
}

impl<T: Real> Engine<T> for Steps<T> {
    fn run(&mut self, settings: &Settings, bodies: &Bodies<T>, query: &Query<T>, out: &mut Field<T>) -> Result<Report> {
        let report = self.solve(settings, bodies, query, out);
        match report {
            // It may not have run yet.
            Ok(Report { method: Method::Direct, error: None, .. }) => self.staging.pass_faults_to(out).and(report),
            _ => self.staging.check().and(report),
        }
    }
}

impl<T: Real> Steps<T> {
    fn solve(
        &mut self,
        settings: &Settings,
        bodies: &Bodies<T>,
        query: &Query<T>,
        out: &mut Field<T>,
    ) -> Result<Report> {
        let device = self.massive.device().clone();
        let mut stages = Stages { task: device.task(WHOLE_CALL), left: WHOLE_CALL, has_summed: false };
        let (input, solver) = (Input::new(bodies, query, &mut self.staging)?, &mut *self.solver);
        let survey = solver.survey(&input)?;
        Fault::from_slot(survey.particle_fault).map_or(Ok(()), |fault| Err(input.particle_error(fault)))?;
        Fault::from_slot(survey.target_fault).map_or(Ok(()), |fault| Err(input.target_error(fault)))?;

        let (sources, targets) = (survey.sources as usize, input.target_count());
        let has_tracers = sources < input.positions.len();
        let targets_are_sources = input.targets_are_all() && !has_tracers;
        let (is_symmetric, tolerance) =
            (targets_are_sources && !settings.is_reproducible, settings.accuracy.expected_error());
        let size = Size { sources, targets, is_symmetric, is_wide: size_of::<T>() == 8, tolerance };
        let costs = if device.is_cpu() { Costs::on_cpu(&size) } else { Costs::on_gpu(&size) };
        let choose = |classes: &Classes| match settings.method {
            Method::Auto if costs.direct <= costs.of_tree(classes) => Method::Direct,
            Method::Auto => Method::Tree,
            method => method,
        };
        out.resize(targets, query.wants)?;
        if sources == 0 || targets == 0 {
            out.accelerations.resize_filled(out.accelerations.len(), 0)?;
            out.potentials.resize_filled(out.potentials.len(), 0)?;
            return Ok(Report { method: choose(&Classes::ONE), error: None, passes: 1 });
        }

        let frame = Frame::new(&survey, input.softening, settings.constant);
        range::check_input::<T>(&survey, input.softening, &frame)?;
        if has_tracers {
            solver.list_sources(&input, sources, &mut self.massive)?;
        }
        let selection = has_tracers.then(|| (&self.massive).into());
        let massive = Members { count: sources, are_points: false, selection, order: None, placed: None };
        let are_points = input.points.is_some();
        let separate = (!targets_are_sources).then_some(Members {
            count: targets,
            are_points,
            selection: input.indices,
            ..massive
        });

        let classes = match choose(&Classes::ONE) {
            Method::Tree => {
                let call = (settings, &input, &survey, &frame);
                find_classes(solver, &mut self.sampler, call, (massive, separate), &costs)?
            }
            _ => Classes::ONE,
        };
        if std::env::var("DBG").is_ok() {
            eprint!(
                "[{} {:.2} {:.4} t/d {:.2}]",
                classes.edges.len(),
                classes.trees,
                classes.pair_share,
                costs.of_tree(&classes) / costs.direct
            );
        } //DBG
        let method = choose(&classes);
        for (side, members) in [(&mut self.sources, Some(massive)), (&mut self.targets, separate)] {
            let Some(members) = members else { continue };
            let bucket_size = solver.bucket_size(sources, members.count);
            let sorting = (method == Method::Tree).then_some(Sorting { bucket_size, edges: &classes.edges });
            stages.run(sorting.map_or(0, |_| TREE_SHARE), || side.fill(solver, (&input, &frame), members, sorting))?;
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
                let pass = |aim: &_| stages.sum(|| solver.tree(&scene, aim, out));
                settings.accuracy.reach::<T>(targets, settings.audits, pass)?
            }
            _ => sum_directly((solver, &mut stages), settings, &scene, is_symmetric, out)?,
        };
        // A lone mass has no field to lose.
        if sources > 1 || are_points || has_tracers {
            range::check_field(&survey, &frame, settings.least_result, out)?;
        }
        Ok(Report { method, error, passes })
    }
}

/// Shares a call's progress out among stages whose number is not known beforehand.
struct Stages<'a> {
    task: Task<'a>,
    left: usize,
    has_summed: bool,
}

impl Stages<'_> {
    fn run<R>(&mut self, units: usize, work: impl FnOnce() -> Result<R>) -> Result<R> {
        self.left -= units;
        self.task.part(units, work)
    }

    fn sum<R>(&mut self, work: impl FnOnce() -> Result<R>) -> Result<R> {
        let is_later = std::mem::replace(&mut self.has_summed, true);
        self.run(if is_later { self.left / 2 } else { self.left * FIRST_SHARE / WHOLE_CALL }, work)
    }
}

/// The classes of softening for a tree over the sources and any separate targets. It waits if it needs a sample.
fn find_classes<T: Real>(
    solver: &dyn Solver<T>,
    sampler: &mut Sampler<T>,
    (settings, input, survey, frame): (&Settings, &Input<T>, &Survey, &Frame),
    (sources, separate): (Members<T>, Option<Members<T>>),
    costs: &Costs,
) -> Result<Classes> {
    let lengths = input.softenings.map_or([input.softening; 2], |_| [survey.least_softening, survey.largest_softening]);
    let range = lengths.map(|length| input.law.stored::<T>(length * frame.length_scale).into());
    let least_distance2 = solver.least_series_distance2();
    let may_be_slow = input.law.is_spline() || input.law.pair2(range[0], range[0]) < least_distance2;
    if range[0] == range[1] && !(may_be_slow && settings.method == Method::Auto) {
        return Ok(Classes::ONE);
    }
    let sampled_sources = sampler.draw(solver, (input, frame), sources)?;
    let sampled_targets = separate.map(|targets| sampler.draw(solver, (input, frame), targets)).transpose()?;
    let evidence = Evidence {
        law: input.law,
        tolerance: settings.accuracy.expected_error(),
        range,
        sources: &sampled_sources,
        targets: sampled_targets.as_ref().unwrap_or(&sampled_sources),
        source_count: sources.count,
        targets_are_points: input.points.is_some(),
        least_distance2,
    };
    Ok(evidence.best_classes(|classes| costs.of_tree(classes)))
}

/// A direct sum errs only by rounding, which in float32 matters where pulls cancel. Then it is redone in float64.
/// Gives the error found and the number of passes.
fn sum_directly<T: Real>(
    (solver, stages): (&mut dyn Solver<T>, &mut Stages),
    settings: &Settings,
    scene: &Scene<T>,
    is_symmetric: bool,
    out: &mut Field<T>,
) -> Result<(Option<f64>, usize)> {
    let ([least, most], targets) = (DIRECT_SAMPLES, scene.targets.len());
    let audits = settings.audits && size_of::<T>() == 4 && !out.accelerations.is_empty();
    if audits && targets <= 2 * least {
        return stages.sum(|| solver.direct(scene, Direct::Wide, out)).map(|()| (None, 1));
    }
    stages.sum(|| solver.direct(scene, if is_symmetric { Direct::Symmetric } else { Direct::OneSided }, out))?;
    if !audits {
        return Ok((None, 1));
    }
    let samples = stages.sum(|| solver.audit_direct(scene, (targets / TARGETS_PER_SAMPLE).clamp(least, most), out))?;
    let Verdict { error, bound, .. } = judge(&samples, targets);
    match settings.accuracy {
        Accuracy::Tolerance(tolerance) if bound.is_nan() || bound > tolerance => {
            stages.sum(|| solver.direct(scene, Direct::Wide, out)).map(|()| (None, 2))
        }
        _ => Ok((Some(error), 1)),
    }
}
