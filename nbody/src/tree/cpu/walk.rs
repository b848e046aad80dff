//! The pass from the root of the targets to their leaves.
//!
//! A node's result depends only on what its parent hands down, so it is the same however the tasks are shared out.

use std::sync::{Arc, Mutex};

use nearkin_kernels::Result;
use nearkin_kernels::host::simd::Scalar;
use nearkin_kernels::host::{DisjointSlice, lock};
use nearkin_kernels::progress::Task;
use rayon::Scope;

use super::fields::{PassArrays, Scratch};
use super::geometry::{inverse_or_zero, minus, times};
use super::lists::NodeTargets;
use super::terms::{Series, shift_local};
use super::tuning::TASK_TARGETS;
use crate::output::FieldSum;
use crate::pairs::pool::Pool;

/// What a node hands to its children.
#[derive(Clone)]
struct Inherited {
    node: usize,
    local: Series,
    undecided: Vec<u32>,
}

impl Default for Inherited {
    fn default() -> Self {
        Self { node: 0, local: [0.0; 256], undecided: Vec::new() }
    }
}

/// The way down from the node that a task began at.
#[derive(Default)]
pub(super) struct WalkPath {
    inherited: Vec<Inherited>,
    /// The nodes that are still to be visited, each with its depth.
    pending: Vec<(usize, usize)>,
}

struct TargetWalk<'a, T> {
    pass: &'a PassArrays<'a, T>,
    paths: &'a Pool<WalkPath>,
    sums: DisjointSlice<'a, FieldSum>,
    /// It counts the targets that are done.
    task: Task<'a>,
    outcome: Mutex<Result<()>>,
}

/// Sets the sum of every target.
pub(super) fn walk<T: Scalar>(pass: &PassArrays<T>, paths: &Pool<WalkPath>, sums: &mut [FieldSum]) -> Result<()> {
    let (task, sums) = (pass.device.task(sums.len()), DisjointSlice::new(sums));
    let walk = TargetWalk { pass, paths, sums, task, outcome: Mutex::new(Ok(())) };
    let everything = Inherited { undecided: vec![0], ..Inherited::default() };
    if walk.is_one_task(0) {
        return walk.finish(0, &everything);
    }
    rayon::scope(|scope| walk.share_out(scope, 0, &everything))?;
    lock(&walk.outcome).clone()
}

impl<T: Scalar> TargetWalk<'_, T> {
    fn is_one_task(&self, node: usize) -> bool {
        let link = self.pass.targets.links[node];
        link.first_child == 0 || link.particles().len() <= TASK_TARGETS
    }

    fn share_out<'s>(&'s self, scope: &Scope<'s>, node: usize, given: &Inherited) -> Result<()> {
        lock(&self.outcome).clone()?;
        if self.is_one_task(node) {
            return self.finish(node, given);
        }
        let mut own = Inherited::default();
        self.pass.scratch.with(|scratch| self.visit(scratch, node, given, &mut own))?;
        let own = Arc::new(own);
        for child in self.pass.targets.children(node).rev() {
            let own = Arc::clone(&own);
            scope.spawn(move |scope| {
                if let Err(error) = self.share_out(scope, child, &own) {
                    *lock(&self.outcome) = Err(error);
                }
            });
        }
        Ok(())
    }

    /// Visits a node and all below it, depth first.
    fn finish(&self, node: usize, given: &Inherited) -> Result<()> {
        self.paths.with(|WalkPath { inherited, pending }| {
            self.pass.scratch.with(|scratch| {
                pending.clear();
                pending.push((node, 0));
                while let Some((node, depth)) = pending.pop() {
                    inherited.resize_with(inherited.len().max(depth + 1), Inherited::default);
                    let (above, own) = inherited.split_at_mut(depth);
                    self.visit(scratch, node, above.last().unwrap_or(given), &mut own[0])?;
                    pending.extend(self.pass.targets.children(node).rev().map(|child| (child, depth + 1)));
                }
                Ok(())
            })
        })
    }

    fn visit(&self, scratch: &mut Scratch<T>, node: usize, given: &Inherited, own: &mut Inherited) -> Result<()> {
        let (pass, extent, parent) = (self.pass, &self.pass.extents[node], &self.pass.extents[given.node]);
        let per_radius = inverse_or_zero(parent.radius);
        let shift = times(minus(extent.middle, parent.middle), per_radius);
        shift_local(pass.rule.order, (&given.local, parent.radius), shift, extent.radius * per_radius, &mut own.local);
        own.node = node;

        let count = pass.targets.links[node].particles().len();
        let group = NodeTargets { extent, count, allowed: pass.rule.allowed(pass.weakest[node], count) };
        let Some(indices) = pass.targets.leaf(node) else {
            scratch.lists.sort_inner(&pass.rule, pass.sources, group, &given.undecided, &mut own.undecided)?;
            pass.add_far(scratch, extent, &mut own.local);
            return self.task.check();
        };
        scratch.lists.sort_leaf(&pass.rule, pass.sources, group, &given.undecided, true)?;
        pass.add_far(scratch, extent, &mut own.local);
        // SAFETY: leaves share no target, and a walk visits each once.
        let sums = unsafe { self.sums.part(indices.clone()) };
        scratch.batch.evaluate(
            &pass.expansion,
            (&own.local, extent),
            &pass.targets.particles.bodies[indices.clone()],
            sums,
        );
        pass.add_rest(scratch, extent, &|k| indices.start + k, sums)?;
        self.task.advance(indices.len())
    }
}
