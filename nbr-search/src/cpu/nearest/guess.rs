//! Guesses a radius that holds a few more than k particles, from the density around a target.

use std::array::from_fn;
use std::f64::consts::PI;
use std::ops::Range;

use nearkin_kernels::Real;
use nearkin_octree::internal::{HostTree, NodeBox};
use nearkin_sfc::internal::{Lattice, length};

use super::tuning::{FARTHEST_SAMPLE, GROWTH, LEAST_SAMPLE, SPARE_DEVIATIONS, SPARE_PARTICLES};
use crate::cpu::frame::{Corners, larger};
use crate::cpu::job::{Job, Target};

/// The measure of a ball of radius 1, in one to three dimensions.
const UNIT_BALLS: [f64; 3] = [2.0, PI, 4.0 / 3.0 * PI];

#[inline(always)]
pub(super) fn corners_of<T: Real>(node: &NodeBox<T>) -> Corners<f64> {
    [node.lo.position.map(Into::into), node.hi.position.map(Into::into)]
}

/// From a position to a box along each axis, less `slack` but not below zero.
#[inline(always)]
pub(super) fn gaps(position: [f64; 3], [lo, hi]: Corners<f64>, slack: f64) -> [f64; 3] {
    let gap = |k: usize| larger(larger(lo[k] - position[k], position[k] - hi[k]) - slack, 0.0);
    [gap(0), gap(1), gap(2)]
}

/// Whether a Cartesian axis is at right angles to every periodic vector.
pub(super) fn is_open_axis(lattice: &Lattice, axis: usize) -> bool {
    lattice.cell.iter().all(|vector| vector[axis] == 0.0)
}

/// Goes from the root to the child nearest to `position`, among those with some of `places`, for as long as that has
/// `least` of them and is no leaf. Returns the last node with so many, and the node at which it stopped.
pub(super) fn descend<T: Real>(
    tree: &HostTree<T>,
    places: &Range<usize>,
    position: [f64; 3],
    least: usize,
) -> [usize; 2] {
    let count = |node: usize| {
        let own = tree.links[node].particles();
        own.end.min(places.end).saturating_sub(own.start.max(places.start))
    };
    let mut node = 0;
    loop {
        let mut nearest = None;
        for child in tree.links[node].children(tree.dims).filter(|&child| count(child) > 0) {
            let [x, y, z] = gaps(position, corners_of(&tree.boxes[child]), 0.0);
            let square = x * x + y * y + z * z;
            if nearest.is_none_or(|(_, least_square)| square < least_square) {
                nearest = Some((child, square));
            }
        }
        match nearest {
            Some((child, _)) if count(child) >= least => node = child,
            Some((child, _)) => return [node, child],
            None => return [node; 2],
        }
    }
}

/// A guess, and the targets that it serves: those of one system in one box.
#[derive(Clone, Copy, Debug)]
struct Guess {
    system: usize,
    corners: Corners<f64>,
    radius: f64,
}

#[derive(Debug)]
pub(super) struct Guesser {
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

    /// A positive radius, unless the target is better off alone.
    #[inline(always)]
    pub fn first_radius<T: Real>(&mut self, job: &Job<T>, target: &Target<T>) -> Option<f64> {
        let position = target.position.map(Into::into);
        let (radius, gap) = match self.last {
            Some(last) if last.system == target.system && gaps(position, last.corners, 0.0) == [0.0; 3] => {
                (last.radius, 0.0)
            }
            _ => {
                let guess = *self.last.insert(self.guess(job, target.system, position)?);
                (guess.radius, length(gaps(position, guess.corners, 0.0)))
            }
        };
        (radius > 0.0 && radius.is_finite() && gap <= FARTHEST_SAMPLE * radius).then_some(radius + 0.5 * gap)
    }

    /// The radius to try after one that held only `count`.
    pub fn next_radius(&self, radius: f64, count: usize) -> f64 {
        radius * (self.wanted / count as f64).powf(0.4).clamp(GROWTH[0], GROWTH[1])
    }

    fn guess<T: Real>(&self, job: &Job<T>, system: usize, position: [f64; 3]) -> Option<Guess> {
        let (places, lattice) = (job.places_of(system), job.lattice_of(system));
        if let Some(tree) = job.tree.as_ref().filter(|_| places.len() >= self.least_sample) {
            let [sample, inner] = descend(tree, &places, position, self.least_sample);
            let count = tree.links[sample].particles().len();
            let radius = self.radius_for(count, corners_of(&tree.boxes[sample]), &Lattice::OPEN);
            return Some(Guess { system, corners: corners_of(&tree.boxes[inner]), radius });
        }
        let points = job.sources.by_place[places.clone()].iter().map(|point| [point.position.map(Into::into); 2]);
        let corners: Corners<f64> = points.reduce(|[lo, hi], [next, _]| {
            [from_fn(|k| f64::min(lo[k], next[k])), from_fn(|k| f64::max(hi[k], next[k]))]
        })?;
        Some(Guess { system, corners, radius: self.radius_for(places.len(), corners, lattice) })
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
