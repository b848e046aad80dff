//! What the jobs take, and how each becomes the typed view that the crates take.

pub mod array;
pub mod cell;
pub mod element;
pub mod output;
pub mod targets;
