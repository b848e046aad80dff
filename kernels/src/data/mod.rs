//! Arrays on a device, views of the caller's, and how a kernel reports what it found in them.
//!
//! No call waits for the GPU just to validate. A kernel records a [`Fault`] in a [`FaultSlot`] and stays in bounds.
//! If its call waits anyway, the slot is part of the [`Status`] that the call reads. Otherwise it is the slot of the
//! output, from [`Buffer::arm_fault_slot`], and whoever reads that buffer gets the error.

mod buffer;
mod fault;
mod positions;
mod record;
mod scratch;
mod status;
mod values;

pub use self::buffer::Buffer;
pub use self::fault::{Describe, Fault, FaultSlot};
pub use self::positions::{
    POSITIONS_HEADER, Positions, Resident, StridedPositions, describe_non_finite, describe_non_finite_of,
    non_finite_fault,
};
pub use self::status::{Status, StatusRecord};
pub use self::values::Values;
pub use crate::scratch;
