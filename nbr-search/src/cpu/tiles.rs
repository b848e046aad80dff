//! The two SIMD loops: culling particles into candidates, and testing a target against the candidates.

use std::ops::Range;

use fearless_simd::prelude::*;
use nearkin_kernels::Real;
use nearkin_octree::internal::Point;

use super::frame::{Frame, HUGE_SCALED, ROUNDING};
use super::job::{Job, Target};
use crate::Rule;
use crate::pair::exclusion;

/// The candidates that are held at once. With their five arrays they fit a second-level cache.
const CAPACITY: usize = 1 << 13;
/// No SIMD level has more lanes.
pub(super) const MAX_LANES: usize = 16;

/// One image, as the group's frame sees it.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Image<T> {
    pub shift: [i32; 3],
    /// The frame's center, less the image's offset.
    pub center: [T; 3],
    pub scaled_radius: f32,
    pub scaled_slack: f32,
    /// The band or, where sources have radii, the displacement.
    pub band: f32,
}

/// The candidates of one image.
#[derive(Clone, Debug)]
pub(super) struct Segment {
    /// Whole vectors, of which the entries from `end` are padding.
    places: Range<usize>,
    end: usize,
    pub shift: [i32; 3],
    band: f32,
}

/// Particles near a group, in its frame. `fourth` is the squared length, or the source's part of the radius.
#[derive(Debug, Default)]
pub(super) struct Candidates {
    axes: [Vec<f32>; 3],
    fourth: Vec<f32>,
    labels: Vec<u32>,
    len: usize,
    pub segments: Vec<Segment>,
}

/// A target as the tests read it: -2u and |u|^2 - r^2; or, where sources have radii, u and its part of the radius.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Probe {
    values: [f32; 4],
    least_radius: f32,
}

impl Probe {
    #[inline(always)]
    pub fn new<T: Real>(job: &Job<T>, frame: &Frame<T>, target: &Target<T>) -> Self {
        let [x, y, z] = [0, 1, 2].map(|k| frame.local(target.position[k], frame.center[k]));
        let own = frame.scaled(T::from_f64(target.radius));
        match (job.has_source_radii(), job.rule) {
            (false, _) => {
                Self { values: [-2.0 * x, -2.0 * y, -2.0 * z, x * x + y * y + z * z - own * own], least_radius: 0.0 }
            }
            (true, Rule::Max) => Self { values: [x, y, z, 0.0], least_radius: own },
            (true, rule) => Self { values: [x, y, z, rule.combine(own, 0.0)], least_radius: 0.0 },
        }
    }
}

/// One vector of points in the frame, and their tags.
#[inline(always)]
fn load_local<S: Simd, T: Real>(
    simd: S,
    points: &[Point<T>],
    frame: &Frame<T>,
    center: [T; 3],
) -> ([S::f32s; 3], S::u32s) {
    let lanes = S::f32s::LEN;
    if size_of::<T>() == 4 && points.len() >= lanes {
        let words: &[f32] = bytemuck::cast_slice(&points[..lanes]);
        let load = |k: usize| S::f32s::from_slice(simd, &words[k * lanes..][..lanes]);
        let ((xz, yw), (more_xz, more_yw)) = (load(0).deinterleave(load(1)), load(2).deinterleave(load(3)));
        let ((x, z), (y, tags)) = (xz.deinterleave(more_xz), yw.deinterleave(more_yw));
        let local = |axis: S::f32s, k: usize| (axis - center[k].into() as f32) * frame.scale.into() as f32;
        return ([local(x, 0), local(y, 1), local(z, 2)], tags.bitcast());
    }
    let (mut axes, mut tags) = ([[0.0; MAX_LANES]; 3], [0; MAX_LANES]);
    for (lane, point) in points.iter().take(lanes).enumerate() {
        (0..3).for_each(|k| axes[k][lane] = frame.local(point.position[k], center[k]));
        tags[lane] = point.tag();
    }
    let load = |k: usize| S::f32s::from_slice(simd, &axes[k][..lanes]);
    ([load(0), load(1), load(2)], S::u32s::from_slice(simd, &tags[..lanes]))
}

impl Candidates {
    #[inline(always)]
    pub fn clear(&mut self) {
        self.len = 0;
        self.segments.clear();
    }

    /// The candidates in all segments, with their padding.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    /// The particles that `cull` may be given at once.
    #[inline(always)]
    pub fn room(&self) -> usize {
        CAPACITY.saturating_sub(self.len)
    }

    #[inline(always)]
    fn reserve(&mut self, more: usize) {
        let needed = self.len + more + 2 * MAX_LANES;
        if self.labels.len() < needed {
            let len = needed.next_power_of_two();
            self.axes.iter_mut().chain([&mut self.fourth]).for_each(|values| values.resize(len, 0.0));
            self.labels.resize(len, 0);
        }
    }

    /// Adds those of the particles at `places` that are near the group's box.
    #[inline(always)]
    pub fn cull<S: Simd, T: Real>(
        &mut self,
        simd: S,
        job: &Job<T>,
        frame: &Frame<T>,
        image: &mut Image<T>,
        places: Range<usize>,
    ) {
        let lanes = S::f32s::LEN;
        let lane_numbers = S::u32s::from_fn(simd, |lane| lane as u32);
        let mut limit = S::f32s::splat(simd, frame.cull_radius(image.scaled_radius, image.scaled_slack));
        self.reserve(places.len());
        for first in places.clone().step_by(lanes) {
            let (v, tags) = load_local(simd, &job.sources.by_place[first..], frame, image.center);
            let mut fourth = v[0].mul_add(v[0], v[1].mul_add(v[1], v[2] * v[2]));
            if job.has_source_radii() {
                let (mut limits, mut parts) = ([0.0; MAX_LANES], [0.0; MAX_LANES]);
                for (lane, &radius) in job.radii_by_place[first..places.end].iter().take(lanes).enumerate() {
                    let own = frame.scaled(radius);
                    limits[lane] = frame.cull_radius(job.rule.combine(image.scaled_radius, own), image.scaled_slack);
                    parts[lane] = job.rule.combine(0.0, own);
                }
                (limit, fourth) =
                    (S::f32s::from_slice(simd, &limits[..lanes]), S::f32s::from_slice(simd, &parts[..lanes]));
                if limit.simd_ge(HUGE_SCALED).any_true() {
                    image.band = f32::INFINITY;
                }
            }
            let gap = |k: usize| (v[k].abs() - frame.half_extent[k]).max(0.0);
            let is_beyond = gap(0).mul_add(gap(0), gap(1).mul_add(gap(1), gap(2) * gap(2))).simd_gt(limit * limit);
            let own_places = lane_numbers + first as u32;
            let keep = !is_beyond & own_places.simd_lt(places.end as u32);

            let to = self.len..self.len + lanes;
            (0..3).for_each(|k| v[k].compress(keep).store_slice(&mut self.axes[k][to.clone()]));
            fourth.compress(keep).store_slice(&mut self.fourth[to.clone()]);
            if job.form.curve_order { own_places } else { tags }.compress(keep).store_slice(&mut self.labels[to]);
            self.len += keep.to_bitmask().count_ones() as usize;
        }
    }

    /// Makes a segment of the candidates since the last one, and returns their number.
    #[inline(always)]
    pub fn end_segment<S: Simd, T: Real>(&mut self, job: &Job<T>, image: &Image<T>) -> usize {
        let (start, end) = (self.segments.last().map_or(0, |last| last.places.end), self.len);
        if start < end {
            self.len = end.next_multiple_of(S::f32s::LEN);
            let [far_x, far_fourth] = if job.has_source_radii() { [HUGE_SCALED, 0.0] } else { [0.0, HUGE_SCALED] };
            for (values, padding) in self.axes.iter_mut().chain([&mut self.fourth]).zip([far_x, 0.0, 0.0, far_fourth]) {
                values[end..end + MAX_LANES].fill(padding);
            }
            self.segments.push(Segment { places: start..self.len, end, shift: image.shift, band: image.band });
        }
        end - start
    }

    /// Counts a target's neighbors in one segment and, for a `LIST`, writes their labels to `out`, which has room for
    /// the whole segment.
    #[inline(always)]
    pub fn test<S: Simd, T: Real, const SOURCE_RADII: bool, const LIST: bool>(
        &self,
        simd: S,
        job: &Job<T>,
        (target, probe): (&Target<T>, &Probe),
        segment: &Segment,
        out: &mut [u32],
    ) -> usize {
        let lanes = S::f32s::LEN;
        let (excluded_from, excluded) = exclusion(&job.form, target.label, segment.shift);
        let [px, py, pz, pw] = probe.values.map(|value| S::f32s::splat(simd, value));
        let band = S::f32s::splat(simd, segment.band);
        let [xs, ys, zs, ws] =
            [&self.axes[0], &self.axes[1], &self.axes[2], &self.fourth].map(|values| &values[segment.places.clone()]);
        let vectors =
            xs.chunks_exact(lanes).zip(ys.chunks_exact(lanes)).zip(zs.chunks_exact(lanes)).zip(ws.chunks_exact(lanes));
        let mut count = 0;
        for (number, ((((x, y), z), w), labels)) in
            vectors.zip(self.labels[segment.places.clone()].chunks_exact(lanes)).enumerate()
        {
            let load = |values: &[f32]| S::f32s::from_slice(simd, values);
            let (t, doubt) = if SOURCE_RADII {
                let (x, y, z, limit) =
                    (load(x) - px, load(y) - py, load(z) - pz, (load(w) + pw).max(probe.least_radius));
                let t = z.mul_add(z, y.mul_add(y, x.mul_sub(x, limit * limit)));
                (t, limit.mul_add(limit.mul_add(16.0 * ROUNDING, band + band), band * band))
            } else {
                (load(x).mul_add(px, load(y).mul_add(py, load(z).mul_add(pz, load(w) + pw))), band)
            };
            let mut hits = t.simd_lt(0.0);
            if !t.abs().simd_gt(doubt).all_true() {
                let real = (segment.end - segment.places.start - number * lanes).min(lanes);
                hits = S::mask32s::from_bitmask(simd, exact_hits(job, target, &labels[..real], segment.shift));
            }
            let labels = S::u32s::from_slice(simd, labels);
            hits &= (labels - excluded_from).simd_ge(excluded);
            if LIST {
                labels.compress(hits).store_slice(&mut out[count..count + lanes]);
            }
            count += hits.to_bitmask().count_ones() as usize;
        }
        count
    }
}

/// One bit for each label that the pair formula accepts.
#[cold]
#[inline(never)]
fn exact_hits<T: Real>(job: &Job<T>, target: &Target<T>, labels: &[u32], shift: [i32; 3]) -> u64 {
    labels.iter().enumerate().map(|(lane, &label)| u64::from(job.is_pair(target, label, shift)) << lane).sum()
}
