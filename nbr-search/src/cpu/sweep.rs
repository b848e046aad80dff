//! Collects the candidates of a group: a walk and a cull for each image.

use std::array::from_fn;
use std::ops::Range;

use fearless_simd::{Level, dispatch};
use nearkin_kernels::Real;
use nearkin_octree::layout::NodeBox;
use nearkin_octree::walk::Visitor;

use super::candidates::{Candidates, Image};
use super::cull::{View, cull_particles};
use super::frame::{Corners, Reach, larger, tiny_length};
use super::group::Group;
use super::job::Target;
use super::pile::Pile;
use crate::piles::LEAST_PILE;

/// The candidates that are held at once. With all their columns they fit a second-level cache.
const CAPACITY: usize = 1 << 14;
/// Particles wait until there are this many, and are then culled together.
const PARTICLES_PER_CULL: usize = 1 << 10;
/// After this many particles, the group's box is a poor guide, and a node is opened only if a target reaches it.
const PARTICLES_BEFORE_CARE: usize = 5632;

/// A sweep reports its progress after this many particles, where an image or a pile counts as the second number.
const PARTICLES_PER_REPORT: usize = 1 << 14;
const PARTICLES_PER_STEP: usize = 32;

/// What a thread keeps between sweeps.
#[derive(Debug, Default)]
pub(super) struct Scratch {
    candidates: Candidates,
    stack: Vec<(u32, u32)>,
    runs: Vec<Range<usize>>,
}

/// Takes the candidates of a group, as many at a time as are held.
pub(super) trait Sink<T> {
    /// Whether it reads the candidates' places.
    fn needs_places(&self) -> bool;

    /// Returns whether to go on. `is_last` is set when no more candidates follow.
    fn take(&mut self, group: &Group<T>, candidates: &Candidates, is_last: bool) -> bool;

    /// Takes a pile as a whole and returns whether to go on, or else leaves its particles to become candidates.
    fn take_pile(&mut self, group: &Group<T>, pile: &Pile<T>) -> Option<bool>;
}

/// Gives `sink` the candidates of every image. Returns the number of nodes tested, unless it gave up.
pub(super) fn sweep<T: Real>(
    level: Level,
    group: &Group<T>,
    scratch: &mut Scratch,
    sink: &mut dyn Sink<T>,
) -> Option<u64> {
    let Scratch { candidates, stack, runs } = scratch;
    candidates.clear();
    runs.clear();
    let (mut places, [first, last]) = (group.job.places_of(group.targets[0].system), group.images);
    if group.job.form.half && group.job.form.curve_order {
        // Labels are places, and no target keeps one before its own.
        places.start = group.targets[0].label as usize;
    }
    let mut sweep = Sweep {
        level,
        group,
        candidates,
        view: View { with_places: sink.needs_places(), ..View::default() },
        sink,
        corners: group.corners,
        offset: [0.0; 3],
        slack: T::zero(),
        shared_reach: Reach::default(),
        runs,
        waiting: 0,
        particles: 0,
        last_to_reach: 0,
        nodes: 0,
        places: places.clone(),
        images: 0,
        unreported: 0,
        goes_on: true,
    };
    for a in (first[0]..=last[0]).take_while(|_| !places.is_empty()) {
        for b in first[1]..=last[1] {
            for c in first[2]..=last[2] {
                sweep.enter_image([a, b, c]);
                match &group.job.tree {
                    Some(tree) => tree.walk(places.clone(), stack, &mut sweep),
                    None => sweep.visit(places.clone()),
                }
                sweep.cull();
                sweep.candidates.end_segment(sweep.view.image);
                sweep.count_work(PARTICLES_PER_STEP, places.end);
                sweep.images += 1;
                if !sweep.goes_on {
                    return None;
                }
            }
        }
    }
    sweep.sink.take(group, sweep.candidates, true).then_some(sweep.nodes)
}

/// The state of one pass over a group's images.
struct Sweep<'a, T> {
    level: Level,
    group: &'a Group<'a, T>,
    candidates: &'a mut Candidates,
    sink: &'a mut dyn Sink<T>,
    view: View<T>,
    /// The group's box, less the image's offset.
    corners: Corners<T>,
    offset: [f64; 3],
    slack: T,
    /// The group's reach, unless sources have radii.
    shared_reach: Reach<T>,
    /// The places that wait to be culled, and their number.
    runs: &'a mut Vec<Range<usize>>,
    waiting: usize,
    particles: usize,
    /// The target that reached the last node, and so is likely to reach the next.
    last_to_reach: usize,
    nodes: u64,
    /// Those that each image has to offer.
    places: Range<usize>,
    /// The images that are done, and the work since the last report.
    images: usize,
    unreported: usize,
    goes_on: bool,
}

impl<T: Real> Sweep<'_, T> {
    #[inline(always)]
    fn moved(&self, position: [T; 3]) -> [T; 3] {
        let moved = |k: usize| T::from_f64(position[k].into() - self.offset[k]);
        [moved(0), moved(1), moved(2)]
    }

    /// Moves the group, rather than the particles, by the image's offset.
    fn enter_image(&mut self, image: [i32; 3]) {
        let Group { job, frame, corners: [lo, hi], radius, targets, .. } = *self.group;
        let (mut shift, mut error) = ([0; 3], tiny_length::<T>());
        if let Some(lattice) = job.lattices.get(targets[0].system) {
            shift = lattice.shift_of(image);
            self.offset = lattice.offset(shift);
            let reach = job.reach_of(radius.into(), targets[0].system);
            let farthest = from_fn(|k| larger(lo[k].abs(), hi[k].abs()).into() + reach);
            error += lattice.wrap_error::<T>(farthest, image, self.offset, job.most_wraps);
        }
        (self.corners, self.slack) = ([self.moved(lo), self.moved(hi)], T::from_f64(error));
        self.shared_reach = Reach::new(radius + self.slack);
        let (scaled_radius, scaled_slack) = (frame.scaled(radius), frame.scaled(self.slack));
        let band = if job.has_source_radii() {
            frame.displacement(scaled_slack)
        } else {
            frame.band(scaled_radius, scaled_slack)
        };
        let image = Image { shift, scaled_slack, band };
        self.view = View { frame, center: self.moved(frame.center), scaled_radius, image, ..self.view };
    }

    /// Counts the work of this many `particles`, which has come up to a `place` of the image.
    #[inline(always)]
    fn count_work(&mut self, particles: usize, place: usize) {
        self.unreported += particles;
        if self.unreported >= PARTICLES_PER_REPORT {
            let of_image = (place - self.places.start) as f64 / self.places.len() as f64;
            self.goes_on &= self.group.pace.report((self.images as f64 + of_image) / self.group.image_count() as f64);
            self.unreported = 0;
        }
    }

    /// Offers the sink the piles among the `opened` siblings, and returns the nodes that are still to be opened.
    #[inline(never)]
    fn take_piles(&mut self, first: usize, siblings: &[NodeBox<T>], mut opened: u32) -> u32 {
        let job = self.group.job;
        for (sibling, corners) in siblings.iter().enumerate() {
            if !self.goes_on || opened >> sibling & 1 == 0 || corners.lo.position != corners.hi.position {
                continue;
            }
            let (node, shift, slack) = (first + sibling, self.view.image.shift, self.slack.into());
            let all = job.tree.map_or(0..0, |tree| tree.links[node].particles());
            let places = all.start.max(self.places.start)..all.end.min(self.places.end);
            if places.len() > LEAST_PILE
                && let Some(goes_on) = self.sink.take_pile(self.group, &Pile { job, node, places, shift, slack })
            {
                (self.goes_on, opened) = (goes_on, opened & !(1 << sibling));
                self.count_work(PARTICLES_PER_STEP, all.start.max(self.places.start));
            }
        }
        opened
    }

    /// Culls the particles that wait.
    #[inline(never)]
    fn cull(&mut self) {
        let Some(end) = self.runs.last().map(|run| run.end) else { return };
        if self.candidates.len + self.waiting > CAPACITY {
            self.candidates.end_segment(self.view.image);
            self.goes_on = self.goes_on && self.sink.take(self.group, self.candidates, false);
            self.candidates.clear();
        }
        self.count_work(self.waiting, end);
        if self.group.pace.keep(self.candidates.reserve(self.candidates.len + self.waiting)).is_none() {
            self.goes_on = false;
            return;
        }
        let (job, runs, view, out) = (self.group.job, &self.runs[..], &mut self.view, &mut *self.candidates);
        match job.has_source_radii() {
            true => dispatch!(self.level, simd => cull_particles::<_, T, true>(simd, job, runs, view, out)),
            false => dispatch!(self.level, simd => cull_particles::<_, T, false>(simd, job, runs, view, out)),
        }
        self.runs.clear();
        self.waiting = 0;
    }

    #[inline(always)]
    fn reach(&self, own: T, node: usize) -> Reach<T> {
        let job = self.group.job;
        Reach::new(job.node_radii.get(node).map_or(own, |&largest| job.rule.combine(own, largest)) + self.slack)
    }
}

impl<T: Real> Visitor<T> for Sweep<'_, T> {
    #[inline(always)]
    fn open(&mut self, first: usize, siblings: &[NodeBox<T>]) -> u32 {
        if !self.goes_on {
            return 0;
        }
        self.nodes += siblings.len() as u64;
        let corners_of = |node: &NodeBox<T>| [node.lo.position, node.hi.position];
        let mut opened = 0;
        if let (Ok(nodes), false) = (siblings.try_into(), self.group.job.has_source_radii()) {
            opened = dispatch!(self.level, simd => self.shared_reach.spans_eight(simd, &self.corners, nodes));
        } else {
            for (sibling, node) in siblings.iter().enumerate() {
                let reach = if self.group.job.has_source_radii() {
                    self.reach(self.group.radius, first + sibling)
                } else {
                    self.shared_reach
                };
                opened |= u32::from(reach.spans(self.corners, corners_of(node))) << sibling;
            }
        }
        if self.particles >= PARTICLES_BEFORE_CARE {
            for (sibling, node) in siblings.iter().enumerate() {
                let reaches = |target: &Target<T>| {
                    let reach = self.reach(T::from_f64(target.radius), first + sibling);
                    reach.spans([self.moved(target.position); 2], corners_of(node))
                };
                if opened >> sibling & 1 == 1 {
                    let (before, after) = self.group.targets.split_at(self.last_to_reach);
                    match after.iter().chain(before).position(reaches) {
                        Some(steps) => self.last_to_reach = (self.last_to_reach + steps) % self.group.targets.len(),
                        None => opened &= !(1 << sibling),
                    }
                }
            }
        }
        if self.group.job.has_piles { self.take_piles(first, siblings, opened) } else { opened }
    }

    #[inline(always)]
    fn visit(&mut self, mut places: Range<usize>) {
        self.particles += places.len();
        while !places.is_empty() && self.goes_on {
            let end = places.end.min(places.start + PARTICLES_PER_CULL);
            self.runs.push(places.start..end);
            self.waiting += end - places.start;
            places.start = end;
            if self.waiting >= PARTICLES_PER_CULL {
                self.cull();
            }
        }
    }
}
