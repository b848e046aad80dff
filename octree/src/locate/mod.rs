//! Finds the leaf of each of a set of points. The tree is built, and the points and a leaf for each are on its device.

pub(crate) mod cpu;
pub(crate) mod gpu;
