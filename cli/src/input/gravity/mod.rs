//! What `gravity` and `simulate` share.

pub mod options;
pub mod report;
pub mod system;
