//! The ways in which an array of indices can be wrong, in the same words on every device.

use nearkin_kernels::data::Fault;
use nearkin_kernels::source::shared;
use nearkin_kernels::{Cause, Error};

shared! {
    pub(super) header FAULT_CODES = "nearkin-warp-prims/permute/indices.rs", [];

    /// The fault's index is the position of the entry.
    pub(super) const OUT_OF_RANGE: u8 = 0;
    /// The fault's index is the entry itself, which does not depend on the thread that met it first.
    pub(super) const REPEATED: u8 = 1;
}

/// Where the bits that tell a repeated index lie in the output's memory, behind its values. Borrowing that room is
/// what lets a free function check a permutation without allocating each time.
#[derive(Clone, Copy)]
pub(super) struct Marks {
    /// In bytes, a multiple of four.
    pub offset: usize,
    /// In 32-bit words.
    pub words: usize,
}

pub(super) fn describe_gather(Fault { index, .. }: Fault) -> Error {
    let rule = "every index must be below the length of the source";
    Cause::OutOfRange.error("indices", format!("the index at position {index} is out of range; {rule}")).at(index)
}

pub(super) fn describe_permutation(Fault { index, code }: Fault) -> Error {
    let rule = "a permutation of n values must hold each of 0..n exactly once";
    if code == REPEATED {
        return Cause::Inconsistent.error("indices", format!("the index {index} appears more than once; {rule}"));
    }
    Cause::OutOfRange.error("indices", format!("the index at position {index} is out of range; {rule}")).at(index)
}
