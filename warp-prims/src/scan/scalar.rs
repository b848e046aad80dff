//! The numbers that are summed and reduced.

use nearkin_kernels::source::CudaScalar;

/// A number that a [`Scanner`](crate::Scanner) takes: `u32`, `u64`, `i32`, `i64`, `f32` or `f64`, and no other.
///
/// Sums of integers wrap around. Sums of floats may differ in their last bits between devices and between runs.
pub trait Scalar: CudaScalar + PartialOrd {
    /// The type that kernels add in: C++ lets only unsigned integers wrap.
    type Summed: CudaScalar;
    /// The value that `reduction` gives for no input.
    fn identity(reduction: Reduction) -> Self;
    /// One step of `reduction`.
    fn combine(self, other: Self, reduction: Reduction) -> Self;

    /// The type and the operator of `nearkin/warp.cuh` with which a kernel does `reduction`, as template arguments.
    fn cuda_reduction(reduction: Reduction) -> String {
        let scalar = if reduction == Reduction::Sum { Self::Summed::CUDA_NAME } else { Self::CUDA_NAME };
        format!("{scalar}, nearkin::{reduction:?}")
    }
}

macro_rules! scalars {
    ($($scalar:ty: $summed:ty, $add:path, $least:ident, $greatest:ident;)*) => {$(
        impl Scalar for $scalar {
            type Summed = $summed;

            fn identity(reduction: Reduction) -> Self {
                match reduction {
                    Reduction::Sum => Self::default(),
                    Reduction::Min => Self::$greatest,
                    Reduction::Max => Self::$least,
                }
            }

            #[inline(always)]
            fn combine(self, other: Self, reduction: Reduction) -> Self {
                match reduction {
                    Reduction::Sum => $add(self, other),
                    Reduction::Min => self.min(other),
                    Reduction::Max => self.max(other),
                }
            }
        }
    )*};
}

scalars! {
    u32: u32, u32::wrapping_add, MIN, MAX;
    u64: u64, u64::wrapping_add, MIN, MAX;
    i32: u32, i32::wrapping_add, MIN, MAX;
    i64: u64, i64::wrapping_add, MIN, MAX;
    f32: f32, std::ops::Add::add, NEG_INFINITY, INFINITY;
    f64: f64, std::ops::Add::add, NEG_INFINITY, INFINITY;
}

/// How [`Scanner::reduce`](crate::Scanner::reduce) combines values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Reduction {
    /// The sum; zero for no values.
    Sum,
    /// The least value that is not NaN; the type's greatest, or infinity, if there is none.
    Min,
    /// The greatest value that is not NaN; the type's least, or minus infinity, if there is none.
    Max,
}
