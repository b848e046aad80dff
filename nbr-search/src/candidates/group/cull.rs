//! The two culls: from particles to the candidates of a group, and from those to the candidates of one of its
//! subgroups.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Simd, f32x4};
use nearkin_kernels::Real;
use nearkin_octree::layout::Point;
use nearkin_sfc::space::{Corners, larger};

use crate::pair::local::{HUGE_SCALED, LocalCoords};
use crate::pair::test::LocalTarget;
use crate::pair::tiles::{Candidates, Image, MAX_LANES};
use crate::plan::cpu::HostPlan;
use crate::plan::rule::Rule;
use crate::support::transpose;

/// The vectors that a subgroup judges before it keeps any: one for each bit of a word.
const BATCH: usize = u64::BITS as usize;

/// A group in one image.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct GroupImage<T> {
    pub coords: LocalCoords<T>,
    /// The group's center, less the image's offset.
    pub center: [T; 3],
    pub scaled_radius: f32,
    pub image: Image,
    /// Whether candidates keep their sorted indices.
    pub with_sorted: bool,
}

/// One vector of points as [`LocalCoords::local`] gives them, and the bits of their tags.
#[inline(always)]
fn load_local<S: Simd, T: Real>(simd: S, points: &[Point<T>], in_image: &GroupImage<T>) -> [S::f32s; 4] {
    let scale: f64 = in_image.coords.scale.into();
    if size_of::<T>() == 4 {
        let mut fields = transpose::<S, S::f32s>(simd, bytemuck::cast_slice(points));
        for (axis, center) in fields.iter_mut().zip(in_image.center) {
            *axis = (*axis - center.into() as f32) * scale as f32;
        }
        return fields;
    }
    let (low, high) = bytemuck::cast_slice(points).split_at(4 * S::f64s::LEN);
    let (low, high) = (transpose::<S, S::f64s>(simd, low), transpose::<S, S::f64s>(simd, high));
    let mut fields = [low[3].bitcast::<S::f32s>().unzip_low(high[3].bitcast::<S::f32s>()); 4];
    for k in 0..3 {
        let center: f64 = in_image.center[k].into();
        fields[k] = ((low[k] - center) * scale).narrow((high[k] - center) * scale);
    }
    fields
}

/// One vector of radii as [`LocalCoords::scaled`] gives them.
#[inline(always)]
fn load_radii<S: Simd, T: Real>(simd: S, radii: &[T], coords: &LocalCoords<T>) -> S::f32s {
    let mut scaled = [0.0; MAX_LANES];
    for (scaled, &radius) in scaled.iter_mut().zip(radii) {
        *scaled = coords.scaled(radius);
    }
    S::f32s::from_slice(simd, &scaled[..S::f32s::LEN])
}

/// The first `lanes` values, or all of them and then whatever `spare` holds.
#[inline(always)]
fn whole_vector<'a, V: Copy>(values: &'a [V], lanes: usize, spare: &'a mut [V; MAX_LANES]) -> &'a [V] {
    if values.len() >= lanes {
        return &values[..lanes];
    }
    spare[..values.len()].copy_from_slice(values);
    &spare[..lanes]
}

#[inline(always)]
fn squared_length<S: Simd>(x: S::f32s, y: S::f32s, z: S::f32s) -> S::f32s {
    x.mul_add(x, y.mul_add(y, z * z))
}

/// Adds those of the particles in `runs` of sorted indices that are near the group's box.
#[inline(always)]
pub(crate) fn cull_particles<S: Simd, T: Real, const SOURCE_RADII: bool>(
    simd: S,
    plan: &HostPlan<T>,
    runs: &[Range<usize>],
    group: &mut GroupImage<T>,
    out: &mut Candidates,
) {
    let (in_image, lanes, lane_numbers) = (*group, S::f32s::LEN, S::u32s::from_fn(simd, |lane| lane as u32));
    let (coords, slack) = (&in_image.coords, in_image.image.scaled_slack);
    let (points, radii, rule, curve_order) = (plan.sources.sorted, plan.sorted_radii, plan.rule, plan.form.curve_order);
    let (mut spare_points, mut spare_radii) = ([Point::default(); MAX_LANES], [T::zero(); MAX_LANES]);
    let mut limit = S::f32s::splat(simd, coords.cull_radius(in_image.scaled_radius, slack));
    let mut kept = out.appender(runs.iter().map(Range::len).sum());
    for run in runs {
        let (mut first, end) = (run.start, run.end);
        while first < end {
            let [x, y, z, tags] = load_local(simd, whole_vector(&points[first..], lanes, &mut spare_points), &in_image);
            let sorted_indices = lane_numbers + first as u32;
            let is_in_run = sorted_indices.simd_lt(end as u32);
            let mut fourth = S::f32s::splat(simd, 0.0);
            if SOURCE_RADII {
                let own = load_radii(simd, whole_vector(&radii[first..], lanes, &mut spare_radii), coords);
                fourth = if rule == Rule::Mean { own * 0.5 } else { own };
                let radius = match rule {
                    Rule::Max => own.max(in_image.scaled_radius),
                    _ => fourth + rule.combine(in_image.scaled_radius, 0.0),
                };
                limit = coords.cull_radius(radius, slack);
                if (limit.simd_ge(HUGE_SCALED) & is_in_run).any_true() {
                    group.image.band = f32::INFINITY;
                }
            }
            let [half_x, half_y, half_z] = coords.half_extent;
            let gap = squared_length::<S>(
                (x.abs() - half_x).max(0.0),
                (y.abs() - half_y).max(0.0),
                (z.abs() - half_z).max(0.0),
            );
            let ids = if curve_order { sorted_indices.bitcast() } else { tags };
            let is_near = !gap.simd_gt(limit * limit) & is_in_run;
            kept.push::<S, SOURCE_RADII>(
                [x, y, z, fourth, ids, sorted_indices.bitcast()],
                is_near,
                in_image.with_sorted,
            );
            first += lanes;
        }
    }
    out.len += kept.len;
}

/// The box of some targets, and a target with the largest of their radii.
#[inline(always)]
fn enclose_local<S: Simd>(simd: S, locals: &[LocalTarget]) -> (Corners<f32>, LocalTarget) {
    let (mut lo, mut hi) = (f32x4::splat(simd, f32::INFINITY), f32x4::splat(simd, f32::NEG_INFINITY));
    let mut least_radius = 0.0;
    for &LocalTarget { position: [x, y, z], radius, least_radius: own } in locals {
        let lanes = f32x4::from_slice(simd, &[x, y, z, radius]);
        (lo, hi, least_radius) = (lo.min(lanes), hi.max(lanes), larger(own, least_radius));
    }
    let corners = [[lo[0], lo[1], lo[2]], [hi[0], hi[1], hi[2]]];
    (corners, LocalTarget { position: corners[1], radius: hi[3], least_radius })
}

/// Gives the candidates that were just pushed to `slots` their squared lengths, and pads them with some out of reach.
#[inline(always)]
fn complete<S: Simd, const SOURCE_RADII: bool>(simd: S, slots: Range<usize>, out: &mut Candidates) {
    let lanes = S::f32s::LEN;
    let [xs, ys, zs, fourths] = out.values_mut(slots.start..slots.end + lanes);
    if !SOURCE_RADII {
        let axes = xs.chunks_exact(lanes).zip(ys.chunks_exact(lanes)).zip(zs.chunks_exact(lanes));
        for (((x, y), z), squares) in axes.zip(fourths.chunks_exact_mut(lanes)) {
            let (x, y, z) = (S::f32s::from_slice(simd, x), S::f32s::from_slice(simd, y), S::f32s::from_slice(simd, z));
            squared_length::<S>(x, y, z).store_slice(squares);
        }
    }
    let padding = if SOURCE_RADII { [HUGE_SCALED, 0.0, 0.0, 0.0] } else { [0.0, 0.0, 0.0, HUGE_SCALED] };
    for (column, value) in [xs, ys, zs, fourths].into_iter().zip(padding) {
        S::f32s::splat(simd, value).store_slice(&mut column[slots.len()..][..lanes]);
    }
    out.len = slots.end;
}

/// Fills `out` with those of a group's candidates that are near the box of a `subgroup`, and returns their number.
///
/// The box is that of the rounded positions, so a candidate's gap is at most its rounded distance from any member.
/// That is within p of the true distance, and the cull radius allows for more than p.
#[inline(always)]
pub(crate) fn cull_candidates<S: Simd, T: Real, const SOURCE_RADII: bool, const WITH_SORTED: bool>(
    simd: S,
    coords: &LocalCoords<T>,
    subgroup: &[LocalTarget],
    of_group: &Candidates,
    out: &mut Candidates,
) -> usize {
    let (([lo, hi], widest), mut count) = (enclose_local(simd, subgroup), 0);
    let mut masks = [S::mask32s::splat(simd, false); BATCH];
    out.clear();
    for segment in &of_group.segments {
        let (tiles, slack) = (of_group.tiles::<S>(&segment.slots), segment.image.scaled_slack);
        let mut kept = out.appender(segment.slots.len());
        let mut limit = S::f32s::splat(simd, coords.cull_radius(widest.radius, slack));
        for first in (0..tiles.vectors::<S>()).step_by(BATCH) {
            // Many vectors keep nothing. Recording which do, rather than branching on each, skips them cheaply.
            let mut keeping = 0_u64;
            for number in (first..tiles.vectors::<S>().min(first + BATCH)).rev() {
                let [x, y, z, fourth, ..] = tiles.load(simd, number);
                if SOURCE_RADII {
                    limit = coords.cull_radius((fourth + widest.radius).max(widest.least_radius), slack);
                }
                let gap = squared_length::<S>(
                    x - x.max(lo[0]).min(hi[0]),
                    y - y.max(lo[1]).min(hi[1]),
                    z - z.max(lo[2]).min(hi[2]),
                );
                let is_beyond = gap.simd_gt(limit * limit);
                masks[number % BATCH] = is_beyond;
                keeping = 2 * keeping + u64::from(is_beyond.any_false());
            }
            while keeping != 0 {
                let bit = keeping.trailing_zeros() as usize;
                kept.push::<S, SOURCE_RADII>(tiles.load(simd, first + bit), !masks[bit], WITH_SORTED);
                keeping &= keeping - 1;
            }
        }
        let last = segment.slots.len() - 1;
        let past_the_end = (!masks[last / S::f32s::LEN % BATCH]).to_bitmask() >> (last % S::f32s::LEN + 1);
        let added = kept.len - past_the_end.count_ones() as usize;
        if added > 0 {
            complete::<S, SOURCE_RADII>(simd, out.len..out.len + added, out);
        }
        count += out.end_segment(segment.image);
    }
    count
}
