//! Refuses the distances that a query's arithmetic cannot hold, and only where a query meets one.
//!
//! Where a radius is beyond that range, the float32 tests decide no pair, and the pair formula looks at each one.
//! Pairs that are too near for their distances to be right may also lie well within an ordinary radius. They need a
//! coordinate that is almost zero, so a query that has met one looks for them afterward.

use std::any::type_name;

use nearkin_kernels::{Real, Result, invalid};
use nearkin_sfc::space::{length, longest_length, shortest_length};

use crate::fault::{TOO_LONG, TOO_NEAR};
use crate::query::{Form, Radius};
use crate::{Query, Search, Targets};

/// The range of the pair formula. Mirrors `job.cuh`.
pub(crate) const SHORTEST: f64 = shortest_length::<f64>();
pub(crate) const LONGEST: f64 = longest_length::<f64>();

/// The square of a length under this is all but zero in float32. From here up to the shortest length it has fewer
/// digits, which matters only beside a radius that is as short.
const VANISHING_IN_FLOAT32: f64 = 1e-22;

/// The longest distance that the formula gives and a `T` stores.
pub(crate) const fn longest_stored<T>() -> f64 {
    if size_of::<T>() == 4 { 3.4e38 } else { LONGEST }
}

/// Whether a coordinate is so near zero that its difference from another may be too short to square in `T`.
#[inline(always)]
pub(crate) fn is_tiny<T: Real>(coordinate: T) -> bool {
    (coordinate != T::zero()) & (coordinate.abs() < T::from_f64(2.0 * shortest_length::<T>()) / T::epsilon())
}

/// The fault, if any, of a `vector` whose `distance` is compared with `radius`, where results go up to `longest`.
#[inline(always)]
pub(crate) fn fault_of(vector: [f64; 3], distance: f64, radius: f64, longest: f64) -> Option<u8> {
    const SHRINK: f64 = 1e-180;
    if radius > longest && distance > longest {
        let is_within = if distance.is_finite() {
            distance < radius
        } else {
            length(vector.map(|x| x * SHRINK)) <= radius * SHRINK
        };
        return is_within.then_some(TOO_LONG);
    }
    (radius <= SHORTEST && radius > 0.0 && distance < SHORTEST && vector != [0.0; 3]).then_some(TOO_NEAR)
}

/// What a result is made of, beyond the pairs themselves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Squares {
    Unused,
    /// The formula's distances, as values or by their order.
    InFloat64,
    /// Squared distances in the positions' type.
    InOwnType,
}

impl Squares {
    /// Whether positions of type `T` can make them underflow.
    pub fn may_underflow<T>(self) -> bool {
        self == Self::InOwnType || (self == Self::InFloat64 && size_of::<T>() == 8)
    }
}

impl<T: Real, const D: usize> Search<T, D> {
    /// Fails if a target of `query` is too near a particle at another position for `T` to hold their squared distance.
    pub(crate) fn refuse_underflow(&mut self, query: &Query<T, D>) -> Result<()> {
        let shortest = shortest_length::<T>();
        let probe = Query {
            form: Form { curve_order: query.form.curve_order, ..Form::default() },
            ..Query::within(shortest).targets(Targets { radii: None, ..query.targets.clone() })
        };
        // In float64 the formula itself refuses such a pair.
        let vanishing = VANISHING_IN_FLOAT32.min(shortest / 2.0);
        let counts = self.with_spare_histogram(&[f64::MIN_POSITIVE, vanishing, shortest], |search, histogram| {
            histogram.add(search, probe, 1).map(drop)
        })?;
        let apart = match (counts[0], counts[1]) {
            (1.., _) => vanishing,
            (_, 1..) if largest_radius(query)? < shortest => shortest,
            _ => return Ok(()),
        };
        Err(invalid(format!(
            "a target is under {apart:e} from a particle at another position, and the square of that underflows in \
             {}; use a smaller unit of length, or f64",
            type_name::<T>()
        )))
    }
}

/// On a GPU it waits.
fn largest_radius<T: Real, const D: usize>(query: &Query<T, D>) -> Result<f64> {
    let arrays = match query.radius {
        Radius::ForAll(radius) => return Ok(radius),
        Radius::ForEach(radii, _) => [Some(radii), query.targets.radii],
    };
    arrays.into_iter().flatten().try_fold(0.0, |largest, radii| {
        Ok(radii.read(0..radii.len())?.into_iter().map(Into::into).fold(largest, f64::max))
    })
}
