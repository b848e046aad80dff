//! The calls that give a list.

use nearkin_kernels::{Cause, Device, Real, Result};

use super::Search;
use super::lists::list_within;
use super::nearest::{list_nearest, list_with_ties};
use crate::answers::lists::storage::ListStorage;
use crate::edges::{EdgeIndex, Edges};
use crate::list::NeighborList;
use crate::pair_arrays::{PairArrays, swap_if};
use crate::plan::form::{Ends, Form};
use crate::query::Query;

impl<T: Real, const D: usize> Search<T, D> {
    /// Finds, for each target, every particle that `query` selects.
    ///
    /// A pair exactly one radius apart is left out; coincident particles are neighbors. Indices refer to the order in
    /// which you gave the positions. The order within a row is the same on every run, but unspecified unless the query
    /// is for the nearest.
    ///
    /// Overwrites `out`, growing it when needed, so no row is ever cut short. On a GPU this waits once, to learn the
    /// total, and again if the list has to grow, if some rows are very long, or to sort targets of its own.
    /// With a [fixed capacity](Query::fixed_n_pairs) it does neither.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidInput`](crate::ErrorKind::InvalidInput) if a radius is negative, not finite or reaches over
    /// 2^24 periodic images, if an index is out of range, if the query's parts do not fit together, or if the result
    /// depends on a distance whose square overflows or underflows.
    /// [`ErrorKind::OutOfMemory`](crate::ErrorKind::OutOfMemory) gives the size of a list that does not fit, or a lower
    /// bound on it. After an error `out` is empty, and the search stays usable.
    pub fn run(&mut self, query: &Query<T, D>, out: &mut NeighborList<T, D>) -> Result<()> {
        self.fill(query, &mut out.storage)
    }

    /// As [`Search::run`] and then [`NeighborList::to_edges`], but faster, since no list is kept for you to read.
    ///
    /// A GPU writes edges [in any order](Query::ordered) as it finds them.
    ///
    /// ```
    /// use nearkin_nbr_search::{Device, Edges, Query, Search};
    ///
    /// let device = Device::auto();
    /// let mut edges = Edges::new(&device).narrow();
    /// Search::builder(&device).build(&[[0.0], [1.0], [3.0]])?.edges(&Query::within(1.5).fixed_n_pairs(3), &mut edges)?;
    /// assert_eq!((edges.i().to_vec()?, edges.j().to_vec()?), (vec![0_i32, 1, -1], vec![1, 0, -1]));
    /// # Ok::<(), nearkin_nbr_search::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As [`Search::run`], and if the query is for counts only.
    pub fn edges<I: EdgeIndex>(&mut self, query: &Query<T, D>, out: &mut Edges<T, D, I>) -> Result<()> {
        self.fill_edges(query, I::ENDS, &mut out.storage)
    }

    /// As [`Search::edges`], into those `arrays` that are not empty. Each gets the length of the edges, and keeps its
    /// memory if that has room. `totals` gets no rows, and their counts only if they are in order. Unless `arrays` take
    /// the capacity needed, it tells the number of pairs, and whether they are whole.
    pub fn edges_into<I: EdgeIndex>(
        &mut self,
        query: &Query<T, D>,
        arrays: &mut PairArrays<T, D, I>,
        totals: &mut NeighborList<T, D>,
    ) -> Result<()> {
        let (list, wanted, takes_needed) = (&mut totals.storage, arrays.wanted(), !arrays.needed.is_empty());
        list.clear();
        arrays.expect_on(&self.device)?;
        let mut exchange = |list: &mut ListStorage<T, D>| {
            arrays.swap_with(list.edge_arrays_mut(), wanted);
            swap_if(takes_needed, &mut arrays.needed, &mut list.needed);
        };
        exchange(list);
        let filled = self.fill_edges(query, I::ENDS, list);
        exchange(list);
        list.keep_only_counts();
        if query.form.any_order {
            list.counts.truncate(0);
        }
        filled
    }

    fn fill_edges(&mut self, query: &Query<T, D>, ends: Ends, list: &mut ListStorage<T, D>) -> Result<()> {
        if query.form.counts_only {
            list.clear();
            return Err(Cause::Conflict.error("query", "the query is for counts only, and edges need the pairs"));
        }
        self.fill(&Query { form: Form { ends, ..query.form }, ..query.clone() }, list)
    }

    fn fill(&mut self, query: &Query<T, D>, list: &mut ListStorage<T, D>) -> Result<()> {
        let run = match query.form {
            Form { most: Some(1..), tie_margin: Some(_), .. } => list_with_ties,
            Form { most: Some(_), .. } => list_nearest,
            _ => list_within,
        };
        let may_underflow = query.form.uses_distances() && Self::FORMULA_MAY_UNDERFLOW;
        self.device
            .expect_same(list.device(), "out")
            .and_then(|()| self.answer(query, may_underflow, |search, task| run(search, query, list, task)))
            .inspect_err(|_| list.clear())
    }
}

/// The neighbors of each of `positions` within `radius`, in open space, in ascending order.
///
/// ```
/// use nearkin_nbr_search::{Device, neighbors};
///
/// let rows = neighbors(&Device::auto(), &[[0.0, 0.0], [1.0, 0.0], [3.0, 0.0]], 1.5)?;
/// assert_eq!(rows, [vec![1], vec![0], vec![]]);
/// # Ok::<(), nearkin_nbr_search::Error>(())
/// ```
pub fn neighbors<T: Real, const D: usize>(device: &Device, positions: &[[T; D]], radius: f64) -> Result<Vec<Vec<u32>>> {
    let mut list = NeighborList::new(device);
    Search::builder(device).build(positions)?.run(&Query::within(radius).sorted(), &mut list)?;
    list.to_rows()
}

/// The `k` nearest other particles of each of `positions`, in open space, nearest first.
///
/// ```
/// use nearkin_nbr_search::{Device, nearest};
///
/// let rows = nearest(&Device::auto(), &[[0.0], [1.0], [3.0], [7.0]], 2)?;
/// assert_eq!(rows, [[1, 2], [0, 2], [1, 0], [2, 1]]);
/// # Ok::<(), nearkin_nbr_search::Error>(())
/// ```
pub fn nearest<T: Real, const D: usize>(device: &Device, positions: &[[T; D]], k: usize) -> Result<Vec<Vec<u32>>> {
    let mut list = NeighborList::new(device);
    Search::builder(device).build(positions)?.run(&Query::nearest(k), &mut list)?;
    list.to_rows()
}
