//! Faults that a kernel records for a later call to report.

use crate::Error;

/// The value of a fault slot in which nothing is recorded. Mirrors the prelude.
pub const NO_FAULT: u64 = u64::MAX;

/// The value of a fault slot whose kernel was stopped. Mirrors the prelude.
pub(crate) const STOPPED: u64 = u64::MAX - 1;

/// An element that broke a rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fault {
    /// The element.
    pub index: u64,
    /// The rule, numbered by the kernel's owner.
    pub code: u8,
}

impl Fault {
    /// What `record_fault` of the prelude left in a slot.
    pub fn from_slot(slot: u64) -> Option<Self> {
        (slot != NO_FAULT).then_some(Self { index: slot >> 8, code: slot as u8 })
    }
}

/// Puts a recorded fault into words.
pub type Describe = fn(Fault) -> Error;
