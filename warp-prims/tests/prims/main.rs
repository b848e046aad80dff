//! The crate's tests, in one program so that they share devices and compiled kernels.

mod sort;
