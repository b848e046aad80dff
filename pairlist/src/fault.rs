//! The faults that the steps can meet, and their messages. The codes mirror `scene.cuh`.

use nearkin_kernels::Error;
use nearkin_kernels::internal::{Fault, describe_non_finite_of, invalid};

/// Codes 0 and 1 are those of `non_finite_fault`.
pub(crate) const TOO_FAR: u8 = 2;
pub(crate) const FORCE_NOT_FINITE: u8 = 3;

pub(crate) fn describe(fault: Fault) -> Error {
    let atom = fault.index;
    match fault.code {
        TOO_FAR => invalid(format!(
            "atom {atom} is more than 2^29 cell lengths from the origin, so its shifts would overflow; wrap it, or \
             mark that axis as open"
        )),
        FORCE_NOT_FINITE => invalid(format!(
            "the force on atom {atom} is not finite: it lies on or too near another atom; move them apart, exclude the \
             pair, or take shorter steps"
        )),
        _ => describe_non_finite_of("atom", fault),
    }
}
