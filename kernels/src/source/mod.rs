//! CUDA source, and what it shares with Rust: scalar types, typed pointers, and the declarations of [`shared!`].

mod pointer;
mod program;
mod real;
mod shared;

pub use self::pointer::{ConstPtr, Pointer, Ptr};
pub use self::program::{Header, Kernel, Program, digest};
pub use self::real::{CudaScalar, PerReal, Real};
#[doc(hidden)]
pub use self::shared::Declarations;
pub use crate::{header, precompiled, program, shared};

/// Three values that CUDA source knows as a `Vec3`.
pub type Vec3<T> = [T; 3];
