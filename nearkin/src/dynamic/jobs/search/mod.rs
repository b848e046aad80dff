//! A neighbor search with its list.

use std::any::Any;

use nearkin_kernels::{Buffer, Cause, Device, Real, Result, Values};
use nearkin_nbr_search::{self as typed, Domain, Method, NeighborList, Stats};
use nearkin_warp_prims::permute::narrow;

use super::pair_outputs::PairOutputs;
use super::query::Query;
use crate::dynamic::arguments::{Array, Cell, Cells, Element, Item, Output};
use crate::dynamic::dispatch::{ByDimensions, ByPrecision, Precision, by_dimensions, by_precision};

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
    /// The last cell of one system, which need not be reduced again.
    known: (Cell, Domain<D>),
    /// Batch indices that came in 64 bits.
    narrowed: Buffer<u32>,
}

macro_rules! by_type {
    ($object:expr, $typed:pat => $result:expr) => {
        by_precision!($object, in_any_dimensions => by_dimensions!(in_any_dimensions, $typed => $result))
    };
}

mod listless;

pub use self::listless::*;

impl Search {
    /// A search that has no particles until it is updated.
    pub fn new(device: &Device, precision: Precision, dimensions: usize, method: Method) -> Result<Self> {
        Ok(Self(Box::new(by_precision!(new precision => by_dimensions!(new dimensions => Typed {
            builder: typed::Search::builder(device).method(method),
            search: None,
            list: NeighborList::new(device),
            known: (Cell::OPEN, Domain::open()),
            narrowed: Buffer::new(device),
        })))))
    }

    /// Takes new particles, of one system.
    pub fn update(&mut self, positions: Array, cell: &Cell) -> Result<()> {
        by_type!(&mut *self.0, Typed { builder, search, known, .. } => {
            if known.0 != *cell {
                *known = (*cell, cell.domain()?);
            }
            let (positions, domain) = (positions.positions("positions")?, known.1);
            match search {
                Some(search) => search.update_in(positions, domain),
                None => builder.clone().domain(domain).build(positions).map(|built| *search = Some(built)),
            }
        })
    }

    /// Takes new particles, with the system of each in `batch`, and a cell for each system.
    pub fn update_batch(&mut self, positions: Array, batch: Array, cells: &[Cell]) -> Result<()> {
        by_type!(&mut *self.0, Typed { builder, search, list, narrowed, .. } => {
            let (positions, batch) = (positions.positions("positions")?, systems_of(batch, narrowed)?);
            let domains = Cell::domains(list.device(), cells)?;
            match search {
                Some(search) => search.update_batch(positions, batch, &domains),
                None => builder.build_batch(positions, batch, &domains).map(|built| *search = Some(built)),
            }
        })
    }

    /// Takes new particles, of one system or of a `batch`, in cells that may be on the GPU, which then checks them.
    pub fn update_in_cells(&mut self, positions: Array, batch: Option<Array>, cells: Cells) -> Result<()> {
        let is_on_host = |array: Array| array.is_on_host();
        if let Cells::Arrays(vectors, flags) = cells
            && vectors.element == Element::F64
            && is_on_host(vectors)
            && flags.is_none_or(is_on_host)
            && (batch.is_some() || vectors.rows() == 1)
        {
            // The host then knows the images that a radius reaches, and sends a cell only when it has changed.
            let cells = cells.to_host(positions.columns())?;
            return match batch {
                Some(batch) => self.update_batch(positions, batch, &cells),
                None => self.update(positions, &cells[0]),
            };
        }
        by_type!(&mut *self.0, typed => update_in_cells(typed, positions, batch, cells))
    }

    /// Before its first update, gives it the methods that `other` has [chosen](typed::SearchBuilder::choosing_as), if
    /// that is of the same types.
    pub fn choose_as(&mut self, other: &Self) {
        let other: &dyn Any = by_type!(&*other.0, typed => &typed.search);
        by_type!(&mut *self.0, typed => if let Some(Some(other)) = other.downcast_ref() {
            typed.builder = typed.builder.clone().choosing_as(other);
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

    /// Writes the edges that `query` selects to the start of each output, and leaves a list of only their counts, if
    /// they are in order. Returns whether the outputs had room.
    pub fn edges(&mut self, query: &Query, outputs: PairOutputs) -> Result<bool> {
        by_type!(&mut *self.0, Typed { search, list, .. } => outputs.find_edges(updated(search)?, &query.typed()?, list))
    }

    /// Returns the fault, if any, that the last update met. On a GPU it waits.
    pub fn check(&self) -> Result<()> {
        by_type!(&*self.0, typed => typed.search.as_ref().map_or(Ok(()), typed::Search::check))
    }

    /// Gives the distance from each target to its k-th neighbor, without a list.
    pub fn kth_distances(&mut self, query: &Query, out: Output) -> Result<()> {
        by_type!(&mut *self.0, Typed { search, list, .. } => {
            out.fill(list.device(), |distances| updated(search)?.kth_distances(&query.typed()?, distances))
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

    /// Fails if a query of fixed capacity has poisoned it, and says why.
    pub fn check_list(&self) -> Result<()> {
        by_type!(&*self.0, typed => typed.list.check())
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
        by_type!(&mut *self.0, typed => outputs.export(&mut typed.list))
    }
}

fn updated<S>(search: &mut Option<S>) -> Result<&mut S> {
    search.as_mut().ok_or_else(|| Cause::NotReady.error("self", "the search has no particles; update it"))
}

/// The indices of a `batch`, which has 32 or 64 bits for each.
fn systems_of<'a>(batch: Array<'a>, narrowed: &'a mut Buffer<u32>) -> Result<Values<'a, u32>> {
    if batch.element != Element::I64 {
        return batch.values("batch");
    }
    narrow(batch.values("batch")?, narrowed)?;
    Ok((&*narrowed).into())
}

/// Updates the search, or builds it.
fn update_in_cells<T: Real + Item, const D: usize>(
    Typed { builder, search, narrowed, .. }: &mut Typed<T, D>,
    positions: Array,
    batch: Option<Array>,
    cells: Cells,
) -> Result<()> {
    let cells = match cells {
        Cells::Open(systems) => typed::Cells::open(systems),
        Cells::Arrays(vectors, flags) => {
            let cells = match vectors.element {
                Element::F32 => typed::Cells::new::<f32>(vectors.values("cell")?),
                _ => typed::Cells::new::<f64>(vectors.values("cell")?),
            };
            flags.map_or(Ok(cells), |flags| flags.values("pbc").map(|flags| cells.periodic(flags)))?
        }
    };
    let (positions, batch) =
        (positions.positions("positions")?, batch.map(|batch| systems_of(batch, narrowed)).transpose()?);
    match (search.as_mut(), batch) {
        (Some(search), Some(batch)) => search.update_batch_in_cells(positions, batch, cells),
        (Some(search), None) => search.update_in_cell(positions, cells),
        (None, Some(batch)) => builder.build_batch_in_cells(positions, batch, cells).map(|built| *search = Some(built)),
        (None, None) => builder.build_in_cell(positions, cells).map(|built| *search = Some(built)),
    }
}
