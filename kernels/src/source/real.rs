//! The scalar types that kernels are instantiated for.

use std::fmt::{Debug, Display};

use bytemuck::Pod;

mod sealed {
    pub trait Sealed {}
}

/// A scalar with a name in CUDA C++. It cannot be implemented for other types, and so neither can a trait that requires it.
pub trait CudaScalar: sealed::Sealed + Pod + Debug + Send + Sync {
    /// The type as CUDA source spells it.
    const CUDA_NAME: &'static str;
}

macro_rules! cuda_scalars {
    ($($rust:ty => $cuda:literal),*) => {
        $(impl sealed::Sealed for $rust {})*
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

    /// Whichever of the two is for this type.
    fn select<F: PerReal>(single: F::Of<f32>, double: F::Of<f64>) -> F::Of<Self>;
}

impl Real for f32 {
    #[inline(always)]
    fn from_f64(value: f64) -> Self {
        value as f32
    }

    #[inline(always)]
    fn select<F: PerReal>(single: F::Of<f32>, _: F::Of<f64>) -> F::Of<Self> {
        single
    }
}

impl Real for f64 {
    #[inline(always)]
    fn from_f64(value: f64) -> Self {
        value
    }

    #[inline(always)]
    fn select<F: PerReal>(_: F::Of<f32>, double: F::Of<f64>) -> F::Of<Self> {
        double
    }
}

/// A type for each [`Real`], between which [`Real::select`] chooses.
pub trait PerReal {
    /// The one for `T`.
    type Of<T: Real>;
}

/// Defines a function that is generic over a [`Real`], and whose body is compiled once for each of the two, in the crate
/// that defines it. A generic body would be compiled again in each crate that calls it, which is slow for SIMD loops.
///
/// In the body, the type parameter is `f32` or `f64` itself, with every trait that those have.
#[macro_export]
macro_rules! precompiled {
    ($(#[$doc:meta])* $vis:vis fn $name:ident<$real:ident>($($arg:ident: $type:ty),* $(,)?) -> $result:ty $body:block) => {
        $(#[$doc])*
        $vis fn $name<$real: $crate::Real>($($arg: $type),*) -> $result {
            struct Signature;
            impl $crate::source::PerReal for Signature {
                type Of<$real: $crate::Real> = fn($($type),*) -> $result;
            }
            let single = {
                type $real = f32;
                #[inline(never)]
                fn single($($arg: $type),*) -> $result $body
                single
            };
            let double = {
                type $real = f64;
                #[inline(never)]
                fn double($($arg: $type),*) -> $result $body
                double
            };
            <$real as $crate::Real>::select::<Signature>(single, double)($($arg),*)
        }
    };
}
