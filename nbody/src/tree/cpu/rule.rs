//! When a source may act through its series.
//!
//! At a distance `R` from targets within a radius `a`, a source of radius `b` and spread `s` is accepted when
//! `a + b < angle R`, and its estimated error `mass / R^2 * ((a + s) / R)^order` is at most what the targets allow
//! (compare Dehnen 2014). `R` is softened in the error only, so nothing meets itself through a series. Only parts
//! of a pile, which have no size, are accepted at any distance, if they share no particle.
//!
//! A series stands for the source's mean softening. It errs by the range of the targets' softenings, unless it is taken
//! for each by itself. The source's own range matters only in second order, where the pair's length is smooth in it.
//!
//! Within a spline's support the series is that of the spline, whose potential has a jump in its fifth derivative.

use super::geometry::{Extent, Point, larger};
use super::terms::{HIGHEST_ORDER, up_to};
use super::tuning::*;
use super::upward::{SourceNode, power};
use crate::law::{CORE_WEIGHT, KNOT_WEIGHT, Law, PLUMMER_PER_SPLINE2};
use crate::settings::Accuracy;
use crate::tree::pass::TreePass;

/// Rounding cannot carry a node that holds its target inside this angle.
const SAFE_ANGLE: f64 = 1.0 - 1e-9;

#[derive(Clone, Copy)]
pub(super) struct OpeningRule {
    pub order: usize,
    law: Law,
    target_weight: f64,
    angle2: f64,
    /// The error that each source may add, relative to the acceleration. `None` under an opening angle.
    share: Option<f64>,
    /// The relative error that is expected of a pass.
    pub tolerance: f64,
    /// The most that a range of softenings may change the force of one source by.
    most_range_error: f64,
    /// Up to this many pairs are cheaper than a source's entering a series.
    pub series_cost: usize,
    /// Up to this many pairs are cheaper than a source's series at one target.
    pub point_cost: usize,
    /// Whether some pairs are summed in float32 though the particles are float64.
    pub narrows: bool,
}

impl OpeningRule {
    pub fn new<T>(pass: &TreePass<T>) -> Self {
        let (law, target_weight) = (pass.problem.law, pass.problem.classes.target_weight);
        let (order, angle, share, tolerance) = match pass.accuracy {
            Accuracy::Tolerance(tolerance) => {
                let order = ORDERS.iter().find(|(least, _)| tolerance >= *least).map_or(HIGHEST_ORDER, |row| row.1);
                (order, WIDEST_ANGLE, Some(SHARE * tolerance * pass.strictness), tolerance)
            }
            Accuracy::Angle(angle) => {
                (ANGLE_ORDER, angle.min(SAFE_ANGLE), None, ANGLE_ERROR * power(angle, ANGLE_ORDER))
            }
        };
        let [series_cost, point_cost] = [SERIES_COST, POINT_COST].map(|cost| (cost * up_to(order) as f64) as usize);
        // Where pulls cancel, that rounding fails the audit, and the next pass does without it.
        let narrows = size_of::<T>() == 8 && pass.is_first && share.is_some() && tolerance >= NARROW_TOLERANCE;
        let most_range_error = if share.is_some() { MOST_RANGE_ERROR * tolerance * pass.strictness } else { tolerance };
        Self {
            order,
            law,
            target_weight,
            angle2: angle * angle,
            share,
            tolerance,
            most_range_error,
            series_cost,
            point_cost,
            narrows,
        }
    }

    /// The far stricter rule that checks this one.
    pub fn for_audit(&self) -> Self {
        let angle2 = self.angle2.min(AUDIT_ANGLE * AUDIT_ANGLE);
        Self {
            angle2,
            share: Some(AUDIT_SHARE * self.tolerance),
            most_range_error: AUDIT_RANGE_ERROR * self.tolerance,
            ..*self
        }
    }

    /// Whether it goes by estimated errors, and not just by an angle.
    pub fn bounds_errors(&self) -> bool {
        self.share.is_some()
    }

    /// The error that `count` targets may take from each source, if the weakest of them has this acceleration.
    pub fn allowed(&self, weakest: f64, count: usize) -> f64 {
        self.share.unwrap_or(0.0) * weakest * (USUAL_COUNT / count.max(LEAST_COUNT) as f64).sqrt().sqrt()
    }

    /// Whether `source` may act on `targets` through a series: one about their middle, or with `AT_EACH` one at each of
    /// them. `distance2` is from the source's center to the nearest point that it is expanded at.
    #[inline(always)]
    pub fn accepts<const AT_EACH: bool>(
        &self,
        (targets, allowed): (&Extent, f64),
        source: &SourceNode,
        distance2: f64,
    ) -> bool {
        let radius = if AT_EACH { 0.0 } else { targets.radius };
        let (both, size) = (radius + source.radius, radius + source.spread);
        // The radii mean nothing where their squares underflow.
        let is_separate = both * both + f64::MIN_POSITIVE < self.angle2 * distance2;
        if !(is_separate || (both == 0.0 && share_no_particle(targets, source))) {
            return false;
        }
        let at = |end: usize| self.law.pair2(targets.softenings[end], source.softenings[end]);
        let (least2, largest2) = if self.law.is_spline() { (0.0, 0.0) } else { (at(0), at(1)) };
        if self.law.is_spline() && power(both + at(1).sqrt(), 2) > distance2 {
            return self.accepts_in_support::<AT_EACH>((targets, allowed), source, distance2, [both, size]);
        }
        if both == 0.0 && least2 == largest2 {
            return true;
        }
        let per_distance2 = 1.0 / (distance2 + least2);
        let (force, truncation) = (source.mass * per_distance2, power(size * per_distance2.sqrt(), self.order));
        let is_within = |error: f64| !self.bounds_errors() || force * error <= allowed;
        if least2 == largest2 || !is_within(truncation) {
            return is_within(truncation);
        }
        // Most sources are so far that even the whole range of both would not matter.
        let most = (1.0 + self.target_weight) * 0.75 * (largest2 - least2) * per_distance2;
        if most * (1.0 + CORE_WEIGHT) <= self.most_range_error && is_within(truncation + RANGE_ERROR_WEIGHT * most) {
            return true;
        }
        let range_error = self.error_of_ranges::<AT_EACH>(targets, source, distance2, [least2, per_distance2]);
        range_error.is_some_and(|range_error| is_within(truncation + range_error))
    }

    /// The rest of `accepts`, for offsets of at most `both` and typically `size` that reach into a spline.
    #[inline(never)]
    fn accepts_in_support<const AT_EACH: bool>(
        &self,
        (targets, allowed): (&Extent, f64),
        source: &SourceNode,
        distance2: f64,
        [both, size]: [f64; 2],
    ) -> bool {
        let [least2, largest2] = [0, 1].map(|end| self.law.pair2(targets.softenings[end], source.softenings[end]));
        if both == 0.0 && least2 == largest2 {
            return true;
        }
        let (softened2, per_length2) = (larger(distance2, PLUMMER_PER_SPLINE2 * least2), 1.0 / least2);
        let knots = KNOT_WEIGHT * power(size * size * per_length2, 2) * softened2 * per_length2;
        let is_within = |error: f64| match self.bounds_errors() {
            true => source.mass * error <= allowed * softened2,
            false => knots <= self.tolerance,
        };
        is_within(knots)
            && self
                .error_of_ranges::<AT_EACH>(targets, source, distance2, [least2, per_length2])
                .is_some_and(|range_error| is_within(knots + range_error + power(size / softened2.sqrt(), self.order)))
    }

    /// What the ranges of softening add to the estimated error, unless they change the force too much.
    #[inline(always)]
    fn error_of_ranges<const AT_EACH: bool>(
        &self,
        targets: &Extent,
        source: &SourceNode,
        distance2: f64,
        [least2, per_length2]: [f64; 2],
    ) -> Option<f64> {
        let range_error = self.range_error::<AT_EACH>(targets, source, per_length2);
        // Particles at one point have no force to err in.
        let has_force = distance2 > 0.0 || targets.radius > 0.0;
        let is_sharp = range_error * (1.0 + CORE_WEIGHT * least2 * per_length2) <= self.most_range_error;
        is_sharp.then_some(if has_force { RANGE_ERROR_WEIGHT * range_error } else { 0.0 })
    }

    /// The relative error in a force from the ranges of softening. A force changes by `1.5 * per_length2` for each unit
    /// of squared length.
    #[inline(always)]
    fn range_error<const AT_EACH: bool>(&self, targets: &Extent, source: &SourceNode, per_length2: f64) -> f64 {
        let ([own_least, own_largest], [least, largest]) = (targets.softenings, source.softenings);
        let change = |from: f64, to: f64| 0.75 * (to - from) * per_length2;
        let at = |own: f64, other: f64| self.law.pair2(own, other);
        let of_targets = change(at(own_least, source.mean_softening), at(own_largest, source.mean_softening));
        let own = if self.law.is_mean() { own_largest } else { own_least };
        let mut of_source = change(at(own, least), at(own, largest));
        if self.law.is_mean() || own_largest <= least {
            of_source *= (2.0 * (of_source + source.spread * per_length2.sqrt())).min(1.0);
        }
        if AT_EACH { of_source } else { of_source + self.target_weight * of_targets }
    }

    /// Whether the pairs with a leaf at this offset may be summed in float32, from the middle of `targets`.
    #[inline(always)]
    pub fn is_narrow(&self, targets: &Extent, leaf: &SourceNode, offset: Point) -> bool {
        let least = leaf.radius + larger(NARROW_GAP * targets.radius, NARROW_LEAST_GAP);
        self.narrows && leaf.mass >= NARROW_LEAST_MASS && targets.gap2(offset) > least * least
    }
}

fn share_no_particle(targets: &Extent, source: &SourceNode) -> bool {
    let by_id = targets.ids[1] < source.ids[0] || source.ids[1] < targets.ids[0];
    by_id || targets.softenings[1] < source.softenings[0] || source.softenings[1] < targets.softenings[0]
}
