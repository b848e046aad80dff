//! Devices, buffers and kernel launches: what every other nearkin crate runs on.
//!
//! A [`Device`] is the CPU or one stream on one NVIDIA GPU, chosen at run time. A [`Buffer`] is an array on it, and
//! [`Positions`] is a view of coordinates in any common layout. [`Device::launch`] compiles your own CUDA
//! [`Program`] and queues it between nearkin's calls.
//!
//! ```
//! use nearkin_kernels::{Device, Grid, Program};
//!
//! static DOUBLE: Program = Program::new(
//!     "double.cu",
//!     "__global__ void twice(float* values, unsigned count) {
//!          unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
//!          if (i < count) values[i] *= 2;
//!      }",
//!     &[],
//! );
//!
//! let device = Device::auto();
//! let mut values = device.upload(&[1.0_f32, 2.0, 3.0])?;
//! if device.is_cpu() {
//!     values.as_mut_slice()?.iter_mut().for_each(|value| *value *= 2.0);
//! } else {
//!     // SAFETY: the arguments match the kernel's, and it stays below `count`.
//!     unsafe { device.launch(&DOUBLE, "twice", Grid::covering(3, 256), &[&values, &3_u32])? };
//! }
//! assert_eq!(values.to_vec()?, [2.0, 4.0, 6.0]);
//! # Ok::<(), nearkin_kernels::Error>(())
//! ```
//!
//! Building needs no CUDA. Running on a GPU needs a card of compute capability 7.5 or newer, a driver for CUDA 12 or
//! newer, and NVRTC, which is looked for in pip's and conda's folders, under `CUDA_HOME`, and then in the system.
//!
//! | Variable | Meaning |
//! |---|---|
//! | `NEARKIN_NVRTC` | The NVRTC library to use, or its folder |
//! | `NEARKIN_CACHE_DIR` | Where compiled kernels are kept; by default `nearkin` in the user's cache folder |

mod backend;
mod buffer;
mod cache;
mod cuda;
mod device;
mod error;
mod fault;
mod host;
mod inventory;
mod launch;
mod lock;
mod nvrtc;
mod positions;
mod program;
mod progress;
mod real;
mod simd;
mod values;

pub use buffer::Buffer;
pub use bytemuck::Pod;
pub use device::Device;
pub use error::{Error, ErrorKind, Result};
pub use launch::{Arg, Grid};
pub use positions::Positions;
pub use program::{Header, Program};
pub use real::Real;
pub use values::Values;

/// Plumbing between nearkin's crates. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::backend::{
        Backend, GpuInfo, Handover, KernelHandle, Meanwhile, REPORT_OFFSET, WATCH_BYTES, stop_offset,
    };
    pub use crate::buffer::BufferExt;
    pub use crate::cache::{CacheState, DiskCache};
    pub use crate::device::DeviceExt;
    pub use crate::error::{human_bytes, invalid, out_of_memory, stopped};
    pub use crate::fault::{Describe, Fault, NO_FAULT};
    pub use crate::host::{DisjointSlice, collect, filled, fits as fits_on_host, reserve};
    pub use crate::inventory::{Card, Inventory};
    pub use crate::lock::lock;
    pub use crate::nvrtc::{Compilations, Cubin, Nvrtc};
    pub use crate::positions::{
        POSITIONS_HEADER, Resident, StridedPositions, describe_non_finite, describe_non_finite_of, non_finite_fault,
    };
    pub use crate::program::{digest, digest_of, headers_of};
    pub use crate::progress::{Task, Watch};
    pub use crate::real::CudaScalar;
    pub use crate::simd::{simd_level, with_simd_level};
    pub use crate::values::ValuesExt;
}
