//! Candidates from the octree: the particles of the leaves that a walk with the group's box opens.

pub(crate) mod cpu;
pub(crate) mod least_pairs;

use nearkin_kernels::{Header, header};

pub(crate) const TREE_METHOD_HEADER: Header = header!("candidates/tree/method.cuh");
