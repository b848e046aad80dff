//! A neighbor search with its list.

use nearkin_kernels::{Buffer, Cause, Device, Real, Result};
use nearkin_nbr_search::{self as typed, Histogram, Method, NeighborList, PairArrays, Stats};

use super::query::Query;
use crate::dynamic::arguments::{Array, Cell, Item, Output, Targets};
use crate::dynamic::dispatch::{ByDimensions, ByPrecision, Precision, by_dimensions, by_precision};
use crate::dynamic::options::options;

/// A [`typed::Search`], and the [`NeighborList`] of its last run.
#[derive(Debug)]
pub struct Search(Box<ByPrecision<InAnyDimensions<f32>, InAnyDimensions<f64>>>);

type InAnyDimensions<T> = ByDimensions<Typed<T, 1>, Typed<T, 2>, Typed<T, 3>>;

#[derive(Debug)]
struct Typed<T, const D: usize> {
    builder: typed::SearchBuilder<T, D>,
    /// The first update makes it.
    search: Option<typed::Search<T, D>>,
    list: NeighborList<T, D>,
}

macro_rules! by_type {
    ($object:expr, $typed:pat => $result:expr) => {
        by_precision!($object, in_any_dimensions => by_dimensions!(in_any_dimensions, $typed => $result))
    };
}

options! {
    /// Where [`Search::export`] writes each quantity that is wanted. The query must have kept it.
    #[derive(Debug)]
    pub struct PairOutputs<'a>() {
        /// Cuts or pads each row to this many pairs, rather than putting the rows end to end. Padding has a `j` of -1,
        /// an infinite distance and zeros, and there is no `i`.
        width: Option<usize> = None,
        /// Each pair's row, in 64 bits.
        i: Option<Output<'a>> = None,
        /// Each pair's neighbor, in 64 bits.
        j: Option<Output<'a>> = None,
        /// Each pair's shift, in 32 bits for each dimension.
        shifts: Option<Output<'a>> = None,
        /// Each pair's vector.
        vectors: Option<Output<'a>> = None,
        /// Each pair's distance.
        distances: Option<Output<'a>> = None,
    }
}

impl Search {
    /// A search that has no particles until it is updated.
    pub fn new(device: &Device, precision: Precision, dimensions: usize, method: Method) -> Result<Self> {
        Ok(Self(Box::new(by_precision!(new precision => by_dimensions!(new dimensions => Typed {
            builder: typed::Search::builder(device).method(method),
            search: None,
            list: NeighborList::new(device),
        })))))
    }

    /// Takes new particles, of one system.
    pub fn update(&mut self, positions: Array, cell: &Cell) -> Result<()> {
        by_type!(&mut *self.0, Typed { builder, search, .. } => {
            let (positions, domain) = (positions.positions("positions")?, cell.domain()?);
            match search {
                Some(search) => search.update_in(positions, domain),
                None => builder.clone().domain(domain).build(positions).map(|built| *search = Some(built)),
            }
        })
    }

    /// Takes new particles, with the 32-bit system of each in `batch`, and a cell for each system.
    pub fn update_batch(&mut self, positions: Array, batch: Array, cells: &[Cell]) -> Result<()> {
        by_type!(&mut *self.0, Typed { builder, search, list } => {
            let (positions, batch) = (positions.positions("positions")?, batch.values("batch")?);
            let domains = Cell::domains(list.device(), cells)?;
            match search {
                Some(search) => search.update_batch(positions, batch, &domains),
                None => builder.build_batch(positions, batch, &domains).map(|built| *search = Some(built)),
            }
        })
    }

    /// Frees the particles and their tree, and keeps the list.
    pub fn drop_particles(&mut self) {
        by_type!(&mut *self.0, typed => typed.search = None)
    }

    /// The number of particles.
    pub fn particle_count(&self) -> usize {
        by_type!(&*self.0, typed => typed.search.as_ref().map_or(0, typed::Search::particle_count))
    }

    /// Replaces the list by the pairs that `query` selects.
    pub fn run(&mut self, query: &Query) -> Result<()> {
        by_type!(&mut *self.0, typed => updated(&mut typed.search)?.run(&query.typed()?, &mut typed.list))
    }

    /// Gives the distance from each target to its k-th neighbor, without a list.
    pub fn kth_distances(&mut self, query: &Query, out: Output) -> Result<()> {
        by_type!(&mut *self.0, Typed { search, list, .. } => {
            out.fill(list.device(), |distances| updated(search)?.kth_distances(&query.typed()?, distances))
        })
    }

    /// Counts the pairs in each bin.
    pub fn histogram(&mut self, edges: &[f64], targets: &Targets) -> Result<Vec<u64>> {
        by_type!(&mut *self.0, typed => updated(&mut typed.search)?.histogram(edges, targets.typed()?))
    }

    /// Adds the pairs to a `histogram`, which can sum many frames, and counts each this many `times`.
    pub fn add_to_histogram(&mut self, times: u64, targets: &Targets, histogram: &mut Histogram) -> Result<()> {
        by_type!(&mut *self.0, typed => {
            updated(&mut typed.search)?.add_to_histogram_times(times, targets.typed()?, histogram)
        })
    }
}

/// The list of the last run.
impl Search {
    /// The number of targets.
    pub fn rows(&self) -> usize {
        by_type!(&*self.0, typed => typed.list.rows())
    }

    /// The number of pairs.
    pub fn pairs(&self) -> u64 {
        by_type!(&*self.0, typed => typed.list.pairs())
    }

    /// The search's work, if the query measured it.
    pub fn stats(&self) -> Option<Stats> {
        by_type!(&*self.0, typed => typed.list.stats())
    }

    /// The length of each row.
    pub fn counts(&self) -> &Buffer<u32> {
        by_type!(&*self.0, typed => typed.list.counts())
    }

    /// Where each row starts in [`Search::distances`].
    pub fn starts(&self) -> &Buffer<u64> {
        by_type!(&*self.0, typed => typed.list.starts())
    }

    /// The distances in place, if the query kept them.
    pub fn distances(&self) -> Result<Option<Array<'_>>> {
        by_type!(&*self.0, typed => typed.list.distances().map(Array::from_buffer).transpose())
    }

    /// Copies the pairs, in ascending order of their rows.
    pub fn export(&mut self, outputs: PairOutputs) -> Result<()> {
        by_type!(&mut *self.0, typed => export(&mut typed.list, outputs))
    }
}

fn updated<S>(search: &mut Option<S>) -> Result<&mut S> {
    search.as_mut().ok_or_else(|| Cause::NotReady.error("self", "the search has no particles; update it"))
}

fn export<T: Real + Item, const D: usize>(list: &mut NeighborList<T, D>, outputs: PairOutputs) -> Result<()> {
    /// An empty buffer stands for a quantity that is not wanted.
    fn buffer<V: Item>(output: &mut Option<Output>, device: &Device) -> Result<Buffer<V>> {
        // SAFETY: `export` drops the buffers before it returns.
        output.as_mut().map_or_else(|| Ok(Buffer::new(device)), |output| unsafe { output.buffer(device) })
    }
    let PairOutputs { width, mut i, mut j, mut shifts, mut vectors, mut distances } = outputs;
    let device = list.device();
    let arrays = PairArrays::<T, D> {
        i: buffer(&mut i, device)?,
        j: buffer(&mut j, device)?,
        shifts: buffer(&mut shifts, device)?,
        vectors: buffer(&mut vectors, device)?,
        distances: buffer(&mut distances, device)?,
    };
    let arrays = arrays.fill(list, width)?;
    i.map_or(Ok(()), |out| out.copy_from(&arrays.i))?;
    j.map_or(Ok(()), |out| out.copy_from(&arrays.j))?;
    shifts.map_or(Ok(()), |out| out.copy_from(&arrays.shifts))?;
    vectors.map_or(Ok(()), |out| out.copy_from(&arrays.vectors))?;
    distances.map_or(Ok(()), |out| out.copy_from(&arrays.distances))
}
