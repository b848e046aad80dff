//! Vectors of three coordinates, the boxes around them, and the lengths whose squares a floating-point type holds.

use std::any::type_name;

use nearkin_kernels::{Cause, Header, Real, Result, header};

/// `nearkin-sfc/space/vector.cuh`: `Vec3<T>` with its arithmetic, and the pair formula in open space.
pub const VECTOR_HEADER: Header = header!("space/vector.cuh");

/// The pair formula's length of a vector.
#[inline(always)]
pub fn length([x, y, z]: [f64; 3]) -> f64 {
    ((x * x + y * y) + z * z).sqrt()
}

/// Summed in order, with nothing fused.
#[inline(always)]
pub fn dot(a: [f64; 3], b: [f64; 3]) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

/// As `max` for numbers, in one instruction.
#[inline(always)]
pub fn larger<T: PartialOrd>(a: T, b: T) -> T {
    if a > b { a } else { b }
}

/// The lowest and the highest corner of a box.
pub type Corners<T> = [[T; 3]; 2];

/// The box around all of `parts`. It is inside out if there are none.
#[inline(always)]
pub fn join<T: Real>(parts: impl Iterator<Item = Corners<T>>) -> Corners<T> {
    let (mut lo, mut hi) = ([T::infinity(); 3], [T::neg_infinity(); 3]);
    for part in parts {
        for k in 0..3 {
            lo[k] = if part[0][k] < lo[k] { part[0][k] } else { lo[k] };
            hi[k] = larger(part[1][k], hi[k]);
        }
    }
    [lo, hi]
}

/// Fills up to three dimensions with zeros.
#[inline(always)]
pub fn pad<T: Copy + Default, const D: usize>(values: [T; D]) -> [T; 3] {
    std::array::from_fn(|axis| values.get(axis).copied().unwrap_or_default())
}

/// The square of a shorter length loses digits in `T`, and soon is zero.
pub const fn shortest_length<T>() -> f64 {
    if size_of::<T>() == 4 { 1.1e-19 } else { 1.5e-154 }
}

/// The square of a longer one is about to overflow.
pub const fn longest_length<T>() -> f64 {
    if size_of::<T>() == 4 { 1.8e19 } else { 1.3e154 }
}

/// Refuses a length, other than zero, whose square `T` cannot hold. `what` is the message's word for `argument`.
pub fn check_squares<T: Real>(argument: &'static str, what: &str, length: f64) -> Result<()> {
    let (shortest, longest) = (shortest_length::<T>(), longest_length::<T>());
    if length == 0.0 || (shortest..=longest).contains(&length) {
        return Ok(());
    }
    Err(Cause::Precision.error(argument, format!(
        "{what} is {length:e}, and {} holds the squares of lengths from {shortest:e} to {longest:e}; use another unit \
         of length",
        type_name::<T>()
    )))
}
