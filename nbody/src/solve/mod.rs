//! The steps of one call in open space, the same on every device: measure the input, choose a method, copy the
//! particles, and sum.

mod classes;
mod costs;
mod sample;

use nearkin_kernels::Result;
use nearkin_kernels::host::simd::Scalar;

use self::classes::find_classes;
use self::costs::Costs;
use self::sample::Sampler;
use crate::bodies::Bodies;
use crate::direct::DirectSum;
use crate::field::{Field, Report};
use crate::input::InputScan;
use crate::input::arrays::{Input, StagedInput};
use crate::input::range::{check_field, check_input};
use crate::input::units::Units;
use crate::particles::arrays::Members;
use crate::particles::screening::Screening;
use crate::particles::{Classes, ParticleSet, Problem};
use crate::query::Query;
use crate::settings::{Method, Settings};
use crate::stages::{Stages, TREE_SHARE};
use crate::tree::{self, TreeSum};

scratch! {
    /// The scratch of every step, which holds nothing that affects a result.
    pub(crate) struct Solver<T> {
        staging: StagedInput<T>,
        scan: InputScan,
        sampler: Sampler<T>,
        sources: ParticleSet<T>,
        targets: ParticleSet<T>,
        direct: DirectSum<T>,
        tree: TreeSum<T>,
    }
}

precompiled! {
    /// Runs a call, which with a `screening` asks for the tree and no audit. If the call that made one of its arrays
    /// met a fault, that is the error.
    pub(crate) fn solve<T>(
        solver: &mut Solver<T>,
        settings: &Settings,
        bodies: &Bodies<T>,
        query: &Query<T>,
        screening: Option<&Screening<T>>,
        out: &mut Field<T>,
    ) -> Result<Report> {
        let report = solver.run(settings, bodies, (query, screening), out);
        let Ok(Report { method: Method::Direct, error: None, .. }) = report else {
            return solver.staging.check().and(report);
        };
        // It may not have run yet.
        solver.staging.pass_faults_to(&mut out.accelerations)?;
        solver.staging.pass_faults_to(&mut out.potentials).and(report)
    }
}

impl<T: Scalar> Solver<T> {
    fn run(
        &mut self,
        settings: &Settings,
        bodies: &Bodies<T>,
        (query, screening): (&Query<T>, Option<&Screening<T>>),
        out: &mut Field<T>,
    ) -> Result<Report> {
        let device = &self.sources.device().clone();
        let mut stages = Stages::new(device);
        let input = &Input::new(bodies, query, &mut self.staging)?;
        let status = self.scan.measure(input)?;

        let (sources, targets, wants) = (status.sources as usize, input.target_count(), query.wants);
        let (has_tracers, are_points) = (sources < input.positions.len(), input.points.is_some());
        let targets_are_sources = !(has_tracers || are_points || input.indices.is_some());
        let model = if device.is_cpu() { Costs::on_cpu::<T> } else { Costs::on_gpu::<T> };
        let is_symmetric = targets_are_sources && !settings.is_reproducible;
        let costs = model(sources as f64, targets as f64, is_symmetric, settings.accuracy.expected_error());
        let mut classes = Classes::ONE;
        out.resize(targets, wants)?;
        if sources == 0 || targets == 0 {
            out.fill_with_zeros()?;
            return Ok(Report { method: costs.choose(settings.method, &classes), error: None, passes: 1 });
        }

        let units = &Units::new(&status, status.size(input.softening), input.softening, settings.constant);
        check_input::<T>(&status, input.softening, units)?;
        let selection = if has_tracers { Some(self.scan.list_sources(input, sources)?.into()) } else { None };
        let massive =
            Members { input, units, count: sources, are_points: false, selection, order: None, ordered: None };
        let separate = Members { count: targets, are_points, selection: input.indices, ..massive };
        let separate = (!targets_are_sources).then_some(separate);

        if costs.choose(settings.method, &classes) == Method::Tree {
            classes = find_classes(&mut self.sampler, settings, &status, massive, separate, &costs)?;
        }
        let uses_tree = costs.choose(settings.method, &classes) == Method::Tree;
        let degree = screening.map_or(0, |screening| screening.screen.degree as usize);
        let compiles = uses_tree && !device.is_cpu();
        let next =
            if compiles { self.tree.first_kernels(settings.accuracy, input.law, degree, targets) } else { Vec::new() };
        device.while_compiling(&next, || {
            for (set, members) in [(&mut self.sources, Some(massive)), (&mut self.targets, separate)] {
                let Some(members) = members else { continue };
                let bucket_size = tree::bucket_size(device, sources, members.count);
                match uses_tree {
                    true => stages.run(TREE_SHARE, || set.fill_sorted(members, bucket_size, &classes))?,
                    false => stages.run(0, || set.fill(members))?,
                }
            }
            Ok(())
        })?;

        let (targets, classes) = (if targets_are_sources { &self.sources } else { &self.targets }, &classes);
        let screening = screening.map(|screening| screening.scaled(units));
        let screening = screening.as_ref();
        let problem = &Problem {
            sources: &self.sources,
            targets,
            input,
            settings,
            wants,
            is_symmetric,
            units,
            classes,
            screening,
        };
        let report = match uses_tree {
            true => self.tree.run(problem, &mut stages, out)?,
            false => self.direct.run(problem, &mut stages, out)?,
        };
        // A single mass has no field to lose.
        if sources > 1 || are_points || has_tracers {
            check_field(&status, units, settings.least_result, out)?;
        }
        Ok(report)
    }
}
