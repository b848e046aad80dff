//! The test kit's tests. They are one program, so that what they share is compiled and linked once.

mod accounting;
mod distributions;
mod environment;
mod faults;
mod intrinsics;
mod points;
mod scheduling;
