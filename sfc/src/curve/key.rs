//! The integer types of keys.

use nearkin_warp_prims::SortKey;
use num_traits::AsPrimitive;

/// The type of a key: `u32`, `u64` or `u128`. It cannot be implemented for other types.
///
/// A key has one digit of `D` bits for each level, the coarsest first, and its top bit is always clear, so that the
/// end of the key range is a value too.
///
/// | Levels | 1D | 2D | 3D |
/// |---|---|---|---|
/// | `u32` | 31 | 15 | 10 |
/// | `u64` | 63 | 31 | 21 |
/// | `u128` | 127 | 63 | 42 |
pub trait Key: SortKey + From<u32> + AsPrimitive<usize> + AsPrimitive<f64> + std::fmt::Display {
    /// The number of levels in `dims` dimensions. Cell coordinates are below two to this power.
    #[inline(always)]
    fn levels(dims: usize) -> u32 {
        (size_of::<Self>() * 8 - 1).checked_div(dims).unwrap_or(0) as u32
    }

    /// `value as Self`, which saturates.
    fn from_f64(value: f64) -> Self;
}

macro_rules! keys {
    ($($key:ty),*) => {$(
        impl Key for $key {
            #[inline(always)]
            fn from_f64(value: f64) -> Self {
                value as Self
            }
        }
    )*};
}

keys!(u32, u64, u128);
