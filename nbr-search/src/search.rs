//! The particles to search among.

use std::marker::PhantomData;

use nearkin_kernels::data::Resident;
use nearkin_kernels::{Buffer, Device, Positions, Real, Result, Values, invalid};
use nearkin_sfc::Domain;
use nearkin_warp_prims::Scanner;

use crate::cloud::{Cloud, Intake, resident};
use crate::plan::Outcome;
use crate::prepare::Scratch;
use crate::range::Squares;
use crate::space::Space;
use crate::{NeighborList, Query};

/// How a search finds the pairs of a list by radius. They are the same either way.
///
/// The nearest, sums and histograms always use the tree.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Method {
    /// Whichever is faster for the numbers of particles and targets.
    #[default]
    Auto,
    /// Sort the particles along a curve, and walk an octree.
    Tree,
    /// Test each target against every particle of its system.
    BruteForce,
}

impl Method {
    /// Whether to use the tree, where brute force would make this many `tests` for this many `targets`.
    pub(crate) fn uses_tree(self, device: &Device, tests: f64, targets: usize) -> bool {
        // A tree pays once it saves this many tests for each target, and the work outweighs the cost of starting one.
        // On a GPU, brute force does as much for each target as in thousands of tests.
        let targets = targets as f64;
        match self {
            Self::Auto if device.is_cpu() => tests > 3e3 + 80.0 * targets,
            Self::Auto => tests > 200.0 * targets && tests + 2600.0 * targets > 1.2e8,
            Self::Tree => true,
            Self::BruteForce => false,
        }
    }
}

/// A set of particles, ready for [queries](Query), on a [`Device`].
///
/// It keeps its own copy of the positions, so yours may change at once. It also keeps its scratch: once sizes settle,
/// updates and queries allocate no buffers.
#[derive(Debug)]
pub struct Search<T, const D: usize> {
    pub(crate) device: Device,
    pub(crate) method: Method,
    pub(crate) domain: Domain<D>,
    pub(crate) space: Space,
    pub(crate) sources: Cloud<T, D>,
    /// In a batch, the first place of each system, and then the number of particles.
    pub(crate) system_starts: Buffer<u64>,
    /// The tests that brute force makes for an average particle, or at most.
    pub(crate) tests_per_target: f64,
    pub(crate) scratch: Scratch<T, D>,
    system_sizes: Buffer<u32>,
    scanner: Scanner,
    is_usable: bool,
}

static_assertions::assert_impl_all!(Search<f32, 3>: Send, Sync);

/// The settings of a [`Search`].
#[derive(Clone, Debug)]
#[must_use]
pub struct SearchBuilder<T, const D: usize> {
    device: Device,
    domain: Domain<D>,
    method: Method,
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

    fn unbuilt(&self) -> Search<T, D> {
        let device = &self.device;
        Search {
            device: device.clone(),
            method: self.method,
            domain: self.domain,
            space: Space::new(device),
            sources: Cloud::new(device, "particle"),
            system_starts: Buffer::new(device),
            tests_per_target: 0.0,
            scratch: Scratch::new(device),
            system_sizes: Buffer::new(device),
            scanner: Scanner::new(device),
            is_usable: false,
        }
    }
}

impl<T: Real, const D: usize> Search<T, D> {
    /// Starts the settings for a search on `device`.
    pub fn builder(device: &Device) -> SearchBuilder<T, D> {
        SearchBuilder { device: device.clone(), domain: Domain::open(), method: Method::Auto, real: PhantomData }
    }

    /// Takes new positions of one system, in the domain last given for one. Their number may change.
    ///
    /// They may lie anywhere, also outside the cell. On a GPU this waits once if it builds a tree.
    ///
    /// # Errors
    ///
    /// If a coordinate is not finite or is over 2^29 cell lengths away, if the positions are on another device, or if
    /// there are 2^31 or more. A GPU may leave the first two to [`Search::run`] or [`Search::check`].
    /// After an error, queries fail until an update succeeds.
    pub fn update<'a>(&mut self, positions: impl Into<Positions<'a, T, D>>) -> Result<()> {
        self.take(positions.into(), None, &[self.domain])
    }

    /// As [`Search::update`], in a new domain.
    pub fn update_in<'a>(&mut self, positions: impl Into<Positions<'a, T, D>>, domain: Domain<D>) -> Result<()> {
        self.domain = domain;
        self.update(positions)
    }

    /// As [`Search::update`], for many systems at once. Particle i is in `domains[systems[i]]`, and no pair crosses
    /// systems. The indices may come in any order, a system may be empty, and lists use the indices of the whole array.
    ///
    /// On a GPU, a large batch waits once more, to choose the method.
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
        self.take(positions.into(), Some(systems.into()), domains)
    }

    fn take(&mut self, positions: Positions<T, D>, systems: Option<Values<u32>>, domains: &[Domain<D>]) -> Result<()> {
        self.is_usable = false;
        self.space.set::<T, D>(domains, systems.is_some())?;
        let (count, task) = (positions.len(), self.device.task(8));
        let uses_tree =
            |tests_per_target: f64| self.method.uses_tree(&self.device, tests_per_target * count as f64, count);

        let positions = Resident::new(positions, &mut self.scratch.positions)?;
        let systems = resident(systems, &mut self.scratch.systems, "the array of batch indices")?;
        let least_tests = (count / domains.len().max(1)) as f64;
        let sizes = systems.is_some().then_some(&mut self.system_sizes);
        let intake = Intake::all(positions, systems, true);
        task.part(1, || self.sources.ingest(intake, &self.space, uses_tree(least_tests), sizes))?;
        self.sources.given.inherit_fault(&self.scratch.positions)?;
        if self.space.batch.is_some() {
            self.sources.given.inherit_fault(&self.scratch.systems)?;
        }

        self.tests_per_target = count as f64;
        self.system_starts.truncate(0);
        if self.space.batch.is_some() {
            self.scanner.offsets(&self.system_sizes, &mut self.system_starts)?;
            if uses_tree(self.tests_per_target) != uses_tree(least_tests) {
                let tests: f64 = self.system_sizes.to_vec()?.iter().map(|&size| f64::from(size).powi(2)).sum();
                self.tests_per_target = tests / count as f64;
            }
        }
        if uses_tree(self.tests_per_target) {
            task.part(7, || self.sources.build_tree(&self.space))?;
        }
        self.is_usable = true;
        Ok(())
    }

    /// Finds, for each target, every particle that `query` selects.
    ///
    /// A pair exactly one radius apart is left out; coincident particles are neighbors. Indices refer to the order in
    /// which you gave the positions. The order within a row is the same on every run, but unspecified unless the query
    /// is for the nearest.
    ///
    /// Overwrites `out`, growing it when needed, so no row is ever cut short. On a GPU this waits once, to learn the
    /// total, and again if the list has to grow, if some rows are very long, or to sort targets of its own.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidInput`](crate::ErrorKind::InvalidInput) if a radius is negative, not finite or reaches over
    /// 2^24 periodic images, if an index is out of range, if the query's parts do not fit together, or if the result
    /// depends on a distance whose square overflows or underflows.
    /// [`ErrorKind::OutOfMemory`](crate::ErrorKind::OutOfMemory) gives the size of a list that does not fit, or a lower
    /// bound on it. After an error `out` is empty, and the search stays usable.
    pub fn run(&mut self, query: &Query<T, D>, out: &mut NeighborList<T, D>) -> Result<()> {
        let run = if query.form.most.is_some() { crate::nearest::run } else { crate::run::run };
        let uses_distances = !query.form.counts_only && (query.form.distances || query.form.most.is_some());
        let squares = if uses_distances { Squares::InFloat64 } else { Squares::Unused };
        self.device
            .expect_same(out.device(), "the list")
            .and_then(|()| self.answer(query, squares, |search| run(search, query, out)))
            .inspect_err(|_| out.clear())
    }

    /// For each place along the curve, the index of the particle there: see [`Query::in_curve_order`].
    /// It is the same on every device. If there is no tree yet, this builds it and waits.
    pub fn order(&mut self) -> Result<&Buffer<u32>> {
        self.expect_usable()?;
        self.sources.build_tree(&self.space)?;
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

    /// Runs `work`, which serves `query`, as one task. It fails if an array of the query had a fault, or if the
    /// `squares` in the result may have underflowed.
    pub(crate) fn answer(
        &mut self,
        query: &Query<T, D>,
        squares: Squares,
        work: impl FnOnce(&mut Self) -> Result<Outcome>,
    ) -> Result<()> {
        let device = self.device.clone();
        let task = device.task(1);
        self.scratch.begin_query()?;
        let outcome = task.part(1, || work(self));
        let outcome = self.scratch.check_arrays().and(outcome)?;
        if squares.may_underflow::<T>() && outcome.has_tiny_coordinate && outcome.longest_row > 0 {
            self.refuse_underflow(query)?;
        }
        Ok(())
    }

    pub(crate) fn expect_usable(&self) -> Result<()> {
        if self.is_usable {
            return Ok(());
        }
        Err(invalid("the search has no particles, because its last update failed; update it again"))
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
