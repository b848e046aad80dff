//! The pair list's tests. They are one program, so that the generic code under test is compiled once.

#[macro_use]
extern crate nearkin_testkit;

mod common;
mod errors;
mod forces;
mod graphs;
mod hard_inputs;
mod masks;
mod motion;
mod pme;
mod reuse;
mod simd;
mod stopping;
mod sums;
mod terms;

nearkin_testkit::main!();
