//! The ways in which an array of indices can be wrong, in the same words on every device.

use nearkin_kernels::data::Fault;
use nearkin_kernels::{Error, invalid};

/// The fault's index is the position of the entry. Mirrored in `cuda/permute.cu`.
pub(crate) const OUT_OF_RANGE: u8 = 0;
/// The fault's index is the entry itself, which does not depend on the thread that met it first.
pub(crate) const REPEATED: u8 = 1;

pub(crate) fn describe_gather(fault: Fault) -> Error {
    invalid(format!(
        "the index at position {} is out of range; every index must be below the length of the source",
        fault.index
    ))
}

pub(crate) fn describe_permutation(fault: Fault) -> Error {
    let problem = match fault.code {
        REPEATED => format!("the index {} appears more than once", fault.index),
        _ => format!("the index at position {} is out of range", fault.index),
    };
    invalid(format!("{problem}; a permutation of n values must hold each of 0..n exactly once"))
}
