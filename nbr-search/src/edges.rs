//! Pairs as arrays of their two ends.

use std::marker::PhantomData;

use nearkin_kernels::{Buffer, Device, Pod, Real, Result};

use crate::answers::lists::arrays::optional_arrays;
use crate::answers::lists::storage::ListStorage;
use crate::list::fixed_capacity;
use crate::plan::form::Ends;

/// One entry for each pair, as graph networks and ASE take them. Reuse it: it keeps its memory between queries.
///
/// They are in ascending order of `i`, unless the query took [any order](crate::Query::ordered).
#[derive(Debug)]
pub struct Edges<T, const D: usize, I = i64> {
    pub(crate) storage: ListStorage<T, D>,
    index: PhantomData<I>,
}

impl<T: Real, const D: usize> Edges<T, D> {
    /// Empty arrays, for [`Search::edges`](crate::Search::edges) or [`to_edges`](crate::NeighborList::to_edges) to fill.
    pub fn new(device: &Device) -> Self {
        Self { storage: ListStorage::new(device), index: PhantomData }
    }

    /// Empty arrays whose `i` and `j` are `i32`.
    pub fn narrow(self) -> Edges<T, D, i32> {
        Edges { storage: ListStorage::new(self.storage.device()), index: PhantomData }
    }
}

impl<T: Real, const D: usize, I: EdgeIndex> Edges<T, D, I> {
    /// The row of each pair: the number of its target. That is the particle's index when all particles are targets.
    pub fn i(&self) -> &Buffer<I> {
        &self.ends()[0]
    }

    /// The neighbor of each pair.
    pub fn j(&self) -> &Buffer<I> {
        &self.ends()[1]
    }

    optional_arrays!(storage.edge_arrays());
    fixed_capacity!();

    fn ends(&self) -> &[Buffer<I>; 2] {
        let arrays = self.storage.edge_arrays();
        I::choose(&arrays.narrow, &arrays.wide)
    }
}

/// The type of the `i` and `j` of [`Edges`]: `i64` or `i32`. There are under 2^31 particles, so either holds any index.
pub trait EdgeIndex: sealed::Index {}

impl EdgeIndex for i32 {}
impl EdgeIndex for i64 {}

mod sealed {
    use super::{Buffer, Ends, Pod};

    pub trait Index: Pod + Into<i64> + From<i32> + Sync {
        const ENDS: Ends;

        fn choose<'a>(narrow: &'a [Buffer<i32>; 2], wide: &'a [Buffer<i64>; 2]) -> &'a [Buffer<Self>; 2];

        fn choose_mut<'a>(
            narrow: &'a mut [Buffer<i32>; 2],
            wide: &'a mut [Buffer<i64>; 2],
        ) -> &'a mut [Buffer<Self>; 2];
    }

    impl Index for i32 {
        const ENDS: Ends = Ends::Narrow;

        fn choose<'a>(narrow: &'a [Buffer<i32>; 2], _: &'a [Buffer<i64>; 2]) -> &'a [Buffer<Self>; 2] {
            narrow
        }

        fn choose_mut<'a>(narrow: &'a mut [Buffer<i32>; 2], _: &'a mut [Buffer<i64>; 2]) -> &'a mut [Buffer<Self>; 2] {
            narrow
        }
    }

    impl Index for i64 {
        const ENDS: Ends = Ends::Wide;

        fn choose<'a>(_: &'a [Buffer<i32>; 2], wide: &'a [Buffer<i64>; 2]) -> &'a [Buffer<Self>; 2] {
            wide
        }

        fn choose_mut<'a>(_: &'a mut [Buffer<i32>; 2], wide: &'a mut [Buffer<i64>; 2]) -> &'a mut [Buffer<Self>; 2] {
            wide
        }
    }
}
