//! What all methods share on the CPU. `cuda/candidates/group` is the same for a GPU.
//!
//! The [`threads`] take groups of [`targets`]. Each group [`collect`]s what its method offers, and [`cull`]s that
//! against its box. Each subgroup culls those candidates again, and each target tests what is left.

pub(crate) mod collect;
pub(crate) mod cull;
pub(crate) mod progress;
pub(crate) mod targets;
pub(crate) mod threads;
