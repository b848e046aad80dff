//! The faults that a call can meet in its arrays and its results, and their messages. The codes mirror `scene.cuh`.

use nearkin_kernels::data::{Fault, describe_non_finite_of};
use nearkin_kernels::{Error, invalid};

pub(crate) const BAD_MASS: u8 = 2;
pub(crate) const BAD_SOFTENING: u8 = 3;
pub(crate) const NO_SUCH_PARTICLE: u8 = 4;
/// A sum was not finite in the frame's units, so some distance was zero or nearly so.
pub(crate) const TOO_CLOSE: u8 = 5;
/// A sum was finite, but not in the caller's units.
pub(crate) const OVERFLOW: u8 = 6;

pub(crate) const AMOUNT_RULE: &str = "it must be finite, and not negative";

/// `what` is "particle" or "target". `value` is the entry at fault, if it is known.
pub(crate) fn describe(what: &str, fault: Fault, value: Option<String>) -> Error {
    let (index, value) = (fault.index, value.unwrap_or_else(|| "out of range".to_owned()));
    invalid(match fault.code {
        BAD_MASS => format!("the mass of particle {index} is {value}; {AMOUNT_RULE}"),
        BAD_SOFTENING => format!("the softening of particle {index} is {value}; {AMOUNT_RULE}"),
        NO_SUCH_PARTICLE => {
            format!("entry {index} of the target indices is {value}; it must be below the number of particles")
        }
        TOO_CLOSE => format!(
            "{what} {index} coincides with another mass, to within the precision in use, and the softening is zero \
             or too small to keep its pull finite; give a larger softening, or move one of them"
        ),
        OVERFLOW => {
            format!("the field at {what} {index} is too large for the precision in use; use float64, or other units")
        }
        _ => return describe_non_finite_of(what, fault),
    })
}
