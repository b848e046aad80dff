//! The types of the values that users fold.

use bytemuck::Pod;
use nearkin_warp_prims::Scalar;

/// What [`Octree::fold`](crate::Octree::fold) takes: a [`Scalar`], or an array of them, folded entry by entry.
pub trait Quantity: Parts {}

impl<V: Parts> Quantity for V {}

/// The part of [`Quantity`] that users cannot name.
pub trait Parts: Pod + Send + Sync {
    type Part: Scalar;
}

macro_rules! quantities {
    ($($scalar:ty),*) => {$(
        impl Parts for $scalar {
            type Part = Self;
        }
    )*};
}

quantities!(u32, u64, i32, i64, f32, f64);

impl<S: Scalar, const N: usize> Parts for [S; N] {
    type Part = S;
}
