//! The pass from the root of the targets to their leaves.
//!
//! A node's result depends only on what its parent hands down, so it is the same however the tasks are shared out.

use std::sync::Arc;

use nearkin_kernels::internal::DisjointSlice;
use rayon::Scope;

use super::geometry::{Extent, inverse_or_zero, minus, times};
use super::lists::Group;
use super::pulls::{Pass, Scratch};
use super::terms::{Series, shift_local};
use crate::cpu::pool::Pool;
use crate::cpu::simd::Scalar;
use crate::cpu::tile::Sum;
use crate::cpu::tuning::TASK_TARGETS;

/// What a node hands to its children.
#[derive(Clone)]
struct Legacy {
    node: usize,
    local: Series,
    undecided: Vec<u32>,
}

impl Default for Legacy {
    fn default() -> Self {
        Self { node: 0, local: [0.0; 256], undecided: Vec::new() }
    }
}

/// The way down from the node that a task began at.
#[derive(Default)]
pub(super) struct Path {
    legacies: Vec<Legacy>,
    /// The nodes that are still to be visited, each with its depth.
    pending: Vec<(usize, usize)>,
}

pub(super) struct Walk<'a, T> {
    pub pass: &'a Pass<'a, T>,
    pub extents: &'a [Extent],
    pub weakest: &'a [f64],
    pub scratch: &'a Pool<Scratch<T>>,
    pub paths: &'a Pool<Path>,
    pub sums: DisjointSlice<'a, Sum>,
}

impl<T: Scalar> Walk<'_, T> {
    /// Sets the sum of every target.
    pub fn run(self) {
        let everything = Legacy { undecided: vec![0], ..Legacy::default() };
        if self.is_one_task(0) {
            self.finish(0, &everything);
        } else {
            rayon::scope(|scope| self.share_out(scope, 0, &everything));
        }
    }

    fn is_one_task(&self, node: usize) -> bool {
        let link = self.pass.targets.links[node];
        link.first_child == 0 || link.particles().len() <= TASK_TARGETS
    }

    fn share_out<'s>(&'s self, scope: &Scope<'s>, node: usize, given: &Legacy) {
        if self.is_one_task(node) {
            return self.finish(node, given);
        }
        let mut legacy = Legacy::default();
        self.scratch.with(|scratch| self.visit(scratch, node, given, &mut legacy));
        let legacy = Arc::new(legacy);
        for child in self.pass.targets.children(node).rev() {
            let legacy = Arc::clone(&legacy);
            scope.spawn(move |scope| self.share_out(scope, child, &legacy));
        }
    }

    /// Visits a node and all below it, depth first.
    fn finish(&self, node: usize, given: &Legacy) {
        self.paths.with(|Path { legacies, pending }| {
            self.scratch.with(|scratch| {
                pending.push((node, 0));
                while let Some((node, depth)) = pending.pop() {
                    legacies.resize_with(legacies.len().max(depth + 1), Legacy::default);
                    let (above, own) = legacies.split_at_mut(depth);
                    self.visit(scratch, node, above.last().unwrap_or(given), &mut own[0]);
                    pending.extend(self.pass.targets.children(node).rev().map(|child| (child, depth + 1)));
                }
            });
        });
    }

    fn visit(&self, scratch: &mut Scratch<T>, node: usize, given: &Legacy, own: &mut Legacy) {
        let (pass, extent, parent) = (self.pass, &self.extents[node], &self.extents[given.node]);
        let per_radius = inverse_or_zero(parent.radius);
        let shift = times(minus(extent.middle, parent.middle), per_radius);
        shift_local(pass.rule.order, (&given.local, parent.radius), shift, extent.radius * per_radius, &mut own.local);
        own.node = node;

        let count = pass.targets.links[node].particles().len();
        let group = Group { extent, count, allowed: pass.rule.allowed(self.weakest[node], count) };
        let Some(places) = pass.targets.leaf(node) else {
            scratch.lists.sort_inner(&pass.rule, pass.sources, group, &given.undecided, &mut own.undecided);
            return pass.add_far(scratch, extent, &mut own.local);
        };
        scratch.lists.sort_leaf(&pass.rule, pass.sources, group, &given.undecided, true);
        pass.add_far(scratch, extent, &mut own.local);
        // SAFETY: leaves share no place, and a walk visits each once.
        let sums = unsafe { self.sums.part(places.clone()) };
        scratch.batch.evaluate(&pass.expansion, (&own.local, extent), &pass.targets.cloud.bodies[places.clone()], sums);
        pass.add_rest(scratch, extent, &|k| places.start + k, sums);
    }
}
