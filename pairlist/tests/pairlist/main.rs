//! The pair list's tests. They are one program, so that the generic code under test is compiled once.

mod common;
mod errors;
mod forces;
mod hard_inputs;
mod masks;
mod motion;
mod reuse;
mod simd;
mod stopping;
mod sums;
