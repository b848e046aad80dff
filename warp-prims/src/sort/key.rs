//! The types of the keys, and of the values that move with them.

use nearkin_kernels::Pod;
use nearkin_kernels::source::CudaScalar;
use num_traits::PrimInt;

/// A key that a [`Sorter`](crate::Sorter) takes: `u32`, `u64` or `u128`. No other type can implement it.
pub trait SortKey: CudaScalar + Ord + PrimInt {}

impl SortKey for u32 {}
impl SortKey for u64 {}
impl SortKey for u128 {}

/// A value that travels with its key through every pass. Values of other sizes are gathered afterwards.
pub(crate) trait Carried: Pod + Send + Sync {
    const CUDA_NAME: &'static str;
}

impl Carried for () {
    const CUDA_NAME: &'static str = "nearkin::NoValue";
}

impl Carried for u32 {
    const CUDA_NAME: &'static str = "nearkin::u32";
}

impl Carried for u64 {
    const CUDA_NAME: &'static str = "nearkin::u64";
}
