//! The particles to search among, and the steps from each kind of query to its answer.

mod answer;
mod arrange;
mod check_function;
mod groups;
mod histogram;
mod lists;
mod nearest;
mod prepare;
mod rdf;
pub(crate) mod run;
mod scratch;
mod sph;
mod sums;

use std::marker::PhantomData;

use nearkin_kernels::data::Resident;
use nearkin_kernels::{Buffer, Cause, Device, Positions, Real, Result, Values};
use nearkin_sfc::Domain;
use nearkin_warp_prims::Scanner;

use self::arrange::FixedQuery;
use self::scratch::{Staged, Work};
use crate::histogram::Histogram;
use crate::particles::cells::{Cells, StagedCells};
use crate::particles::points::{IngestInput, PointSet, Update};
use crate::particles::space::Space;
use crate::plan::method::Method;
use crate::support::resident;

/// A set of particles, ready for [queries](crate::Query), on a [`Device`].
///
/// It keeps its own copy of the positions, so yours may change at once. It also keeps its scratch: once sizes settle,
/// updates and queries allocate no buffers.
#[derive(Debug)]
pub struct Search<T, const D: usize> {
    device: Device,
    method: Method,
    /// The last that was given for one system, unless that was an array.
    domain: Option<Domain<D>>,
    space: Space,
    sources: PointSet<T, D>,
    /// In a batch, the first sorted index of each system, and then the number of particles. A GPU finds them for a tree.
    system_starts: Buffer<u64>,
    /// The tests that brute force makes with all particles as targets. For a batch on a GPU, they may be more.
    least_tests: f64,
    /// What the latest queries of fixed capacity were for, and the methods that they chose.
    fixed_methods: Vec<(FixedQuery, Method)>,
    /// Whether a graph has recorded a call, and whether the last call was an update that it recorded.
    is_in_graph: bool,
    was_update_captured: bool,
    /// Whether it has sorted for a list, so that the usual kernels are compiled.
    has_listed: bool,
    /// Those of the last query that had its own.
    targets: PointSet<T, D>,
    staged: Staged<T>,
    staged_cells: StagedCells<D>,
    work: Work<T>,
    spare_histogram: Option<Histogram>,
    system_sizes: Buffer<u32>,
    scanner: Scanner,
    is_usable: bool,
}

static_assertions::assert_impl_all!(Search<f32, 3>: Send, Sync);

/// The space of each system of an update.
#[derive(Clone, Copy)]
enum Spaces<'a, const D: usize> {
    Domains(&'a [Domain<D>]),
    Cells(Cells<'a, D>),
}

/// The settings of a [`Search`].
#[derive(Clone, Debug)]
#[must_use]
pub struct SearchBuilder<T, const D: usize> {
    device: Device,
    domain: Domain<D>,
    method: Method,
    fixed_methods: Vec<(FixedQuery, Method)>,
    real: PhantomData<T>,
}

impl<T: Real, const D: usize> SearchBuilder<T, D> {
    /// The space that the particles are in; open by default.
    pub fn domain(self, domain: Domain<D>) -> Self {
        Self { domain, ..self }
    }

    /// Forces a method.
    pub fn method(self, method: Method) -> Self {
        Self { method, ..self }
    }

    /// Gives queries of [fixed capacity](crate::Query::fixed_n_pairs) the methods that `other` chose for the same sizes, so
    /// that a search can be readied for a graph on positions that mean nothing yet.
    pub fn choosing_as(self, other: &Search<T, D>) -> Self {
        Self { method: other.method, fixed_methods: other.fixed_methods.clone(), ..self }
    }

    /// A search over `positions`, as [`Search::update`] takes them.
    pub fn build<'a>(&self, positions: impl Into<Positions<'a, T, D>>) -> Result<Search<T, D>> {
        let mut search = self.unbuilt();
        search.update(positions)?;
        Ok(search)
    }

    /// A search over a batch of systems, as [`Search::update_batch`] takes them.
    /// The builder's own domain serves only a later [`Search::update`].
    pub fn build_batch<'a>(
        &self,
        positions: impl Into<Positions<'a, T, D>>,
        systems: impl Into<Values<'a, u32>>,
        domains: &[Domain<D>],
    ) -> Result<Search<T, D>> {
        let mut search = self.unbuilt();
        search.update_batch(positions, systems, domains)?;
        Ok(search)
    }

    /// A search over one system, as [`Search::update_in_cell`] takes it.
    pub fn build_in_cell<'a>(&self, positions: impl Into<Positions<'a, T, D>>, cell: Cells<D>) -> Result<Search<T, D>> {
        let mut search = self.unbuilt();
        search.update_in_cell(positions, cell)?;
        Ok(search)
    }

    /// A search over a batch of systems, as [`Search::update_batch_in_cells`] takes them.
    pub fn build_batch_in_cells<'a>(
        &self,
        positions: impl Into<Positions<'a, T, D>>,
        systems: impl Into<Values<'a, u32>>,
        cells: Cells<D>,
    ) -> Result<Search<T, D>> {
        let mut search = self.unbuilt();
        search.update_batch_in_cells(positions, systems, cells)?;
        Ok(search)
    }

    fn unbuilt(&self) -> Search<T, D> {
        let device = &self.device;
        Search {
            device: device.clone(),
            method: self.method,
            domain: Some(self.domain),
            space: Space::new(device),
            sources: PointSet::new(device),
            system_starts: Buffer::new(device),
            least_tests: 0.0,
            fixed_methods: self.fixed_methods.clone(),
            is_in_graph: false,
            was_update_captured: false,
            has_listed: false,
            targets: PointSet::for_targets(device),
            staged: Staged::new(device),
            staged_cells: StagedCells::new(device),
            work: Work::new(device),
            spare_histogram: None,
            system_sizes: Buffer::new(device),
            scanner: Scanner::new(device),
            is_usable: false,
        }
    }
}

impl<T: Real, const D: usize> Search<T, D> {
    /// Starts the settings for a search on `device`.
    pub fn builder(device: &Device) -> SearchBuilder<T, D> {
        let (domain, method) = (Domain::open(), Method::Auto);
        SearchBuilder { device: device.clone(), domain, method, fixed_methods: Vec::new(), real: PhantomData }
    }

    /// Takes new positions of one system, in the domain last given for one. Their number may change.
    ///
    /// They may lie anywhere, also outside the cell. A GPU does not wait, and sorts them for the first query that
    /// needs it.
    ///
    /// # Errors
    ///
    /// If a coordinate is not finite or is over 2^29 cell lengths away, if the positions are on another device, or if
    /// there are 2^31 or more. A GPU may leave the first two to [`Search::run`] or [`Search::check`].
    /// After an error, queries fail until an update succeeds.
    pub fn update<'a>(&mut self, positions: impl Into<Positions<'a, T, D>>) -> Result<()> {
        let Some(domain) = self.domain else {
            self.is_usable = false;
            let message =
                "the last cell was an array, which the search does not keep; use `update_in_cell` or `update_in`";
            return Err(Cause::NotReady.error("self", message));
        };
        self.take(positions.into(), None, Spaces::Domains(&[domain]))
    }

    /// As [`Search::update`], in a new domain.
    pub fn update_in<'a>(&mut self, positions: impl Into<Positions<'a, T, D>>, domain: Domain<D>) -> Result<()> {
        self.domain = Some(domain);
        self.update(positions)
    }

    /// As [`Search::update`], for many systems at once. Particle i is in `domains[systems[i]]`, and no pair crosses
    /// systems. The indices may come in any order, a system may be empty, and lists use the indices of the whole array.
    ///
    /// # Errors
    ///
    /// Also if there is not one index for each particle, or an index has no domain.
    pub fn update_batch<'a>(
        &mut self,
        positions: impl Into<Positions<'a, T, D>>,
        systems: impl Into<Values<'a, u32>>,
        domains: &[Domain<D>],
    ) -> Result<()> {
        self.take(positions.into(), Some(systems.into()), Spaces::Domains(domains))
    }

    /// As [`Search::update_in`], in a cell that may be on the device. Later updates must give their cell too.
    ///
    /// # Errors
    ///
    /// Also unless there is one cell, and as [`Domain::new`]. A GPU leaves the latter to the next wait.
    pub fn update_in_cell<'a>(&mut self, positions: impl Into<Positions<'a, T, D>>, cell: Cells<D>) -> Result<()> {
        self.domain = None;
        self.take(positions.into(), None, Spaces::Cells(cell))
    }

    /// As [`Search::update_batch`], in cells that may be on the device.
    ///
    /// # Errors
    ///
    /// Also as [`Domain::new`], with the system as the error's index. A GPU leaves that to the next wait.
    pub fn update_batch_in_cells<'a>(
        &mut self,
        positions: impl Into<Positions<'a, T, D>>,
        systems: impl Into<Values<'a, u32>>,
        cells: Cells<D>,
    ) -> Result<()> {
        self.take(positions.into(), Some(systems.into()), Spaces::Cells(cells))
    }

    fn take(&mut self, positions: Positions<T, D>, systems: Option<Values<u32>>, spaces: Spaces<D>) -> Result<()> {
        self.is_usable = false;
        self.sources.cells.clear();
        let cells = match spaces {
            Spaces::Domains(domains) => self.space.set::<T, D>(domains, systems.is_some()).map(|()| None)?,
            Spaces::Cells(cells) => {
                let cells = self.staged_cells.resident(cells)?;
                self.space.set_cells::<T, D>(cells, systems.is_some(), &mut self.sources.cells)?
            }
        };
        let (count, device) = (positions.len(), self.device.clone());
        let task = device.task(8);
        self.least_tests = (count as f64).powi(2) / self.space.batch.unwrap_or(1).max(1) as f64;
        let sorts = self.least_tests > self.method.most_tests(&self.space, count);

        let positions = Resident::new(positions, &mut self.staged.positions)?;
        let systems = resident(systems, &mut self.staged.systems, "batch")?;
        let update =
            Update { cells, system_sizes: &mut self.system_sizes, search_status: self.work.search.status_words()? };
        let input = IngestInput::all(positions, systems, true);
        task.part(1, || self.sources.ingest(input, &self.space, sorts, Some(update)))?;
        self.work.search.is_status_fresh = true;
        if let Spaces::Cells(_) = spaces {
            self.staged_cells.pass_faults_to(&mut self.sources.given)?;
        }
        self.sources.given.inherit_fault(&self.staged.positions)?;
        if self.space.batch.is_some() {
            self.sources.given.inherit_fault(&self.staged.systems)?;
        }

        self.was_update_captured = self.device.is_capturing();
        self.is_in_graph |= self.was_update_captured;
        self.system_starts.truncate(0);
        if self.space.batch.is_some() && device.is_cpu() {
            self.scanner.offsets(&self.system_sizes, &mut self.system_starts)?;
            self.least_tests = self.system_sizes.as_slice()?.iter().map(|&size| f64::from(size).powi(2)).sum();
        }
        if self.device.is_cpu() && self.sorts_for(count) && !self.may_use_grid() {
            task.part(7, || self.sources.build_tree(&self.space, true))?;
        }
        self.is_usable = true;
        Ok(())
    }

    /// The particles' indices in curve order: see [`in_curve_order`](crate::Query::in_curve_order).
    /// It is the same on every device. If there is no tree yet, this builds it and waits.
    pub fn order(&mut self) -> Result<&Buffer<u32>> {
        self.expect_usable()?;
        self.doubt_orders()?;
        self.sources.build_tree(&self.space, true)?;
        self.sources.given.check()?;
        Ok(self.sources.order().expect("a tree has an order"))
    }

    /// Returns the fault, if any, that the last update met. On a GPU it waits.
    pub fn check(&self) -> Result<()> {
        self.expect_usable().and_then(|()| self.sources.check())
    }

    /// The device that holds the search.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The number of particles.
    pub fn particle_count(&self) -> usize {
        if self.is_usable { self.sources.len() } else { 0 }
    }

    fn expect_usable(&self) -> Result<()> {
        if self.is_usable {
            return Ok(());
        }
        Err(Cause::NotReady
            .error("self", "the search has no particles, because its last update failed; update it again"))
    }
}
