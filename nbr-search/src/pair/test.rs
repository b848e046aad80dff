//! Tests one target against the candidates of one image.
//!
//! A quick loop decides every pair in float32, and only records whether any was in doubt. If so, which is rare, a
//! careful loop starts over and gives the doubtful pairs to the pair formula.

use fearless_simd::Simd;
use fearless_simd::prelude::*;
use nearkin_kernels::Real;

use super::local::{HUGE_SCALED, LocalCoords, ROUNDING};
use super::tiles::{COLUMNS, Candidates, FOURTH, IDS, Segment, Tiles};
use crate::particles::points::NO_ID;
use crate::plan::cpu::{HostPlan, Target};
use crate::plan::form::exclusion;
use crate::plan::rule::Rule;

/// A target in its group's local coordinates.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct LocalTarget {
    pub position: [f32; 3],
    /// Where sources have radii, a pair's is the sum of this and the source's part, but at least `least_radius`.
    pub radius: f32,
    pub least_radius: f32,
}

impl LocalTarget {
    #[inline(always)]
    pub fn new<T: Real>(plan: &HostPlan<T>, coords: &LocalCoords<T>, target: &Target<T>) -> Self {
        let local = |k: usize| coords.local(target.position[k], coords.center[k]);
        let own = coords.scaled(T::from_f64(target.radius));
        let (radius, least_radius) = match (plan.has_source_radii(), plan.rule) {
            (false, _) => (own, 0.0),
            (true, Rule::Max) => (0.0, own),
            (true, rule) => (rule.combine(own, 0.0), 0.0),
        };
        Self { position: [local(0), local(1), local(2)], radius, least_radius }
    }

    /// t less `bias`, where the radius is the target's.
    #[inline(always)]
    fn excess<S: Simd>(&self, [x, y, z, square, ..]: [S::f32s; COLUMNS], bias: f32) -> S::f32s {
        let [ux, uy, uz] = self.position;
        let constant = ux * ux + uy * uy + uz * uz - self.radius * self.radius - bias;
        x.mul_add(-2.0 * ux, y.mul_add(-2.0 * uy, z.mul_add(-2.0 * uz, square + constant)))
    }

    /// t, and whether its sign is certain.
    #[inline(always)]
    fn judge<S: Simd>(&self, values: [S::f32s; COLUMNS], band: f32, has_source_radii: bool) -> (S::f32s, S::mask32s) {
        if !has_source_radii {
            let t = self.excess::<S>(values, 0.0);
            return (t, t.abs().simd_gt(band));
        }
        let ([x, y, z, part, ..], [ux, uy, uz]) = (values, self.position);
        let (x, y, z, limit) = (x - ux, y - uy, z - uz, (part + self.radius).max(self.least_radius));
        let t = z.mul_add(z, y.mul_add(y, x.mul_sub(x, limit * limit)));
        (t, t.abs().simd_gt(limit.mul_add(limit.mul_add(16.0 * ROUNDING, band + band), band * band)))
    }
}

/// Subtracting this many bands from t costs one more rounding, which is under an eighth of a band. So a result that is
/// not negative is a certain miss, and one that is below minus twice as many bands is a certain hit.
const BIAS_IN_BANDS: f32 = 1.25;

/// Which lanes are outside an [`exclusion`].
#[inline(always)]
fn is_allowed<S: Simd>(ids: S::f32s, (first, count): (u32, u32)) -> S::mask32s {
    (ids.to_bits() - first).simd_ge(count)
}

/// Counts the hits and, for a `LIST`, writes their entries in `column` to `out`. Gives nothing if a pair was in doubt.
/// Unless there are `SOURCE_RADII`, `band` is finite.
#[inline(always)]
fn test_quickly<S: Simd, const SOURCE_RADII: bool, const LIST: bool>(
    simd: S,
    tiles: Tiles,
    local: LocalTarget,
    band: f32,
    excluded: Option<(u32, u32)>,
    (column, out): (usize, &mut [u32]),
) -> Option<usize> {
    let (lanes, bias, mut count) = (S::f32s::LEN, BIAS_IN_BANDS * band, 0);
    assert!(!LIST || out.len() >= tiles.vectors::<S>() * lanes);
    // As integers, the negative floats are the least, and ascend from the one nearest to zero.
    let (mut nearest_hit, mut is_certain) = (S::i32s::splat(simd, 0), S::mask32s::splat(simd, true));
    for number in 0..tiles.vectors::<S>() {
        let values = tiles.load(simd, number);
        let mut hits = if SOURCE_RADII {
            let (t, is_sign_certain) = local.judge::<S>(values, band, true);
            is_certain &= is_sign_certain;
            t.simd_lt(0.0)
        } else {
            let bits: S::i32s = local.excess::<S>(values, bias).bitcast();
            nearest_hit = nearest_hit.min(bits);
            bits.simd_lt(0)
        };
        if let Some(excluded) = excluded {
            hits &= is_allowed::<S>(values[IDS], excluded);
        }
        if LIST {
            // SAFETY: each vector before this one added at most `lanes` to the count, and `out` has room for them all.
            values[column].to_bits().compress(hits).store_slice(unsafe { out.get_unchecked_mut(count..count + lanes) });
        }
        count += hits.to_bitmask().count_ones() as usize;
    }
    if !SOURCE_RADII {
        is_certain = nearest_hit.simd_gt((-2.0 * bias).to_bits() as i32);
    }
    is_certain.all_true().then_some(count)
}

/// As [`test_quickly`], for any band, and with an answer for every pair. It writes entries unless `out` is empty.
#[cold]
#[inline(never)]
fn test_carefully<S: Simd, T: Real>(
    simd: S,
    plan: &HostPlan<T>,
    (target, local): (&Target<T>, &LocalTarget),
    (candidates, Segment { slots, image }): (&Candidates, &Segment),
    (column, out): (usize, &mut [u32]),
) -> usize {
    simd.vectorize(
        #[inline(always)]
        || {
            let (tiles, lanes, mut count) = (candidates.tiles::<S>(slots), S::f32s::LEN, 0);
            let excluded = exclusion(&plan.form, target.id, image.shift);
            for number in 0..tiles.vectors::<S>() {
                let values = tiles.load(simd, number);
                let (t, is_certain) = local.judge::<S>(values, image.band, plan.has_source_radii());
                let real = (1 << (slots.len() - number * lanes).min(lanes)) - 1;
                let allowed = is_allowed::<S>(values[IDS], excluded).to_bitmask() & real;
                let mut hits = (t.simd_lt(0.0) & is_certain).to_bitmask() & allowed;
                let mut doubts = !is_certain.to_bitmask() & allowed;
                while doubts != 0 {
                    let lane = doubts.trailing_zeros() as usize;
                    let id = candidates.column(IDS)[slots.start + number * lanes + lane].to_bits();
                    hits |= u64::from(plan.is_pair(target, id, image.shift)) << lane;
                    doubts &= doubts - 1;
                }
                if !out.is_empty() {
                    let entries = values[column].to_bits().compress(S::mask32s::from_bitmask(simd, hits));
                    entries.store_slice(&mut out[count..count + lanes]);
                }
                count += hits.count_ones() as usize;
            }
            count
        },
    )
}

/// The slot of an id in a segment. It tries `guess` first.
#[inline(always)]
fn find_id<S: Simd>(simd: S, candidates: &Candidates, segment: &Segment, id: u32, guess: usize) -> Option<usize> {
    if segment.slots.contains(&guess) && candidates.column(IDS)[guess].to_bits() == id {
        return Some(guess);
    }
    let tiles = candidates.tiles::<S>(&segment.slots);
    for number in 0..tiles.vectors::<S>() {
        let matches = tiles.load(simd, number)[IDS].to_bits().simd_eq(id).to_bitmask();
        if matches != 0 {
            let slot = segment.slots.start + number * S::f32s::LEN + matches.trailing_zeros() as usize;
            return (slot < segment.slots.end).then_some(slot);
        }
    }
    None
}

/// The candidates of a subgroup.
#[derive(Debug, Default)]
pub(crate) struct SubgroupTest {
    pub candidates: Candidates,
    /// The slot after the last target's own. Targets tend to follow each other among the candidates.
    next_own: usize,
}

impl SubgroupTest {
    /// Counts a target's neighbors in one segment. For a `LIST` it writes their entries in `column` to `out`, which
    /// has room for the segment's whole vectors; otherwise `out` is empty.
    #[inline(always)]
    pub fn test<S: Simd, T: Real, const SOURCE_RADII: bool, const LIST: bool>(
        &mut self,
        simd: S,
        plan: &HostPlan<T>,
        (target, local): (&Target<T>, &LocalTarget),
        segment: usize,
        (column, out): (usize, &mut [u32]),
    ) -> usize {
        let segment @ Segment { slots, image } = &self.candidates.segments[segment].clone();
        let (candidates, excluded) = (&mut self.candidates, exclusion(&plan.form, target.id, image.shift));
        let count = if image.band >= HUGE_SCALED || image.band.is_nan() {
            None
        } else if SOURCE_RADII || excluded.1 > 1 {
            let tiles = candidates.tiles::<S>(slots);
            test_quickly::<S, SOURCE_RADII, LIST>(simd, tiles, *local, image.band, Some(excluded), (column, out))
        } else {
            // Moving one candidate out of reach for a while is cheaper than comparing every id.
            let mut hidden = None;
            if excluded.1 == 1
                && excluded.0 != NO_ID
                && let Some(own) = find_id(simd, candidates, segment, excluded.0, self.next_own)
            {
                hidden = Some((own, std::mem::replace(&mut candidates.column_mut(FOURTH)[own], HUGE_SCALED)));
            }
            let count = test_quickly::<S, false, LIST>(
                simd,
                candidates.tiles::<S>(slots),
                *local,
                image.band,
                None,
                (column, out),
            );
            if let Some((own, square)) = hidden {
                (candidates.column_mut(FOURTH)[own], self.next_own) = (square, own + 1);
            }
            count
        };
        match count {
            Some(count) => count,
            None => test_carefully(simd, plan, (target, local), (candidates, segment), (column, out)),
        }
    }
}
