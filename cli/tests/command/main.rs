//! The command's tests. They are one program, so that it is linked once.

mod common;
mod formats;
mod gravity;
mod misuse;
mod nearest;
mod output;
mod pairlist;
mod program;
mod rdf;
mod refusals;
mod search;
mod simulate;
mod tables;
mod trajectories;
