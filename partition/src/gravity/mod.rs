//! Gravity's balance, and the pruned trees that ranks send each other. `nearkin-nbody` has the other steps of a call.

mod moments;

use std::array::from_fn;
use std::sync::Mutex;

use nearkin_kernels::host::tasks::try_chunks;
use nearkin_kernels::host::{collect, filled, lock, reserve};
use nearkin_kernels::ranks::Shuffle;
use nearkin_kernels::{Device, Ranks, Result};
use nearkin_nbody::ranks::{Body, Imports, Opening, Peers};
use nearkin_sfc::{Curve, CurveOrder, Domain};

use self::moments::{Moments, STAND_INS};
use crate::balance::balance;
use crate::halo::select::route;
use crate::space::boxes::{BoxTree, Extent, Need, Node};
use crate::space::chart::Chart;
use crate::space::places::Places;
use crate::space::views;

/// The short range changes over this share of its cutoff, so no node counts as farther.
const SHORT_SCALE: f64 = 0.3;
/// The nodes in one task.
const GRAIN: usize = 1 << 10;

#[derive(Debug)]
pub(crate) struct Trees {
    pub device: Device,
    pub ranks: Ranks,
}

impl Peers for Trees {
    fn ranks(&self) -> &Ranks {
        &self.ranks
    }

    fn balance(&self, domain: &Domain<3>, body: &(dyn Fn(usize) -> Body + Sync), weights: &[f64]) -> Result<Shuffle> {
        let (chart, first) = (Chart::new(domain), self.ranks.number(weights.len())?.0.start);
        let positions = collect((0..weights.len()).map(|at| body(at).position))?;
        let (places, mut sorter) =
            (Places::new(&chart, "particle", &positions)?, CurveOrder::new(&self.device, Curve::Hilbert));
        let id = |at: u32| first + u64::from(at);
        Ok(balance((&self.ranks, &mut sorter), ((&positions).into(), &places), &id, Some(weights))?.0)
    }

    fn import(
        &self,
        domain: &Domain<3>,
        (count, body): (usize, &(dyn Fn(usize) -> Body + Sync)),
        targets: &[u32],
        opening: Opening,
    ) -> Result<Imports> {
        let (ranks, chart) = (&self.ranks, &Chart::new(domain));
        let sources = collect((0..count as u32).filter(|&at| body(at as usize).mass > 0.0))?;
        let positions = |chosen: &[u32]| collect(chosen.iter().map(|&at| body(at as usize).position));
        let (of_sources, of_targets) = (positions(&sources)?, positions(targets)?);
        let (of_sources, of_targets) =
            (Places::new(chart, "particle", &of_sources)?, Places::new(chart, "target", &of_targets)?);
        let cutoff =
            chart.widener(ranks.reduce(of_sources.farthest.max(of_targets.farthest), f64::max)?)(opening.cutoff);
        let pruner = Pruner::new(chart, &of_sources, &|at| body(sources[at] as usize), Opening { cutoff, ..opening })?;
        let is_close = |target: &Extent, source: &Extent| {
            chart.gap(&target.corners, &source.corners) <= cutoff.min(0.5 * target.size())
        };
        let views =
            views::exchange(ranks, ([&BoxTree::new(&of_targets, &|_| 0.0)?, &pruner.tree], &of_targets), &is_close)?;

        let stand_ins = collect((0..ranks.size()).map(|_| Mutex::new(Vec::new())))?;
        let route = route(ranks, count, &|to, picks| {
            let (boxes, stand_ins) =
                (if to == ranks.rank() { &[][..] } else { &views[to] }, &mut *lock(&stand_ins[to]));
            pruner.tree.walk(
                boxes,
                |node, target| pruner.need(node, target),
                |node, near| {
                    let particles = &sources[pruner.tree.nodes[node].particles.clone()];
                    if near.is_empty() && particles.len() > STAND_INS {
                        return reserve(stand_ins, STAND_INS)
                            .map(|()| stand_ins.extend(pruner.moments[node].stand_ins(chart, pruner.per_unit)));
                    }
                    reserve(picks, particles.len()).map(|()| picks.extend(particles))
                },
            )
        })?;
        let stand_ins = collect(stand_ins.iter().map(|list| std::mem::take(&mut *lock(list))))?;
        let counts = ranks.swap_counts(&collect(stand_ins.iter().map(Vec::len))?)?;
        Ok(Imports { route, stand_ins: ranks.deliver(&collect(stand_ins.iter().map(Vec::as_slice))?, &counts)? })
    }
}

/// A rank's masses, and how far from each node its stand-ins serve.
struct Pruner<'a> {
    chart: &'a Chart,
    opening: Opening,
    tree: BoxTree,
    per_unit: f64,
    /// These two are by node.
    moments: Vec<Moments>,
    least_distances: Vec<f64>,
}

impl<'a> Pruner<'a> {
    fn new(chart: &'a Chart, places: &Places, body: &(dyn Fn(usize) -> Body + Sync), opening: Opening) -> Result<Self> {
        let tree = BoxTree::new(places, &|_| 0.0)?;
        let per_unit =
            tree.nodes.first().map(|root| root.extent.size().recip()).filter(|size| size.is_normal()).unwrap_or(1.0);
        let one = |at: usize| Moments::of_one(places.at(at), body(at));
        let mut moments = tree.nodes.first().map_or(Ok(Vec::new()), |_| filled(one(0), tree.nodes.len()))?;
        try_chunks(&mut moments, GRAIN, &|first, moments| {
            for (own, node) in moments.iter_mut().zip(&tree.nodes[first..]).filter(|(_, node)| node.children == 0) {
                *own = node.particles.clone().map(one).reduce(|a, b| a.joined(b, per_unit)).unwrap_or(*own);
            }
            Ok(())
        })?;
        for (at, node) in tree.nodes.iter().enumerate().rev().filter(|(_, node)| node.children > 0) {
            moments[at] = moments[node.children].joined(moments[node.children + 1], per_unit);
        }

        let Opening { angle, rounding, .. } = opening;
        let least_distance = |(node, own): (&Node, &Moments)| {
            let ([lo, hi], [finest, _, widest]) = (node.extent.corners, own.softenings);
            let radius = chart.most_length(from_fn(|k| (own.center[k] - lo[k]).max(hi[k] - own.center[k])));
            // Unequal softenings and a rounded position must err as little as the octupole does.
            let of_softening = (widest - finest).sqrt() * (widest + finest).sqrt() / angle;
            let of_rounding = rounding * (chart.most_length(own.center) + radius) / angle.powi(4);
            let fits = angle > 0.0 && own.mass < opening.heaviest;
            if fits { radius.max(of_softening).max(of_rounding) / angle } else { f64::INFINITY }
        };
        let least_distances = collect(tree.nodes.iter().zip(&moments).map(least_distance))?;
        Ok(Self { chart, opening, tree, per_unit, moments, least_distances })
    }

    fn need(&self, node: usize, target: &Extent) -> Need {
        let cutoff = self.opening.cutoff;
        if cutoff.is_finite() && self.chart.gap(&target.corners, &self.tree.nodes[node].extent.corners) > cutoff {
            return Need::Nothing;
        }
        let distance = self.chart.gap(&target.corners, &[self.moments[node].center; 2]).min(SHORT_SCALE * cutoff);
        if distance > self.least_distances[node] { Need::Summary } else { Need::Particles }
    }
}
