//! The ways in which a caller's keys can be wrong, in the same words on every device.

use nearkin_kernels::data::{Fault, describe_non_finite};
use nearkin_kernels::source::shared;
use nearkin_kernels::{Cause, Error};

shared! {
    pub(super) header FAULT_CODES = "nearkin-octree/link/faults.rs", [];

    /// Lower codes are those of a position that is not finite.
    pub(super) const DESCENDING: u8 = 2;
    pub(super) const OUT_OF_RANGE: u8 = 3;
}

pub(super) fn describe(fault @ Fault { index, code }: Fault) -> Error {
    let (cause, message) = match code {
        DESCENDING => (
            Cause::Inconsistent,
            format!("the keys are not sorted: key {index} is below the one before it; sort them first"),
        ),
        OUT_OF_RANGE => (
            Cause::OutOfRange,
            format!("key {index} is out of range: it has bits above those of its levels; make keys with nearkin-sfc"),
        ),
        _ => return describe_non_finite(fault),
    };
    cause.error("keys", message).at(index)
}
