//! From sums in scaled units to the rows of the caller's field. Each method ends with this, on its own device.
//!
//! The field is already sized: each of its buffers has a row for each target, or is empty and not wanted. A row that is
//! not finite is a fault.

pub(crate) mod cpu;
pub(crate) mod gpu;

/// The field at one target, in scaled units: the acceleration, and then the depth, which is minus the potential.
pub(crate) type FieldSum<T = f64> = [T; 4];

/// The length of a sum's acceleration.
pub(crate) fn magnitude(&[x, y, z, _]: &FieldSum) -> f64 {
    let square = x * x + y * y + z * z;
    if square.is_normal() { square.sqrt() } else { x.hypot(y).hypot(z) }
}
