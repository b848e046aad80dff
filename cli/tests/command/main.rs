//! The command's tests. They are one program, so that it is linked once.

mod common;
mod formats;
mod gravity;
mod misuse;
mod output;
mod program;
mod refusals;
mod search;
mod simulate;
mod tables;
