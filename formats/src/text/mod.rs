//! What the text formats share.

pub mod ending;
pub mod ids;
pub mod ipi;
pub mod lines;
pub mod names;
