//! The pass from the root of the targets to their leaves.
//!
//! A node's result depends only on what its parent hands down, so it is the same however the tasks are shared out.

use nearkin_kernels::Result;
use nearkin_kernels::host::DisjointSlice;
use nearkin_kernels::host::simd::Scalar;
use nearkin_kernels::host::tasks::try_for_each;
use nearkin_kernels::progress::Task;

use super::fields::{PassArrays, Scratch};
use super::geometry::{inverse_or_zero, minus, times};
use super::terms::{Series, shift_local};
use super::tuning::TASK_TARGETS;
use crate::output::FieldSum;
use crate::pairs::pool::Pool;

/// What a node hands to its children.
pub(super) struct Inherited {
    node: usize,
    local: Series,
    undecided: Vec<u32>,
}

impl Default for Inherited {
    fn default() -> Self {
        Self { node: 0, local: [0.0; 256], undecided: Vec::new() }
    }
}

struct TargetWalk<'a, T> {
    pass: &'a PassArrays<'a, T>,
    inherited: &'a Pool<Inherited>,
    sums: DisjointSlice<'a, FieldSum>,
    /// It counts the targets that are done.
    task: Task<'a>,
}

/// Sets the sum of every target.
pub(super) fn walk<T: Scalar>(pass: &PassArrays<T>, inherited: &Pool<Inherited>, sums: &mut [FieldSum]) -> Result<()> {
    let (task, sums) = (pass.targets.set.device().task(sums.len()), DisjointSlice::new(sums));
    TargetWalk { pass, inherited, sums, task }.descend(0, &Inherited { undecided: vec![0], ..Inherited::default() })
}

impl<T: Scalar> TargetWalk<'_, T> {
    /// Visits a node and all below it.
    fn descend(&self, node: usize, given: &Inherited) -> Result<()> {
        let targets = &self.pass.targets;
        self.inherited.with(|own| {
            self.pass.scratch.with(|scratch| self.visit(scratch, node, given, own))?;
            if targets.links[node].particles().len() <= TASK_TARGETS {
                return targets.children(node).try_for_each(|child| self.descend(child, own));
            }
            let children: Vec<usize> = targets.children(node).collect();
            try_for_each(children.len(), &|k| self.descend(children[k], own))
        })
    }

    /// Out of line, so that its series take no room on the stack of the recursion.
    #[inline(never)]
    fn visit(&self, scratch: &mut Scratch<T>, node: usize, given: &Inherited, own: &mut Inherited) -> Result<()> {
        let (pass, extent, parent) = (self.pass, &self.pass.extents[node], &self.pass.extents[given.node]);
        let per_radius = inverse_or_zero(parent.radius);
        let shift = times(minus(extent.middle, parent.middle), per_radius);
        shift_local(pass.rule.order, &given.local, parent.radius, shift, extent.radius * per_radius, &mut own.local);
        own.node = node;

        let indices = pass.targets.links[node].particles();
        let targets = pass.rule.for_targets(extent, indices.len(), pass.weakest[node]);
        if pass.targets.leaf(node).is_empty() {
            scratch.lists.sort_inner(targets, pass.sources, &given.undecided, &mut own.undecided)?;
            pass.add_far(scratch, extent, &mut own.local);
            return self.task.check();
        }
        scratch.lists.sort_leaf(targets, pass.sources, &given.undecided, true)?;
        pass.add_far(scratch, extent, &mut own.local);
        // SAFETY: leaves share no target, and a walk visits each once.
        let (sums, bodies) = (unsafe { self.sums.part(indices.clone()) }, pass.targets.particles.bodies);
        scratch.batch.evaluate(&pass.expansion, (&own.local, extent), &bodies[indices.clone()], sums);
        pass.add_rest(scratch, extent, &|k| indices.start + k, sums)?;
        self.task.advance(indices.len())
    }
}
