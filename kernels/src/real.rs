//! The scalar types that kernels are instantiated for.

use std::fmt::{Debug, Display};

use bytemuck::Pod;

/// A scalar with a name in CUDA C++. Being out of users' reach, it also seals the traits that require it.
pub trait CudaScalar: Pod + Debug + Send + Sync {
    /// The type as CUDA source spells it.
    const CUDA_NAME: &'static str;
}

macro_rules! cuda_scalars {
    ($($rust:ty => $cuda:literal),*) => {
        $(impl CudaScalar for $rust {
            const CUDA_NAME: &'static str = $cuda;
        })*
    };
}

cuda_scalars!(
    f32 => "float", f64 => "double", i32 => "int", i64 => "long long", u8 => "nearkin::u8", u16 => "nearkin::u16",
    u32 => "nearkin::u32", u64 => "nearkin::u64", u128 => "nearkin::u128"
);

/// The type of a coordinate: `f32` or `f64`. It cannot be implemented for other types.
pub trait Real: CudaScalar + num_traits::Float + Into<f64> + Default + Display {
    /// The value nearest to `value`.
    fn from_f64(value: f64) -> Self;
}

impl Real for f32 {
    #[inline(always)]
    fn from_f64(value: f64) -> Self {
        value as f32
    }
}

impl Real for f64 {
    #[inline(always)]
    fn from_f64(value: f64) -> Self {
        value
    }
}
