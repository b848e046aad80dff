//! Sorts the sources of one node of targets by how they will act on it.

use std::ops::Range;

use super::geometry::{Extent, square};
use super::rule::Rule;
use super::upward::Source;
use crate::cpu::tuning::{BAR, BUCKET, PACKING_COST, SPLIT};

/// Some targets, and the error that they may take from each source.
#[derive(Clone, Copy)]
pub(super) struct Group<'a> {
    pub extent: &'a Extent,
    pub count: usize,
    pub allowed: f64,
}

#[derive(Default)]
pub(super) struct Lists {
    /// The nodes that enter the targets' local series.
    pub far: Vec<u32>,
    /// The nodes whose series act on each target.
    pub pointwise: Vec<u32>,
    /// The places that act pair by pair, those that do so in float32 instead, and the leaves that are overfull.
    pub near: Vec<Range<usize>>,
    pub narrow: Vec<Range<usize>>,
    pub overfull: Vec<Range<usize>>,
    /// The first of some siblings that are still to be sorted, and whether they may enter the series.
    stack: Vec<(u32, bool)>,
}

impl Lists {
    /// For an inner node: fills `far`, and leaves the rest `undecided` for its children.
    pub fn sort_inner(
        &mut self,
        rule: &Rule,
        sources: &[Source],
        group: Group,
        given: &[u32],
        undecided: &mut Vec<u32>,
    ) {
        let (extent, Self { far, stack, .. }) = (group.extent, self);
        far.clear();
        undecided.clear();
        descend(sources, given, true, stack, |node, source, _| {
            if rule.accepts((extent, group.allowed), source, extent.radius, square(source.offset(extent.middle))) {
                far.push(node);
            } else if source.link.first_child > 0 && source.radius > SPLIT * extent.radius {
                return Some(true);
            } else {
                undecided.push(node);
            }
            None
        });
    }

    /// For a leaf: fills every list. `far` stays empty unless the group `has_series`.
    pub fn sort_leaf(&mut self, rule: &Rule, sources: &[Source], group: Group, given: &[u32], has_series: bool) {
        let (extent, Self { far, pointwise, near, narrow, overfull, stack }) = (group.extent, self);
        far.clear();
        pointwise.clear();
        near.clear();
        narrow.clear();
        overfull.clear();
        let (judged, few) = ((extent, group.allowed), rule.series_cost / (group.count + PACKING_COST));
        descend(sources, given, has_series, stack, |node, source, may_enter| {
            let (places, offset) = (source.link.particles(), source.offset(extent.middle));
            if may_enter && places.len() > few && rule.accepts(judged, source, extent.radius, square(offset)) {
                far.push(node);
            } else if places.len() > rule.point_cost && rule.accepts(judged, source, 0.0, extent.gap2(offset)) {
                pointwise.push(node);
            } else if source.link.first_child > 0 {
                // Splitting a source no larger than the leaf does not shrink the error of the leaf's series: the pieces
                // would each pass, and all err the same way.
                return Some(may_enter && source.radius >= BAR * extent.radius);
            } else if places.len() > BUCKET as usize {
                overfull.push(places);
            } else {
                let runs = if rule.is_narrow(extent, source, offset) { &mut *narrow } else { &mut *near };
                match runs.last_mut().filter(|last| last.end == places.start) {
                    Some(last) => last.end = places.end,
                    None => runs.push(places),
                }
            }
            None
        });
    }
}

/// Visits the `given` nodes with `flag`. Where a visit returns a flag, the node's children are visited with that.
#[inline(always)]
fn descend(
    sources: &[Source],
    given: &[u32],
    flag: bool,
    stack: &mut Vec<(u32, bool)>,
    mut visit: impl FnMut(u32, &Source, bool) -> Option<bool>,
) {
    stack.clear();
    for &node in given {
        let (mut nodes, mut flag) = (node..node + 1, flag);
        loop {
            for node in nodes {
                let source = &sources[node as usize];
                if source.link.begin < source.link.end
                    && let Some(flag) = visit(node, source, flag)
                {
                    stack.push((source.link.first_child, flag));
                }
            }
            let Some((first, next)) = stack.pop() else { break };
            (nodes, flag) = (first..first + 8, next);
        }
    }
}
