//! Where the nearest go.

use nearkin_kernels::Buffer;

use crate::answers::lists::storage::ListStorage;

/// Each array has a row for every target.
#[derive(Debug)]
pub(crate) enum NearestOutput<'a, T, const D: usize> {
    /// Row `r` starts at slot `r * k`. The search fills the counts and, unless the list is of counts only, the starts,
    /// the indices, the shifts if the plan stores them, and the distances if they are present.
    List(&'a mut ListStorage<T, D>),
    /// The distance to the `k`-th, or infinity if there are fewer.
    Kth(&'a mut Buffer<T>),
}
