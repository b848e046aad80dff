//! The steps of one call in a periodic cell.
//!
//! The law is split into a smooth part and a rest that ends at a cutoff. [`Method::Tree`] sums the first on a mesh, and
//! the second over a grid or, where particles crowd, by the tree. [`Method::Direct`] sums them wave by wave and pair by
//! pair. The audit sums a sample again under a wider split, with its pairs in float64, so it checks both parts and what
//! lies between them. A pass that misses is followed by a finer one, and float32 that stalls by float64.

mod call;
mod direct;
mod finish;
mod ghosts;
mod grid;
mod plan;
mod sets;
mod share;

use nearkin_kernels::host::simd::Scalar;
use nearkin_kernels::{Buffer, Result};
use nearkin_mesh::{Cell, Mesh, Part, Shape, Split};
use nearkin_sfc::Domain;

use self::call::{Call, Outline, longest_vector};
use self::direct::EwaldSum;
use self::ghosts::ShortTree;
use self::grid::PairGrid;
use self::plan::{Plan, Spacing};
use self::sets::SortedSets;
pub(crate) use self::share::SharedMesh;
use crate::audit::{AuditSample, ErrorEstimate, SAMPLES, estimate_error, sampled_index};
use crate::bodies::Bodies;
use crate::field::{Field, Report};
use crate::input::InputScan;
use crate::input::arrays::{Input, StagedInput};
use crate::input::range::check_field;
use crate::output::FieldSum;
use crate::query::Query;
use crate::refinement::Refinement;
use crate::settings::{Method, Settings};
use crate::stages::Stages;
use crate::tree::out_of_reach;

/// The audit errs in much the same way as the pass, but less, so their difference counts this many times.
const AUDIT_MARGIN: f64 = 1.25;

/// Refuses a domain that is neither open nor periodic on all axes, or whose cell float64 cannot work with.
pub(crate) fn check_domain(domain: &Domain<3>) -> Result<()> {
    if domain.lattice().is_periodic() { Cell::new(domain, 1.0 / longest_vector(domain)).map(drop) } else { Ok(()) }
}

scratch! {
    /// The scratch of every step, which holds nothing that affects a result.
    pub(crate) struct PeriodicSolver<T> {
        staging: StagedInput<T>,
        scan: InputScan,
        single: Pipeline<f32>,
        double: Pipeline<f64>,
        ewald: EwaldSum,
    }
}

scratch! {
    /// The steps of a pass, in the arithmetic of `W`.
    struct Pipeline<W> {
        sets: SortedSets<W>,
        mesh: Mesh<W>,
        grid: PairGrid,
        tree: ShortTree<W>,
        /// The field at each sorted target.
        sums: Buffer<FieldSum<W>>,
        /// The audited targets, and the audit's long range at them.
        chosen: Buffer<u32>,
        long_range: Buffer<FieldSum<W>>,
    }
}

precompiled! {
    /// Runs a call. If the call that made one of its arrays met a fault, that is the error.
    pub(crate) fn solve<T>(
        solver: &mut PeriodicSolver<T>,
        settings: &Settings,
        bodies: &Bodies<T>,
        query: &Query<T>,
        out: &mut Field<T>,
    ) -> Result<Report> {
        let report = solver.run(settings, bodies, query, out);
        solver.staging.check().and(report)
    }
}

impl<T: Scalar> PeriodicSolver<T> {
    fn run(&mut self, settings: &Settings, bodies: &Bodies<T>, query: &Query<T>, out: &mut Field<T>) -> Result<Report> {
        let Self { staging, scan, single, double, ewald } = self;
        let device = &out.potentials.device().clone();
        let stages = &mut Stages::new(device);
        let input = &Input::new(bodies, query, staging)?;
        let status = &scan.measure(input)?;
        out.resize(input.target_count(), query.wants)?;
        let mut report = Report { method: Method::Direct, error: None, passes: 1 };
        if status.sources == 0 || input.target_count() == 0 {
            report.method = if settings.method == Method::Tree { Method::Tree } else { Method::Direct };
            return out.fill_with_zeros().map(|()| report);
        }

        let outline = &Outline::new::<T>(settings, status, input.softening, input.law.is_spline())?;
        let units = &outline.units;
        let call = &Call::new((device, settings), (input, status), outline, (bodies.softening, query.wants));

        let (mut refinement, mut spacing) = (Refinement::new::<T>(settings), Spacing::ForGrid);
        while let Some(plan) = Plan::new(outline, refinement.aim, spacing).filter(|plan| plan.is_chosen(call)) {
            let (plan, estimate) = stages.sum(|| match refinement.is_wide {
                true => double.pass((call, outline), plan, refinement.strictness, out),
                false => single.pass((call, outline), plan, refinement.strictness, out),
            })?;
            report = Report {
                method: Method::Tree,
                error: estimate.map(|estimate| estimate.error),
                passes: refinement.passes,
            };
            let Some((bound, tolerance)) = estimate.and_then(|estimate| estimate.miss(settings)) else {
                return check_field(status, units, settings.least_result, out).map(|()| report);
            };
            if !refinement.follow_miss(bound, tolerance, plan.error()) {
                match settings.method {
                    Method::Auto if direct::is_affordable(call) => break,
                    _ => return Err(out_of_reach::<f64>(tolerance, bound)),
                }
            }
            (spacing, report.passes) = (plan.spacing, refinement.passes);
        }
        let has_no_plan = || Plan::new(outline, refinement.aim, spacing).is_none();
        if settings.method != Method::Direct && !direct::is_affordable(call) && has_no_plan() {
            return Err(plan::no_mesh(outline, refinement.aim));
        }
        stages.sum(|| double.sum_directly(call, ewald, out))?;
        check_field(status, units, settings.least_result, out)?;
        Ok(Report { method: Method::Direct, error: None, ..report })
    }
}

impl<W: Scalar> Pipeline<W> {
    /// One pass and any audit. It gives the plan that it took in the end, and waits.
    fn pass<T: Scalar>(
        &mut self,
        (call, outline): (&Call<T>, &Outline),
        mut plan: Plan,
        strictness: f64,
        out: &mut Field<T>,
    ) -> Result<(Plan, Option<ErrorEstimate>)> {
        let task = call.device.task(100);
        task.part(3, || self.sets.sort(call, plan.shape))?;
        let survey = self.grid.survey(&self.sets.view(call), plan.split.cutoff())?;
        let uses_tree = plan::tree_pays(call, survey.candidates);
        if let Some(coarser) = Plan::new(outline, plan.aim, Spacing::ForTree).filter(|_| uses_tree) {
            if coarser.shape != plan.shape {
                task.part(0, || self.sets.sort(call, coarser.shape))?;
            }
            plan = coarser;
        }

        let (mass, floor) = (survey.mass, outline.least_acceleration(survey.mass));
        task.part(10, || self.mesh.solve(&mut self.sets.sources, mass, &plan.split, plan.order()))?;
        task.part(70, || self.add_up(call, &plan, uses_tree.then_some((floor, strictness)), mass, out))?;
        if !call.settings.audits {
            return out.check().map(|()| (plan, None));
        }
        let mut samples = task.part(17, || self.audit(call, &plan))?;
        samples.iter_mut().for_each(|sample| sample.error *= AUDIT_MARGIN);
        out.check().map(|()| (plan, Some(estimate_error(&samples, self.sums.len(), floor))))
    }

    /// Writes the field, from the solved mesh and the short range. That comes from the grid, or from a tree with this
    /// floor and strictness.
    fn add_up<T: Scalar>(
        &mut self,
        call: &Call<T>,
        plan: &Plan,
        tree: Option<(f64, f64)>,
        mass: f64,
        out: &mut Field<T>,
    ) -> Result<()> {
        let task = call.device.task(14);
        task.part(1, || self.mesh.gather(self.sets.targets(), None, &mut self.sums))?;
        task.part(0, || self.sets.find_places(tree.is_some()))?;
        let sets = &self.sets.view(call);
        task.part(13, || match tree {
            Some(rule) => self.tree.add(call, sets, plan, rule, &mut self.sums),
            None => self.grid.add(sets, &plan.screen(), &mut self.sums),
        })?;
        finish::write(call, sets, (&plan.split, mass, true), &self.sums, out)
    }

    fn audit<T: Scalar>(&mut self, call: &Call<T>, plan: &Plan) -> Result<Vec<AuditSample>> {
        let (task, targets, (split, screen)) = (call.device.task(2), self.sums.len(), plan.for_audit()?);
        let count = SAMPLES.min(targets);
        self.chosen
            .write(&(0..count).map(|sample| sampled_index(sample, count, targets) as u32).collect::<Vec<_>>())?;
        task.part(1, || self.mesh.solve_again(Part::Sum, &mut self.sets.sources, &split))?;
        task.part(0, || self.mesh.gather(self.sets.targets(), Some(&self.chosen), &mut self.long_range))?;
        task.part(1, || self.grid.audit(&self.sets.view(call), &screen, (&self.chosen, &self.long_range), &self.sums))
    }
}

impl Pipeline<f64> {
    /// It waits.
    fn sum_directly<T: Scalar>(&mut self, call: &Call<T>, ewald: &mut EwaldSum, out: &mut Field<T>) -> Result<()> {
        let (task, split): (_, Split) = (call.device.task(1), direct::split(call)?);
        task.part(0, || self.sets.sort(call, Shape::SMALLEST).and_then(|()| self.sets.find_places(false)))?;
        let sets = &self.sets.view(call);
        let mass = self.grid.survey(sets, 0.0)?.mass;
        task.part(1, || ewald.sum(sets, &split, &mut self.sums))?;
        finish::write(call, sets, (&split, mass, false), &self.sums, out).and_then(|()| out.check())
    }
}
