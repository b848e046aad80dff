//! When a source may act through its series.
//!
//! At a distance `R` from targets within a radius `a`, a source of radius `b` and spread `s` is accepted when
//! `a + b < angle R`, and its estimated error `mass / R^2 * ((a + s) / R)^order` is at most what the targets allow
//! (compare Dehnen 2014). `R` is softened in the error only, so nothing meets itself through a series.

use super::geometry::{Extent, Point, larger};
use super::terms::{HIGHEST_ORDER, up_to};
use super::upward::{Source, power};
use crate::accuracy::{Accuracy, Aim};
use crate::cpu::tuning::*;
use crate::law::Law;

/// Rounding cannot carry a node that holds its target inside this angle.
const SAFE_ANGLE: f64 = 1.0 - 1e-9;

#[derive(Clone, Copy)]
pub(super) struct Rule {
    pub order: usize,
    law: Law,
    angle2: f64,
    /// The error that each source may add, relative to the acceleration. `None` under an opening angle.
    share: Option<f64>,
    /// The relative error that is expected of a pass.
    pub tolerance: f64,
    /// Up to this many pairs are cheaper than a source's entering a series.
    pub series_cost: usize,
    /// Up to this many pairs are cheaper than a source's series at one target.
    pub point_cost: usize,
    /// Whether some pairs are summed in float32 though the particles are float64.
    pub narrows: bool,
}

impl Rule {
    pub fn new<T>(aim: &Aim, law: Law) -> Self {
        let (order, angle, share, tolerance) = match aim.accuracy {
            Accuracy::Tolerance(tolerance) => {
                let order = ORDERS.iter().find(|(least, _)| tolerance >= *least).map_or(HIGHEST_ORDER, |row| row.1);
                (order, WIDEST_ANGLE, Some(SHARE * tolerance * aim.strictness), tolerance)
            }
            Accuracy::Angle(angle) => {
                (ANGLE_ORDER, angle.min(SAFE_ANGLE), None, ANGLE_ERROR * power(angle, ANGLE_ORDER))
            }
        };
        let [series_cost, point_cost] = [SERIES_COST, POINT_COST].map(|cost| (cost * up_to(order) as f64) as usize);
        // Where pulls cancel, that rounding fails the audit, and the next pass does without it.
        let narrows = size_of::<T>() == 8 && aim.is_first && share.is_some() && tolerance >= NARROW_TOLERANCE;
        Self { order, law, angle2: angle * angle, share, tolerance, series_cost, point_cost, narrows }
    }

    /// The far stricter rule that checks this one.
    pub fn for_audit(&self) -> Self {
        let angle2 = self.angle2.min(AUDIT_ANGLE * AUDIT_ANGLE);
        Self { angle2, share: Some(AUDIT_SHARE * self.tolerance), ..*self }
    }

    /// Whether it goes by estimated errors, and not just by an angle.
    pub fn bounds_errors(&self) -> bool {
        self.share.is_some()
    }

    /// The error that `count` targets may take from each source, if the weakest of them has this acceleration.
    pub fn allowed(&self, weakest: f64, count: usize) -> f64 {
        self.share.unwrap_or(0.0) * weakest * (USUAL_COUNT / count.max(LEAST_COUNT) as f64).sqrt().sqrt()
    }

    /// Whether `source` may act through a series on those of `targets` within `radius` of a point.
    #[inline(always)]
    pub fn accepts(&self, (targets, allowed): (&Extent, f64), source: &Source, radius: f64, distance2: f64) -> bool {
        let both = radius + source.radius;
        // The radii mean nothing where their squares underflow.
        if both * both + f64::MIN_POSITIVE >= self.angle2 * distance2 {
            return false;
        }
        let [mut least2, mut largest2] = self.pair_softenings2(targets, source);
        if self.law.is_spline() {
            if power(both + largest2.sqrt(), 2) > distance2 {
                return false;
            }
            (least2, largest2) = (0.0, 0.0);
        }
        let per_distance2 = 1.0 / (distance2 + least2);
        // The relative change in a pull from the middle of the softenings to either end.
        let blur = 0.75 * (largest2 - least2) * per_distance2;
        if !self.bounds_errors() {
            return blur <= self.tolerance;
        }
        let truncation = power((radius + source.spread) * per_distance2.sqrt(), self.order);
        source.mass * per_distance2 * (truncation + BLUR_WEIGHT * blur) <= allowed
    }

    /// Whether the pairs with a leaf at this offset may be summed in float32, from the middle of `targets`.
    #[inline(always)]
    pub fn is_narrow(&self, targets: &Extent, leaf: &Source, offset: Point) -> bool {
        let least = leaf.radius + larger(NARROW_GAP * targets.radius, NARROW_LEAST_GAP);
        self.narrows && leaf.mass >= NARROW_LEAST_MASS && targets.gap2(offset) > least * least
    }

    /// The squared softening of the kernel that is expanded between them.
    #[inline(always)]
    pub fn softening2(&self, targets: &Extent, source: &Source) -> f64 {
        let [least2, largest2] = self.pair_softenings2(targets, source);
        if self.law.is_spline() { 0.0 } else { 0.5 * (least2 + largest2) }
    }

    /// The least and the largest squared softening that a pair between them can have.
    #[inline(always)]
    fn pair_softenings2(&self, targets: &Extent, source: &Source) -> [f64; 2] {
        let at = |end: usize| self.law.pair2(targets.softenings[end], source.softenings[end]);
        [at(0), at(1)]
    }
}
