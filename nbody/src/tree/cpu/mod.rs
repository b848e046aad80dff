//! A pass of the tree on the CPU.

mod audit;
mod fields;
mod geometry;
mod lists;
mod rule;
mod series;
mod terms;
pub(super) mod tuning;
mod upward;
mod walk;
mod weakest;

use nearkin_kernels::host::simd::Scalar;
use nearkin_kernels::progress::Task;
use nearkin_kernels::{Buffer, Device, Result};

use self::fields::{Scratch, TreePass};
use self::geometry::Extent;
use self::rule::OpeningRule;
use self::series::Expansion;
use self::upward::{SortedTree, SourceNode};
use self::walk::WalkPath;
use super::pass::PassOptions;
use crate::audit::AuditSample;
use crate::field::Field;
use crate::output::FieldSum;
use crate::output::cpu::write_rows;
use crate::pairs::PairSum;
use crate::pairs::pool::Pool;
use crate::particles::Problem;
use crate::particles::arrays::NO_ID;

/// The values of the nodes, which the first pass of a call finds, and the scratch of the threads.
pub(super) struct Multipoles<T> {
    /// The last sum of each target.
    sums: Buffer<FieldSum>,
    sources: Buffer<SourceNode>,
    moments: Buffer<T>,
    /// These two are of the targets' tree.
    extents: Buffer<Extent>,
    weakest: Buffer<f64>,
    /// As in [`TreePass`].
    index_of_id: Buffer<u32>,
    scratch: Pool<Scratch<T>>,
    paths: Pool<WalkPath>,
    stacks: Pool<Vec<u32>>,
}

impl<T: Scalar> Multipoles<T> {
    pub fn new(device: &Device) -> Self {
        Self {
            sums: Buffer::new(device),
            sources: Buffer::new(device),
            moments: Buffer::new(device),
            extents: Buffer::new(device),
            weakest: Buffer::new(device),
            index_of_id: Buffer::new(device),
            scratch: Pool::default(),
            paths: Pool::default(),
            stacks: Pool::default(),
        }
    }

    /// One pass and its audit.
    pub fn pass(
        &mut self,
        problem: &Problem<T>,
        options: &PassOptions,
        out: &mut Field<T>,
    ) -> Result<Vec<AuditSample>> {
        let (rule, pairs) =
            (OpeningRule::new::<T>(options, problem.law, problem.target_weight), PairSum::new(problem, out));
        let (sources, targets) = (SortedTree::new(problem.sources)?, SortedTree::new(problem.targets)?);
        let device = problem.device();
        let task = device.task(100);
        if options.is_first {
            self.sums.resize_for_overwrite(problem.targets.len())?;
            self.prepare(&task, problem, [&sources, &targets], &rule)?;
        } else {
            task.part(10, || {
                weakest::refine(&targets, self.sums.as_slice()?, options.floor, self.weakest.as_mut_slice()?)
            })?;
        }
        let pass = &TreePass {
            device,
            task: &task,
            rule,
            pairs,
            expansion: Expansion::new::<T>(pairs.level, rule.order, problem.law),
            particles: sources.particles,
            sources: self.sources.as_slice()?,
            moments: self.moments.as_slice()?,
            targets,
            index_of_id: (!problem.targets_are_sources()).then_some(self.index_of_id.as_slice()?),
        };
        let (extents, weakest) = (self.extents.as_slice()?, self.weakest.as_slice()?);
        let (scratch, paths, sums) = (&self.scratch, &self.paths, self.sums.as_mut_slice()?);
        task.part(85, || walk::walk(pass, (extents, weakest), (scratch, paths), sums))?;
        write_rows(problem, sums, out)?;
        task.part(5, || audit::audit(pass, sums, options.samples, scratch))
    }

    /// It takes a tenth of `task`.
    fn prepare(
        &mut self,
        task: &Task,
        problem: &Problem<T>,
        [sources, targets]: [&SortedTree<T>; 2],
        rule: &OpeningRule,
    ) -> Result<()> {
        task.part(1, || sources.find_extents(problem.units.softening2, &mut self.extents))?;
        task.part(1, || sources.find_sources(self.extents.as_slice()?, rule.order, &mut self.sources))?;
        task.part(4, || sources.find_moments(self.sources.as_slice()?, rule.order, &mut self.moments))?;
        if !problem.targets_are_sources() {
            targets.find_extents(problem.units.softening2, &mut self.extents)?;
            let are_points = targets.particles.ids[0] == NO_ID;
            self.index_ids(if are_points { &[] } else { sources.particles.ids })?;
        }
        self.weakest.resize_filled(targets.links.len(), 0)?;
        if rule.bounds_errors() {
            let (extents, weakest) = (self.extents.as_slice()?, self.weakest.as_mut_slice()?);
            let sources = (self.sources.as_slice()?, problem.law);
            task.part(4, || weakest::estimate((targets, extents), sources, &self.stacks, weakest))?;
        }
        Ok(())
    }

    fn index_ids(&mut self, ids: &[u32]) -> Result<()> {
        self.index_of_id.resize_filled(ids.iter().max().map_or(0, |&last| last as usize + 1), NO_ID as u8)?;
        let index_of_id = self.index_of_id.as_mut_slice()?;
        (0..).zip(ids).for_each(|(index, &id)| index_of_id[id as usize] = index);
        Ok(())
    }
}
