//! The build on the CPU.

mod bound;
mod cluster;
mod entries;
mod search;
mod walk;

pub(super) use self::cluster::cluster;
pub(super) use self::search::HostTileSearch;
