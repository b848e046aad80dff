//! The steps of one call, the same on every device: measure the input, choose a method, copy the particles, and sum.

mod classes;
mod costs;
mod sample;

use nearkin_kernels::host::simd::Scalar;
use nearkin_kernels::source::precompiled;
use nearkin_kernels::{Device, Real, Result};

use self::classes::ClassChoice;
use self::costs::{CallSize, Costs};
use self::sample::Sampler;
use crate::bodies::Bodies;
use crate::direct::DirectSum;
use crate::field::{Field, Report};
use crate::input::InputScan;
use crate::input::arrays::{Input, StagedInput};
use crate::input::range::{check_field, check_input};
use crate::input::status::InputStatus;
use crate::input::units::Units;
use crate::particles::arrays::Members;
use crate::particles::{Classes, ParticleSet, Problem, Sorting};
use crate::query::Query;
use crate::settings::{Method, Settings};
use crate::stages::{Stages, TREE_SHARE};
use crate::tree::{self, TreeSum};

/// The settings, and the scratch of every step, which holds nothing that affects a result.
pub(crate) struct Solver<T> {
    pub device: Device,
    pub settings: Settings,
    staging: StagedInput<T>,
    scan: InputScan,
    sampler: Sampler<T>,
    sources: ParticleSet<T>,
    targets: ParticleSet<T>,
    direct: DirectSum<T>,
    tree: TreeSum<T>,
}

precompiled! {
    /// Runs a call. If the call that made one of its arrays met a fault, that is the error.
    pub(crate) fn solve<T>(
        solver: &mut Solver<T>,
        bodies: &Bodies<T>,
        query: &Query<T>,
        out: &mut Field<T>,
    ) -> Result<Report> {
        let report = solver.run(bodies, query, out);
        match report {
            // It may not have run yet.
            Ok(Report { method: Method::Direct, error: None, .. }) => solver.staging.pass_faults_to(out).and(report),
            _ => solver.staging.check().and(report),
        }
    }
}

impl<T: Real> Solver<T> {
    pub fn new(device: &Device, settings: Settings) -> Box<Self> {
        let (staging, scan, sampler) = (StagedInput::new(device), InputScan::new(device), Sampler::new(device));
        let (sources, targets) = (ParticleSet::new(device), ParticleSet::new(device));
        let (direct, tree) = (DirectSum::new(device), TreeSum::new(device));
        Box::new(Self { device: device.clone(), settings, staging, scan, sampler, sources, targets, direct, tree })
    }
}

impl<T: Scalar> Solver<T> {
    fn run(&mut self, bodies: &Bodies<T>, query: &Query<T>, out: &mut Field<T>) -> Result<Report> {
        let (device, settings) = (&self.device, &self.settings);
        let mut stages = Stages::new(device);
        let input = Input::new(bodies, query, &mut self.staging)?;
        let status = self.scan.measure(&input)?;

        let (sources, targets) = (status.sources as usize, input.target_count());
        let (has_tracers, are_points) = (sources < input.positions.len(), input.points.is_some());
        let targets_are_sources = input.targets_are_all() && !has_tracers;
        let (is_symmetric, is_wide) = (targets_are_sources && !settings.is_reproducible, size_of::<T>() == 8);
        let size = CallSize { sources, targets, is_symmetric, is_wide, tolerance: settings.accuracy.expected_error() };
        let costs = if device.is_cpu() { Costs::on_cpu(&size) } else { Costs::on_gpu(&size) };
        out.resize(targets, query.wants)?;
        if sources == 0 || targets == 0 {
            out.accelerations.resize_filled(out.accelerations.len(), 0)?;
            out.potentials.resize_filled(out.potentials.len(), 0)?;
            return Ok(Report { method: costs.choose(settings.method, &Classes::ONE), error: None, passes: 1 });
        }

        let units = Units::new(&status, input.softening, settings.constant);
        check_input::<T>(&status, input.softening, &units)?;
        let selection = if has_tracers { Some(self.scan.list_sources(&input, sources)?.into()) } else { None };
        let (input, units) = (&input, &units);
        let massive =
            Members { input, units, count: sources, are_points: false, selection, order: None, ordered: None };
        let separate = Members { count: targets, are_points, selection: input.indices, ..massive };
        let separate = (!targets_are_sources).then_some(separate);

        let mut classes = Classes::ONE;
        if costs.choose(settings.method, &classes) == Method::Tree {
            classes = find_classes(device, &mut self.sampler, (settings, &status), (massive, separate), &costs)?;
        }
        let uses_tree = costs.choose(settings.method, &classes) == Method::Tree;
        for (set, members) in [(&mut self.sources, Some(massive)), (&mut self.targets, separate)] {
            let Some(members) = members else { continue };
            let bucket_size = tree::bucket_size(device, sources, members.count);
            let sorting = uses_tree.then_some(Sorting { bucket_size, edges: &classes.edges });
            stages.run(if uses_tree { TREE_SHARE } else { 0 }, || set.fill(members, sorting))?;
        }

        let targets = if targets_are_sources { &self.sources } else { &self.targets };
        let problem = Problem {
            sources: &self.sources,
            targets,
            law: input.law,
            units: *units,
            settings,
            wants: query.wants,
            classes: &classes,
            describe: input.describe_result(),
        };
        let report = match uses_tree {
            true => self.tree.run(&problem, &mut stages, out)?,
            false => self.direct.run(&problem, &mut stages, out)?,
        };
        // A single mass has no field to lose.
        if sources > 1 || are_points || has_tracers {
            check_field(&status, units, settings.least_result, out)?;
        }
        Ok(report)
    }
}

/// The classes of softening for a tree over the sources and any separate targets. It waits if it needs a sample.
fn find_classes<T: Scalar>(
    device: &Device,
    sampler: &mut Sampler<T>,
    (settings, status): (&Settings, &InputStatus<f64>),
    (sources, separate): (Members<T>, Option<Members<T>>),
    costs: &Costs,
) -> Result<Classes> {
    let Members { input, units, .. } = sources;
    let lengths = input.softenings.map_or([input.softening; 2], |_| [status.least_softening, status.largest_softening]);
    let range = lengths.map(|length| input.law.stored::<T>(length * units.length_scale).into());
    let least_distance2 = tree::least_series_distance2::<T>(device);
    let may_be_slow = input.law.is_spline() || input.law.pair2(range[0], range[0]) < least_distance2;
    if range[0] == range[1] && !(may_be_slow && settings.method == Method::Auto) {
        return Ok(Classes::ONE);
    }
    let sampled_sources = sampler.draw(sources)?;
    let sampled_targets = separate.map(|targets| sampler.draw(targets)).transpose()?;
    let choice = ClassChoice {
        costs,
        law: input.law,
        tolerance: settings.accuracy.expected_error(),
        range,
        sources: &sampled_sources,
        targets: sampled_targets.as_ref().unwrap_or(&sampled_sources),
        source_count: sources.count,
        targets_are_points: input.points.is_some(),
        least_distance2,
    };
    Ok(choice.best_classes())
}
