//! The parts of the `nearkin` command: file readers, writers and jobs.
//!
//! They are public so that tests and examples can reach them, and may change in any release.
#![doc(hidden)]

mod cell;
pub mod columns;
pub mod command;
mod destination;
pub mod device;
mod devices;
mod gravity;
mod grow;
pub mod memory;
mod nearest;
mod neighbors;
mod options;
mod pairlist;
pub mod particles;
mod plot;
mod progress;
pub mod property;
mod rdf;
pub mod read;
mod run;
mod search;
#[cfg(unix)]
mod signals;
mod simulate;
mod species;
mod summary;
mod tipsy;
mod work;
pub mod write;
