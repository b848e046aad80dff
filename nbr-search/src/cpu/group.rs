//! One thread finds the neighbors of a group of nearby targets. Mirrors `group.cuh`.

use std::array::from_fn;
use std::ops::Range;

use fearless_simd::Simd;
use nearkin_kernels::Real;
use nearkin_kernels::internal::Fault;
use nearkin_octree::internal::{NodeBox, Visitor};

use super::frame::{Corners, Frame, Reach, larger, tiny_length};
use super::job::{Job, Target};
use super::tiles::{Candidates, Image, MAX_LANES, Probe};
use crate::fault::{TOO_MANY_IMAGES, fault};

/// The most targets in a group.
pub(super) const GROUP_SIZE: usize = 32;

/// After this many particles, the group's box is a poor guide, and a node is opened only if a target reaches it.
const PARTICLES_BEFORE_CARE: usize = 3072;

/// Rows, or pieces of rows, end to end.
#[derive(Debug, Default)]
pub(super) struct Hits {
    /// Longer than `len`, so that whole vectors can be stored.
    labels: Vec<u32>,
    len: usize,
    pub shifts: Vec<i32>,
}

impl Hits {
    pub fn labels(&self) -> &[u32] {
        &self.labels[..self.len]
    }

    pub fn clear(&mut self) {
        self.len = 0;
        self.shifts.clear();
    }
}

/// What a thread keeps between groups.
#[derive(Debug, Default)]
pub(super) struct Scratch {
    candidates: Candidates,
    stack: Vec<(u32, u32)>,
}

/// Takes the candidates of a group, as many at a time as are held.
pub(super) trait Sink<S: Simd, T> {
    /// Returns whether to go on. `is_last` is set when no more candidates follow.
    fn take(&mut self, simd: S, group: &Group<T>, candidates: &Candidates, is_last: bool) -> bool;
}

/// Targets of one system.
#[derive(Debug)]
pub(super) struct Group<'a, T> {
    job: &'a Job<'a, T>,
    pub targets: &'a [Target<T>],
    probes: [Probe; GROUP_SIZE],
    corners: Corners<T>,
    radius: T,
    frame: Frame<T>,
    images: [[i32; 3]; 2],
}

impl<'a, T: Real> Group<'a, T> {
    #[inline(always)]
    pub fn new(job: &'a Job<T>, targets: &'a [Target<T>]) -> Result<Self, Fault> {
        let (mut corners, mut radius) = ([targets[0].position; 2], 0.0);
        for target in targets {
            corners[0] = from_fn(|k| -larger(-corners[0][k], -target.position[k]));
            corners[1] = from_fn(|k| larger(corners[1][k], target.position[k]));
            radius = larger(radius, target.radius);
        }
        let (radius, mut probes) = (T::from_f64(radius), [Probe::default(); GROUP_SIZE]);
        let frame = Frame::new(corners, radius);
        probes.iter_mut().zip(targets).for_each(|(probe, target)| *probe = Probe::new(job, &frame, target));

        let mut images = [[0; 3]; 2];
        if let Some(lattice) = job.lattices.get(targets[0].system) {
            let near = |target: &Target<T>| {
                let reach = job.reach_of(target.radius, target.system) + tiny_length::<f64>();
                lattice.images_near(target.position, reach, job.most_wraps)
            };
            images = near(&targets[0]);
            for [first, last] in targets[1..].iter().map(near) {
                images = [from_fn(|k| images[0][k].min(first[k])), from_fn(|k| images[1][k].max(last[k]))];
            }
            if lattice.count_images(images).is_none() {
                let to_blame = |target: &&Target<T>| (lattice.count_images(near(target)).is_some(), target.row);
                return Err(fault(TOO_MANY_IMAGES, targets.iter().min_by_key(to_blame).map_or(0, |target| target.row)));
            }
        }
        Ok(Self { job, targets, probes, corners, radius, frame, images })
    }

    /// Gives `sink` the candidates of every image. Returns the numbers of candidates and nodes, unless it gave up.
    #[inline(always)]
    pub fn sweep<S: Simd>(&self, simd: S, scratch: &mut Scratch, sink: &mut impl Sink<S, T>) -> Option<[u64; 2]> {
        let Scratch { candidates, stack } = scratch;
        candidates.clear();
        let mut sweep = Sweep {
            simd,
            group: self,
            candidates,
            sink,
            image: Image::default(),
            corners: self.corners,
            offset: [0.0; 3],
            slack: T::zero(),
            particles: 0,
            work: [0; 2],
            goes_on: true,
        };
        let (places, [first, last]) = (self.job.places_of(self.targets[0].system), self.images);
        for a in (first[0]..=last[0]).take_while(|_| !places.is_empty()) {
            for b in first[1]..=last[1] {
                for c in first[2]..=last[2] {
                    sweep.enter_image([a, b, c]);
                    match &self.job.tree {
                        Some(tree) => tree.walk(places.clone(), stack, &mut sweep),
                        None => sweep.visit(places.clone()),
                    }
                    sweep.end_segment();
                    if !sweep.goes_on {
                        return None;
                    }
                }
            }
        }
        sweep.sink.take(simd, self, sweep.candidates, true).then_some(sweep.work)
    }

    /// Counts the neighbors of target number `member` among `candidates`.
    #[inline(always)]
    pub fn count<S: Simd>(&self, simd: S, member: usize, candidates: &Candidates) -> usize {
        let (job, target, mut count) = (self.job, (&self.targets[member], &self.probes[member]), 0);
        for segment in &candidates.segments {
            count += match job.has_source_radii() {
                true => candidates.test::<S, T, true, false>(simd, job, target, segment, &mut []),
                false => candidates.test::<S, T, false, false>(simd, job, target, segment, &mut []),
            };
        }
        count
    }

    /// As `count`, and appends the neighbors to `hits`.
    #[inline(always)]
    pub fn list<S: Simd>(&self, simd: S, member: usize, candidates: &Candidates, hits: &mut Hits) -> usize {
        let (job, target, before) = (self.job, (&self.targets[member], &self.probes[member]), hits.len);
        let needed = before + candidates.len() + MAX_LANES;
        if hits.labels.len() < needed {
            hits.labels.resize(needed.next_power_of_two(), 0);
        }
        for segment in &candidates.segments {
            let out = &mut hits.labels[hits.len..];
            let count = match job.has_source_radii() {
                true => candidates.test::<S, T, true, true>(simd, job, target, segment, out),
                false => candidates.test::<S, T, false, true>(simd, job, target, segment, out),
            };
            for &label in &out[..if job.shift_dims > 0 { count } else { 0 }] {
                hits.shifts.extend(job.shift_of(target.0, job.particle_of(label), segment.shift));
                hits.shifts.truncate(hits.shifts.len() - (3 - job.shift_dims));
            }
            hits.len += count;
        }
        hits.len - before
    }
}

/// The state of one pass over a group's images.
struct Sweep<'a, S, T, K> {
    simd: S,
    group: &'a Group<'a, T>,
    candidates: &'a mut Candidates,
    sink: &'a mut K,
    image: Image<T>,
    /// The group's box, less the image's offset.
    corners: Corners<T>,
    offset: [f64; 3],
    slack: T,
    particles: usize,
    /// Candidates and nodes.
    work: [u64; 2],
    goes_on: bool,
}

impl<S: Simd, T: Real, K: Sink<S, T>> Sweep<'_, S, T, K> {
    #[inline(always)]
    fn moved(&self, position: [T; 3]) -> [T; 3] {
        from_fn(|k| T::from_f64(position[k].into() - self.offset[k]))
    }

    /// Moves the group, rather than the particles, by the image's offset.
    #[inline(always)]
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
        let (scaled_radius, scaled_slack) = (frame.scaled(radius), frame.scaled(self.slack));
        let band = if job.has_source_radii() {
            frame.displacement(scaled_slack)
        } else {
            frame.band(scaled_radius, scaled_slack)
        };
        self.image = Image { shift, center: self.moved(frame.center), scaled_radius, scaled_slack, band };
    }

    #[inline(always)]
    fn end_segment(&mut self) {
        self.work[0] += self.candidates.end_segment::<S, T>(self.group.job, &self.image) as u64;
    }

    #[inline(always)]
    fn cull(&mut self, mut places: Range<usize>) {
        self.particles += places.len();
        while !places.is_empty() && self.goes_on {
            if self.candidates.room() < places.len().min(8 * MAX_LANES) {
                self.end_segment();
                self.goes_on = self.sink.take(self.simd, self.group, self.candidates, false);
                self.candidates.clear();
            }
            let end = places.end.min(places.start + self.candidates.room());
            self.candidates.cull(self.simd, self.group.job, &self.group.frame, &mut self.image, places.start..end);
            places.start = end;
        }
    }

    #[inline(always)]
    fn reach(&self, own: T, node: usize) -> Reach<T> {
        let job = self.group.job;
        Reach::new(job.node_radii.get(node).map_or(own, |&largest| job.rule.combine(own, largest)) + self.slack)
    }
}

impl<S: Simd, T: Real, K: Sink<S, T>> Visitor<T> for Sweep<'_, S, T, K> {
    #[inline(always)]
    fn open(&mut self, first: usize, siblings: &[NodeBox<T>]) -> u32 {
        self.work[1] += siblings.len() as u64;
        let corners_of = |node: &NodeBox<T>| [node.lo.position, node.hi.position];
        let (mut opened, mut reach) = (0, Reach::new(self.group.radius + self.slack));
        for (sibling, node) in siblings.iter().enumerate() {
            if self.group.job.has_source_radii() {
                reach = self.reach(self.group.radius, first + sibling);
            }
            opened |= u32::from(reach.spans(self.corners, corners_of(node)) & self.goes_on) << sibling;
        }
        if self.particles >= PARTICLES_BEFORE_CARE {
            for (sibling, node) in siblings.iter().enumerate() {
                let reaches = |target: &Target<T>| {
                    let reach = self.reach(T::from_f64(target.radius), first + sibling);
                    reach.spans([self.moved(target.position); 2], corners_of(node))
                };
                if opened >> sibling & 1 == 1 && !self.group.targets.iter().any(reaches) {
                    opened &= !(1 << sibling);
                }
            }
        }
        opened
    }

    #[inline(never)]
    fn visit(&mut self, places: Range<usize>) {
        self.simd.vectorize(
            #[inline(always)]
            || self.cull(places),
        );
    }
}
