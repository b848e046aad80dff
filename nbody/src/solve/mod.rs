//! The steps of one call, the same on every device: measure the input, choose a method, copy the particles, and sum.

mod classes;
mod costs;
mod sample;

use nearkin_kernels::host::simd::Scalar;
use nearkin_kernels::source::precompiled;
use nearkin_kernels::{Device, Result};

use self::classes::{ClassChoice, Classes};
use self::costs::{CallSize, Costs};
use self::sample::Sampler;
use crate::bodies::Bodies;
use crate::direct::DirectSum;
use crate::field::{Field, Report};
use crate::input::InputScan;
use crate::input::arrays::{Input, Staging};
use crate::input::range::{check_field, check_input};
use crate::input::status::InputStatus;
use crate::input::units::Units;
use crate::particles::arrays::Members;
use crate::particles::{ParticleSet, Problem, Sorting};
use crate::query::Query;
use crate::settings::{Method, Settings};
use crate::stages::{Stages, TREE_SHARE};
use crate::tree;
use crate::tree::TreeSum;

/// The scratch of every step. It holds nothing that affects a result.
pub(crate) struct Solver<T> {
    device: Device,
    staging: Staging<T>,
    scan: InputScan,
    sampler: Sampler<T>,
    sources: ParticleSet<T>,
    targets: ParticleSet<T>,
    direct: DirectSum<T>,
    tree: TreeSum<T>,
}

precompiled! {
    pub(crate) fn new_solver<T>(device: &Device) -> Box<Solver<T>> {
        let (staging, scan, sampler) = (Staging::new(device), InputScan::new(device), Sampler::new(device));
        let (sources, targets) = (ParticleSet::new(device), ParticleSet::new(device));
        let (direct, tree) = (DirectSum::new(device), TreeSum::new(device));
        Box::new(Solver { device: device.clone(), staging, scan, sampler, sources, targets, direct, tree })
    }
}

precompiled! {
    /// Runs a call. If the call that made one of its arrays met a fault, that is the error.
    pub(crate) fn solve<T>(
        solver: &mut Solver<T>,
        settings: &Settings,
        call: (&Bodies<T>, &Query<T>),
        out: &mut Field<T>,
    ) -> Result<Report> {
        let report = solver.run(settings, call, out);
        match report {
            // It may not have run yet.
            Ok(Report { method: Method::Direct, error: None, .. }) => solver.staging.pass_faults_to(out).and(report),
            _ => solver.staging.check().and(report),
        }
    }
}

impl<T: Scalar> Solver<T> {
    fn run(
        &mut self,
        settings: &Settings,
        (bodies, query): (&Bodies<T>, &Query<T>),
        out: &mut Field<T>,
    ) -> Result<Report> {
        let device = &self.device;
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
        let massive = Members { count: sources, are_points: false, selection, order: None, ordered: None };
        let separate = Members { count: targets, are_points, selection: input.indices, ..massive };
        let separate = (!targets_are_sources).then_some(separate);

        let mut classes = Classes::ONE;
        if costs.choose(settings.method, &classes) == Method::Tree {
            let call = (settings, &input, &status, &units);
            classes = find_classes(device, &mut self.sampler, call, (massive, separate), &costs)?;
        }
        let uses_tree = costs.choose(settings.method, &classes) == Method::Tree;
        for (set, members) in [(&mut self.sources, Some(massive)), (&mut self.targets, separate)] {
            let Some(members) = members else { continue };
            let bucket_size = tree::bucket_size(device, sources, members.count);
            let sorting = uses_tree.then_some(Sorting { bucket_size, edges: &classes.edges });
            stages.run(if uses_tree { TREE_SHARE } else { 0 }, || set.fill((&input, &units), members, sorting))?;
        }

        let targets = if targets_are_sources { &self.sources } else { &self.targets };
        let problem = Problem {
            sources: &self.sources,
            targets,
            law: input.law,
            units,
            target_weight: classes.target_weight,
            describe: input.describe_result(),
        };
        let report = match uses_tree {
            true => self.tree.run(&problem, settings, &mut stages, out)?,
            false => self.direct.run(&problem, settings, &mut stages, out)?,
        };
        // A single mass has no field to lose.
        if sources > 1 || are_points || has_tracers {
            check_field(&status, &units, settings.least_result, out)?;
        }
        Ok(report)
    }
}

/// The classes of softening for a tree over the sources and any separate targets. It waits if it needs a sample.
fn find_classes<T: Scalar>(
    device: &Device,
    sampler: &mut Sampler<T>,
    (settings, input, status, units): (&Settings, &Input<T>, &InputStatus<f64>, &Units),
    (sources, separate): (Members<T>, Option<Members<T>>),
    costs: &Costs,
) -> Result<Classes> {
    let lengths = input.softenings.map_or([input.softening; 2], |_| [status.least_softening, status.largest_softening]);
    let range = lengths.map(|length| input.law.stored::<T>(length * units.length_scale).into());
    let least_distance2 = tree::least_series_distance2::<T>(device);
    let may_be_slow = input.law.is_spline() || input.law.pair2(range[0], range[0]) < least_distance2;
    if range[0] == range[1] && !(may_be_slow && settings.method == Method::Auto) {
        return Ok(Classes::ONE);
    }
    let sampled_sources = sampler.draw((input, units), sources)?;
    let sampled_targets = separate.map(|targets| sampler.draw((input, units), targets)).transpose()?;
    let choice = ClassChoice {
        law: input.law,
        tolerance: settings.accuracy.expected_error(),
        range,
        sources: &sampled_sources,
        targets: sampled_targets.as_ref().unwrap_or(&sampled_sources),
        source_count: sources.count,
        targets_are_points: input.points.is_some(),
        least_distance2,
    };
    Ok(choice.best_classes(|classes| costs.of_tree(classes)))
}
