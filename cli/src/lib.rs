//! The parts of the `nearkin` command: file readers, writers and jobs.
//!
//! They are public so that tests and examples can reach them, and may change in any release.
#![doc(hidden)]

mod cell;
pub mod columns;
pub mod command;
mod gravity;
mod neighbors;
mod options;
pub mod particles;
pub mod property;
pub mod read;
mod run;
mod simulate;
mod summary;
mod tipsy;
pub mod write;
