//! Collects the candidates that a method offers a group, image by image, and hands them to an answer.

use std::array::from_fn;
use std::ops::Range;

use nearkin_kernels::Real;
use nearkin_kernels::host::simd::dispatch;
use nearkin_sfc::space::{Corners, larger};

use super::cull::{GroupImage, cull_particles};
use super::targets::Group;
use crate::pair::node::WholeNode;
use crate::pair::tiles::{Candidates, Image};
use crate::particles::range::tiny_length;
use crate::plan::piles::{LEAST_PILE, LEAST_WHOLE_NODE};

/// The candidates that are held at once. With all their columns they fit a second-level cache.
const CAPACITY: usize = 1 << 14;
/// Particles wait until there are this many, and are then culled together.
const PARTICLES_PER_CULL: usize = 1 << 10;

/// A search reports its progress after this many particles, where an image or a whole node counts as the second number.
const PARTICLES_PER_REPORT: usize = 1 << 14;
const PARTICLES_PER_STEP: usize = 32;

/// What a thread keeps between groups.
#[derive(Debug, Default)]
pub(crate) struct CollectorScratch {
    candidates: Candidates,
    runs: Vec<Range<usize>>,
}

/// Takes the candidates of a group, as many at a time as are held.
pub(crate) trait CandidateSink<T> {
    /// Whether it reads the candidates' sorted indices.
    fn needs_sorted_indices(&self) -> bool;

    /// Returns whether to go on. `is_last` is set when no more candidates follow.
    fn take(&mut self, group: &Group<T>, candidates: &Candidates, is_last: bool) -> bool;

    /// Takes a node as a whole and returns whether to go on, or else leaves its particles to become candidates.
    fn take_node(&mut self, group: &Group<T>, node: &WholeNode<T>) -> Option<bool>;
}

/// Gives `sink` the candidates of every image, which `method` offers. Returns false if it gave up.
#[inline(always)]
pub(crate) fn collect_images<T: Real>(
    group: &Group<T>,
    CollectorScratch { candidates, runs }: &mut CollectorScratch,
    sink: &mut dyn CandidateSink<T>,
    mut method: impl FnMut(&mut Collector<T>),
) -> bool {
    candidates.clear();
    runs.clear();
    let (mut sorted_range, [first, last]) = (group.plan.range_of(group.targets[0].system), group.images);
    if group.plan.form.half && group.plan.form.curve_order {
        // Ids are sorted indices, and no target keeps one before its own.
        sorted_range.start = group.targets[0].id as usize;
    }
    let mut collector = Collector {
        group,
        candidates,
        in_image: GroupImage { with_sorted: sink.needs_sorted_indices(), ..GroupImage::default() },
        sink,
        corners: group.corners,
        offset: [0.0; 3],
        slack: T::zero(),
        runs,
        waiting: 0,
        offered: 0,
        sorted_range: sorted_range.clone(),
        images: 0,
        unreported: 0,
        goes_on: true,
    };
    for a in (first[0]..=last[0]).take_while(|_| !sorted_range.is_empty()) {
        for b in first[1]..=last[1] {
            for c in first[2]..=last[2] {
                collector.enter_image([a, b, c]);
                method(&mut collector);
                collector.leave_image();
                if !collector.goes_on {
                    return false;
                }
            }
        }
    }
    collector.sink.take(group, collector.candidates, true)
}

/// Takes what a method offers a group. The public fields tell the method what to look for in the present image.
pub(crate) struct Collector<'a, T> {
    pub group: &'a Group<'a, T>,
    /// The sorted indices to choose from.
    pub sorted_range: Range<usize>,
    /// The group's box, less the image's offset.
    pub corners: Corners<T>,
    /// How far wrapping and underflow may have changed a distance.
    pub slack: T,
    /// The particles that were offered in all images so far.
    pub offered: usize,
    pub goes_on: bool,
    candidates: &'a mut Candidates,
    sink: &'a mut dyn CandidateSink<T>,
    in_image: GroupImage<T>,
    offset: [f64; 3],
    /// The particles that wait to be culled, and their number.
    runs: &'a mut Vec<Range<usize>>,
    waiting: usize,
    /// The images that are done, and the work since the last report.
    images: usize,
    unreported: usize,
}

impl<T: Real> Collector<'_, T> {
    /// A target's position, less the image's offset.
    #[inline(always)]
    pub fn moved(&self, position: [T; 3]) -> [T; 3] {
        let moved = |k: usize| T::from_f64(position[k].into() - self.offset[k]);
        [moved(0), moved(1), moved(2)]
    }

    /// Takes the particles with these sorted indices.
    #[inline(always)]
    pub fn offer(&mut self, mut range: Range<usize>) {
        self.offered += range.len();
        while !range.is_empty() && self.goes_on {
            let end = range.end.min(range.start + PARTICLES_PER_CULL);
            self.runs.push(range.start..end);
            self.waiting += end - range.start;
            range.start = end;
            if self.waiting >= PARTICLES_PER_CULL {
                self.cull();
            }
        }
    }

    /// Offers a node with these corners and particles. Returns whether the answer took it as a whole.
    pub fn offer_node(&mut self, node: usize, corners: Corners<T>, all: Range<usize>) -> bool {
        let (start, end) = (all.start.max(self.sorted_range.start), all.end.min(self.sorted_range.end));
        let (plan, shift, offset, slack) = (self.group.plan, self.in_image.image.shift, self.offset, self.slack.into());
        let whole = WholeNode { plan, node, corners, sorted_range: start..end, shift, offset, slack };
        if self.goes_on
            && whole.sorted_range.len() > if corners[0] == corners[1] { LEAST_PILE } else { LEAST_WHOLE_NODE }
            && let Some(goes_on) = self.sink.take_node(self.group, &whole)
        {
            self.goes_on = goes_on;
            self.count_work(PARTICLES_PER_STEP, start);
            return true;
        }
        false
    }

    /// Moves the group, rather than the particles, by the image's offset.
    fn enter_image(&mut self, image: [i32; 3]) {
        let Group { plan, coords, corners: [lo, hi], radius, targets, .. } = *self.group;
        let (mut shift, mut error) = ([0; 3], tiny_length::<T>());
        if let Some(lattice) = plan.lattices.get(targets[0].system) {
            shift = lattice.shift_of(image);
            self.offset = lattice.offset(shift);
            let reach = plan.reach_of(radius.into(), targets[0].system);
            let farthest = from_fn(|k| larger(lo[k].abs(), hi[k].abs()).into() + reach);
            error += lattice.wrap_error::<T>(farthest, image, self.offset, plan.most_wraps);
        }
        (self.corners, self.slack) = ([self.moved(lo), self.moved(hi)], T::from_f64(error));
        let (scaled_radius, scaled_slack) = (coords.scaled(radius), coords.scaled(self.slack));
        let band = if plan.has_source_radii() {
            coords.displacement(scaled_slack)
        } else {
            coords.band(scaled_radius, scaled_slack)
        };
        let image = Image { shift, scaled_slack, band };
        self.in_image = GroupImage { coords, center: self.moved(coords.center), scaled_radius, image, ..self.in_image };
    }

    fn leave_image(&mut self) {
        self.cull();
        self.candidates.end_segment(self.in_image.image);
        self.count_work(PARTICLES_PER_STEP, self.sorted_range.end);
        self.images += 1;
    }

    /// Counts the work of this many `particles`, which has come up to a `sorted_index` of the image.
    #[inline(always)]
    fn count_work(&mut self, particles: usize, sorted_index: usize) {
        self.unreported += particles;
        if self.unreported >= PARTICLES_PER_REPORT {
            let of_image = (sorted_index - self.sorted_range.start) as f64 / self.sorted_range.len() as f64;
            self.goes_on &=
                self.group.progress.report((self.images as f64 + of_image) / self.group.image_count() as f64);
            self.unreported = 0;
        }
    }

    /// Culls the particles that wait.
    #[inline(never)]
    fn cull(&mut self) {
        let Some(end) = self.runs.last().map(|run| run.end) else { return };
        if self.candidates.len + self.waiting > CAPACITY {
            self.candidates.end_segment(self.in_image.image);
            self.goes_on = self.goes_on && self.sink.take(self.group, self.candidates, false);
            self.candidates.clear();
        }
        self.count_work(self.waiting, end);
        if self.group.progress.keep(self.candidates.reserve(self.candidates.len + self.waiting)).is_none() {
            self.goes_on = false;
            return;
        }
        let (plan, runs, in_image, out) = (self.group.plan, &self.runs[..], &mut self.in_image, &mut *self.candidates);
        match plan.has_source_radii() {
            true => dispatch!(plan.level, simd => cull_particles::<_, T, true>(simd, plan, runs, in_image, out)),
            false => dispatch!(plan.level, simd => cull_particles::<_, T, false>(simd, plan, runs, in_image, out)),
        }
        self.runs.clear();
        self.waiting = 0;
    }
}
