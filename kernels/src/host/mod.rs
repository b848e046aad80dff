//! What CPU paths share: memory that fails instead of aborting, parallel loops, and SIMD chosen at run time.

mod budget;
mod memory;
pub mod simd;
pub mod tasks;

pub(crate) use self::budget::available_memory;
pub use self::budget::fits;
pub(crate) use self::memory::{ALIGN, allocate, free};
pub use self::memory::{DisjointSlice, collect, filled, reserve};
pub use self::tasks::lock;
pub use crate::error::human_bytes;
