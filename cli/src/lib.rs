//! The parts of the `nearkin` command: file readers, writers and jobs.
//!
//! They are public so that tests and examples can reach them, and may change in any release.
#![doc(hidden)]

mod cell;
pub mod columns;
pub mod command;
mod neighbors;
mod options;
pub mod particles;
pub mod read;
mod summary;
pub mod write;
