//! Guesses a radius that holds a few more than k particles, from the density around a target.

use std::array::from_fn;
use std::f64::consts::PI;
use std::ops::Range;

use nearkin_kernels::Real;
use nearkin_octree::layout::NodeBox;
use nearkin_octree::walk::HostTree;
use nearkin_sfc::space::{Corners, Lattice, join, larger, length};

use crate::plan::cpu::{HostPlan, Target};

/// A guess aims for k particles, this many standard deviations of that count...
const SPARE_DEVIATIONS: f64 = 2.5;
/// ...and this many more.
const SPARE_PARTICLES: f64 = 2.5;
/// A density is taken from at least this many particles, and twice k. It is over the size of a leaf, so that a node
/// which divides so many particles of one system holds no other system.
const LEAST_SAMPLE: usize = 80;
/// A target walks alone if it is more than this many guesses away from its sample.
const FARTHEST_SAMPLE: f64 = 2.0;
/// The least and the most that a radius grows by after a short row.
const GROWTH: [f64; 2] = [1.15, 2.0];
/// The measure of a ball of radius 1, in one to three dimensions.
const UNIT_BALLS: [f64; 3] = [2.0, PI, 4.0 / 3.0 * PI];

#[inline(always)]
pub(crate) fn corners_of<T: Real>(node: &NodeBox<T>) -> Corners<f64> {
    [node.lo.position.map(Into::into), node.hi.position.map(Into::into)]
}

/// From a position to a box along each axis, less `slack` but not below zero.
#[inline(always)]
pub(crate) fn gaps(position: [f64; 3], [lo, hi]: Corners<f64>, slack: f64) -> [f64; 3] {
    let gap = |k: usize| larger(larger(lo[k] - position[k], position[k] - hi[k]) - slack, 0.0);
    [gap(0), gap(1), gap(2)]
}

/// Whether a Cartesian axis is at right angles to every periodic vector.
pub(crate) fn is_open_axis(lattice: &Lattice, axis: usize) -> bool {
    lattice.cell.iter().all(|vector| vector[axis] == 0.0)
}

/// Goes from the root to the child nearest to a target, among those with some of `sorted_range`, for as long as that
/// has `least` of them and is no leaf. Returns the last node with so many, and the node at which it stopped.
///
/// Where the points span many scales, a box around farther ones may hold the target too. So a particle follows its own
/// sorted index, and of the boxes that hold another target, the one that leads to the smallest wins.
fn descend<T: Real>(
    tree: &HostTree<T>,
    sorted_range: &Range<usize>,
    target: &Target<T>,
    least: usize,
    node: usize,
) -> [usize; 2] {
    let count = |node: usize| {
        let own = tree.links[node].particles();
        own.end.min(sorted_range.end).saturating_sub(own.start.max(sorted_range.start))
    };
    let enter =
        |child| if count(child) >= least { descend(tree, sorted_range, target, least, child) } else { [node, child] };
    let mut children = tree.links[node].children(tree.dims);
    if let Some(sorted_index) = target.sorted_index {
        return children.find(|&child| sorted_index < tree.links[child].end).map_or([node; 2], enter);
    }
    let gap =
        |node: usize| gaps(target.position.map(Into::into), corners_of(&tree.boxes[node]), 0.0).iter().sum::<f64>();
    let span = |&[sample, _]: &[usize; 2]| {
        let [lo, hi] = corners_of(&tree.boxes[sample]);
        ((0..3).map(|k| hi[k] - lo[k]).sum::<f64>() + FARTHEST_SAMPLE * gap(sample)).to_bits()
    };
    let children = children.filter(|&child| count(child) > 0);
    let holding = children.clone().filter(|&child| gap(child) == 0.0).map(enter).min_by_key(span);
    holding.or_else(|| children.min_by_key(|&child| gap(child).to_bits()).map(enter)).unwrap_or([node; 2])
}

/// A guess, and the targets that it serves: those of one system in one box, and before a sorted index.
#[derive(Clone, Copy, Debug)]
struct Guess {
    system: usize,
    corners: Corners<f64>,
    end: u32,
    radius: f64,
}

#[derive(Debug)]
pub(crate) struct Guesser {
    /// The particles that a radius should hold.
    wanted: f64,
    least_sample: usize,
    last: Option<Guess>,
}

impl Guesser {
    pub fn new(k: usize) -> Self {
        let wanted = k as f64 + SPARE_DEVIATIONS * (k as f64).sqrt() + SPARE_PARTICLES;
        Self { wanted, least_sample: LEAST_SAMPLE.max(2 * k), last: None }
    }

    /// A guess serves no other group, whose targets may lie in a far denser part of its box.
    pub fn begin_group(&mut self) {
        self.last = None;
    }

    /// A positive radius, unless the target is better off alone.
    #[inline(always)]
    pub fn first_radius<T: Real>(&mut self, plan: &HostPlan<T>, target: &Target<T>) -> Option<f64> {
        let position = target.position.map(Into::into);
        let (radius, gap) = match self.last {
            Some(last)
                if last.system == target.system
                    && target.sorted_index < Some(last.end)
                    && gaps(position, last.corners, 0.0) == [0.0; 3] =>
            {
                (last.radius, 0.0)
            }
            _ => {
                let guess = *self.last.insert(self.guess(plan, target)?);
                (guess.radius, length(gaps(position, guess.corners, 0.0)))
            }
        };
        (radius > 0.0 && radius.is_finite() && gap <= FARTHEST_SAMPLE * radius).then_some(radius + 0.5 * gap)
    }

    /// The radius to try after one that held only `count`.
    pub fn next_radius(&self, radius: f64, count: usize) -> f64 {
        radius * (self.wanted / count as f64).powf(0.4).clamp(GROWTH[0], GROWTH[1])
    }

    fn guess<T: Real>(&self, plan: &HostPlan<T>, target: &Target<T>) -> Option<Guess> {
        let system = target.system;
        let (sorted_range, lattice) = (plan.range_of(system), plan.lattice_of(system));
        if let Some(tree) = plan.tree.as_ref().filter(|_| sorted_range.len() >= self.least_sample) {
            let [sample, inner] = descend(tree, &sorted_range, target, self.least_sample, 0);
            let count = tree.links[sample].particles().len();
            let radius = self.radius_for(count, corners_of(&tree.boxes[sample]), &Lattice::OPEN);
            return Some(Guess { system, corners: corners_of(&tree.boxes[inner]), end: tree.links[inner].end, radius });
        }
        let points = Some(&plan.sources.sorted[sorted_range.clone()]).filter(|points| !points.is_empty())?;
        let corners = join(points.iter().map(|point| [point.position.map(Into::into); 2]));
        Some(Guess { system, corners, end: u32::MAX, radius: self.radius_for(sorted_range.len(), corners, lattice) })
    }

    /// For `count` particles that fill the cell along the periodic axes, and their box along the others. A ball that
    /// is wider than the box's thin sides holds only a disc or a line, so the largest of those radii is the right one.
    fn radius_for(&self, count: usize, [lo, hi]: Corners<f64>, lattice: &Lattice) -> f64 {
        let mut sides: [f64; 3] = from_fn(|k| if is_open_axis(lattice, k) { hi[k] - lo[k] } else { 0.0 });
        sides.sort_unstable_by(|a, b| b.total_cmp(a));
        let heights = lattice.inverse_height.iter().filter(|&&inverse| inverse > 0.0).map(|inverse| inverse.recip());
        let periodic = heights.clone().count();
        if periodic == 0 && count as f64 <= self.wanted {
            return length(sides) * GROWTH[0];
        }
        let (mut measure, mut radius) = (self.wanted / count as f64, 0.0);
        for (dims, side) in (1..=3).zip(heights.chain(sides)) {
            measure *= side;
            if dims >= periodic {
                let power = measure / UNIT_BALLS[dims - 1];
                radius = larger([power, power.sqrt(), power.cbrt()][dims - 1], radius);
            }
        }
        radius
    }
}
