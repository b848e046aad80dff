//! Follows the atoms and their exclusions on the CPU.

mod images;
mod partners;
mod positions;

pub(super) use self::partners::{check_partners, find_partners};
pub(super) use self::positions::{follow, wrap};
