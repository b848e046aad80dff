//! Writers of arrays and of snapshots. They fill what the caller has opened, so the caller decides what a failure
//! leaves behind.

pub(crate) mod arrays;
mod format;
mod snapshot;
mod tipsy;

pub use self::arrays::{Elements, NamedArray};
pub use self::format::OutputFormat;
pub use self::snapshot::Snapshot;
