//! The lengths whose squares a floating-point type holds.

use std::any::type_name;

use nearkin_kernels::{Real, Result, invalid};

/// The square of a shorter length loses digits in `T`, and soon is zero.
pub const fn shortest_length<T>() -> f64 {
    if size_of::<T>() == 4 { 1.1e-19 } else { 1.5e-154 }
}

/// The square of a longer one is about to overflow.
pub const fn longest_length<T>() -> f64 {
    if size_of::<T>() == 4 { 1.8e19 } else { 1.3e154 }
}

/// Refuses a length, other than zero, whose square `T` cannot hold. The message calls it `what`.
pub fn check_squares<T: Real>(what: &str, length: f64) -> Result<()> {
    let (shortest, longest) = (shortest_length::<T>(), longest_length::<T>());
    if length == 0.0 || (shortest..=longest).contains(&length) {
        return Ok(());
    }
    Err(invalid(format!(
        "{what} is {length:e}, and {} holds the squares of lengths from {shortest:e} to {longest:e}; use another unit \
         of length",
        type_name::<T>()
    )))
}
