//! The command's tests. They are one program, so that it is linked once.

mod common;
mod damage;
mod faults;
mod first_contact;
mod formats;
mod frames;
mod gravity;
mod lammps;
mod misuse;
mod nearest;
mod output;
mod pairlist;
mod plots;
mod program;
mod rdf;
mod refusals;
mod search;
mod simulate;
mod sources;
mod tables;
mod tipsy;
mod trajectories;
