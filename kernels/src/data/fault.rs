//! Faults that a kernel records for a later call to report.

use bytemuck::{Pod, Zeroable};

use crate::error::{Error, Result};

/// An element that broke a rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fault {
    /// The element, below 2^56.
    pub index: u64,
    /// The rule, numbered by the kernel's owner. 0 and 1 are those of [`non_finite_fault`](super::non_finite_fault).
    pub code: u8,
}

/// Puts a recorded fault into words.
pub type Describe = fn(Fault) -> Error;

/// Holds the fault with the lowest index that any thread has met. Kernels know it from the prelude, with
/// `record_fault` and `record_stop`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(transparent)]
pub struct FaultSlot(u64);

impl FaultSlot {
    /// No fault. All of its bits are set.
    pub const EMPTY: Self = Self(u64::MAX);
    /// A kernel was stopped, and met no fault before that.
    const STOPPED: Self = Self(u64::MAX - 1);

    /// Keeps the fault if it is the lowest so far, as a kernel does.
    pub fn record(&mut self, fault: Fault) {
        *self = (*self).min(Self(fault.index << 8 | u64::from(fault.code)));
    }

    /// This slot, or `other` if this one is empty.
    pub fn or(self, other: Self) -> Self {
        if self == Self::EMPTY { other } else { self }
    }

    /// Its fault.
    pub fn fault(self) -> Option<Fault> {
        (self != Self::EMPTY).then_some(Fault { index: self.0 >> 8, code: self.0 as u8 })
    }

    /// Fails if it has a fault, which `describe` puts into words, or a stop.
    pub fn check(self, describe: impl FnOnce(Fault) -> Error) -> Result<()> {
        self.fault().map_or(Ok(()), |fault| Err(if self == Self::STOPPED { Error::stopped() } else { describe(fault) }))
    }
}
