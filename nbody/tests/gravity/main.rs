//! The gravity crate's tests. They are one program, so that the generic code under test is compiled once.
