//! The gravity crate's tests. They are one program, so that the generic code under test is compiled once.

mod accuracy;
mod common;
mod errors;
mod far_runs;
mod hard_inputs;
mod laws;
mod leapfrog;
mod properties;
mod reuse;
mod simd_levels;
