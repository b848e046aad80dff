//! The report's tests, and those that need every crate. They are one program, so that generic code is compiled once.

mod endurance;
mod report;
