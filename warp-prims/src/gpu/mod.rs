//! The GPU path: launches and their buffers. The algorithms are in `cuda/`.

pub(crate) mod permute;
pub(crate) mod scan;
pub(crate) mod sort;
pub(crate) mod sort_report;

use nearkin_kernels::source::CudaScalar;
use nearkin_kernels::{Buffer, Result};

use crate::headers::GRID_HEADER;

/// The widest word that divides a value of `V`, as its CUDA name and the number in each value.
fn words_of<V>() -> (&'static str, usize) {
    let names = [u8::CUDA_NAME, u16::CUDA_NAME, u32::CUDA_NAME, u64::CUDA_NAME, u128::CUDA_NAME];
    let log_width = size_of::<V>().trailing_zeros().min(4);
    (names[log_width as usize], size_of::<V>() >> log_width)
}

/// The address of a counter that kernels find at zero and leave at zero.
fn resting_counter(counter: &mut Buffer<u32>) -> Result<u64> {
    if counter.is_empty() {
        counter.resize_filled(1, 0)?;
    }
    Ok(counter.address())
}
