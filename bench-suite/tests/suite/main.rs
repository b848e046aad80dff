//! The report's tests, and those that need every crate. They are one program, so that generic code is compiled once.

#[macro_use]
extern crate nearkin_testkit;

mod endurance;
mod report;

nearkin_testkit::main!();
