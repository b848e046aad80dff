//! The test kit's tests. They are one program, so that what they share is compiled and linked once.

#[macro_use]
extern crate nearkin_testkit;

mod accounting;
mod distributions;
mod environment;
mod faults;
mod intrinsics;
mod points;
mod scheduling;

nearkin_testkit::main!();
