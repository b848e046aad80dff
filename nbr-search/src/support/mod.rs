//! Small helpers that know nothing of searching.

pub(crate) mod cpu;
pub(crate) mod gpu;
