//! Which of its particles a rank sends to which others: those that can reach a box of their targets under any image.

use std::ops::Range;
use std::sync::OnceLock;

use nearkin_kernels::host::tasks::try_for_each;
use nearkin_kernels::host::{collect, reserve};
use nearkin_kernels::ranks::Route;
use nearkin_kernels::{Ranks, Result};
use nearkin_nbr_search::Rule;

use crate::space::boxes::{BoxTree, Extent, Need};
use crate::space::chart::Chart;
use crate::space::places::Places;
use crate::space::views;

pub(crate) enum Radii {
    All(f64),
    Each(Vec<f64>),
}

impl Radii {
    #[inline]
    pub fn of(&self, at: usize) -> f64 {
        match self {
            Self::All(radius) => *radius,
            Self::Each(radii) => radii[at],
        }
    }

    fn largest(&self, particles: Range<usize>) -> f64 {
        match self {
            Self::All(radius) => *radius,
            Self::Each(radii) => radii[particles].iter().copied().fold(0.0, f64::max),
        }
    }
}

/// Whose targets get a rank's sources.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Receivers {
    /// Those of all other ranks.
    Others,
    /// Of each two ranks, those of only one. So a pair within one set is met once.
    OneOfTwo,
    /// Its own too.
    All,
}

impl Receivers {
    fn include(self, ranks: &Ranks, to: usize) -> bool {
        let from = ranks.rank();
        match self {
            Self::Others => to != from,
            Self::OneOfTwo => to != from && (to < from) == (to + from).is_multiple_of(2),
            Self::All => true,
        }
    }
}

/// Without `targets`, the sources are those too. It is collective.
pub(crate) fn select(
    (ranks, chart): (&Ranks, &Chart),
    (sources, targets): (&Places, Option<&Places>),
    (rule, [of_targets, of_sources]): &(Rule, [Radii; 2]),
    receivers: Receivers,
) -> Result<Route> {
    let targets = targets.unwrap_or(sources);
    let widen = chart.widener(ranks.reduce(sources.farthest.max(targets.farthest), f64::max)?);
    let reaches = |target: &Extent, source: &Extent| {
        chart.gap(&target.corners, &source.corners) <= widen(rule.combine(target.radius, source.radius))
    };
    // A rule that reads only one side's radii lets one tree serve both.
    let is_one_tree = std::ptr::eq(sources, targets);
    let own_radii = if is_one_tree && *rule == Rule::Target { of_targets } else { of_sources };
    let tree = BoxTree::new(sources, &|some| own_radii.largest(some))?;
    let separate = (!is_one_tree).then(|| BoxTree::new(targets, &|some| of_targets.largest(some))).transpose()?;
    let views = views::exchange(ranks, ([separate.as_ref().unwrap_or(&tree), &tree], targets), &reaches)?;

    route(ranks, sources.len(), &|to, picks| {
        let need = |node: usize, target: &Extent| match reaches(target, &tree.nodes[node].extent) {
            true => Need::Particles,
            false => Need::Nothing,
        };
        tree.walk(if receivers.include(ranks, to) { &views[to] } else { &[] }, need, |leaf, near| {
            let particles = tree.nodes[leaf].particles.clone();
            reserve(picks, particles.len())?;
            let is_reached = |&at: &usize| {
                let source = Extent { corners: [sources.at(at); 2], radius: of_sources.of(at) };
                near.iter().any(|target| reaches(target, &source))
            };
            picks.extend(particles.filter(is_reached).map(|at| at as u32));
            Ok(())
        })
    })
}

/// The route of this many `rows`, of which `pick` chooses those for each rank. It is collective.
pub(crate) fn route(
    ranks: &Ranks,
    rows: usize,
    pick: &(dyn Fn(usize, &mut Vec<u32>) -> Result<()> + Sync),
) -> Result<Route> {
    let lists = collect((0..ranks.size()).map(|_| OnceLock::new()))?;
    try_for_each(ranks.size(), &|to| {
        let mut picks = Vec::new();
        pick(to, &mut picks).map(|()| drop(lists[to].set(picks)))
    })?;
    let lists = collect(lists.into_iter().filter_map(OnceLock::into_inner))?;
    let sent = collect(lists.iter().map(Vec::len))?;
    Route::new(ranks, rows, collect(lists.into_iter().flatten())?, sent)
}
