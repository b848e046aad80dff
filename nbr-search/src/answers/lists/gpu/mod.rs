//! The launches of lists.

pub(crate) mod finished;
pub(crate) mod search;
