//! The domain of a search, or the domains of its batch.

use nearkin_kernels::host::reserve;
use nearkin_kernels::source::ConstPtr;
use nearkin_kernels::{Buffer, Cause, Real, Result, scratch};
use nearkin_sfc::Domain;
use nearkin_sfc::space::Lattice;

use super::cells::{CellArgs, Cells, CheckedCell, cell_args, make_domains};
use super::fault::IMAGE_LIMIT;
use super::range::is_tiny;

scratch! {
    #[derive(Debug)]
    pub(crate) struct Space {
        /// One for each system, or none if the host knows that every system is open.
        pub lattices: Buffer<Lattice>,
        /// A copy of `lattices` on the host, so that an unchanged cell is not checked and sent again. It is empty if
        /// a kernel has made them.
        known: Vec<Lattice> = Vec::new(),
        /// The number of systems, if this is a batch.
        pub batch: Option<usize> = None,
        /// Whether a cell has an entry that is [tiny](is_tiny) in float64.
        pub has_tiny_entry: bool = false,
    }
}

impl Space {
    pub fn set<T: Real, const D: usize>(&mut self, domains: &[Domain<D>], is_batch: bool) -> Result<()> {
        self.batch = is_batch.then_some(domains.len());
        let is_periodic = domains.iter().any(|domain| domain.lattice().is_periodic());
        let lattices = domains[..if is_periodic { domains.len() } else { 0 }].iter().map(Domain::lattice);
        // A lattice follows from its cell.
        let is_known = lattices.clone().map(|lattice| &lattice.cell).eq(self.known.iter().map(|lattice| &lattice.cell));
        if !is_known || self.lattices.len() != self.known.len() {
            lattices.clone().try_for_each(Lattice::check_range::<T>)?;
            self.known.clear();
            reserve(&mut self.known, lattices.len())?;
            self.known.extend(lattices);
            self.has_tiny_entry =
                self.known.iter().flat_map(|lattice| lattice.cell.as_flattened()).any(|&x| is_tiny(x));
            self.lattices.write(&self.known).inspect_err(|_| self.lattices.truncate(0))?;
        }
        Ok(())
    }

    /// As [`Space::set`], for `cells` that are resident. A GPU leaves them to `ingest`, with their faults in `checked`.
    pub fn set_cells<T: Real, const D: usize>(
        &mut self,
        cells: Cells<D>,
        is_batch: bool,
        checked: &mut Buffer<CheckedCell>,
    ) -> Result<Option<CellArgs>> {
        if cells.open.is_some() {
            let batch = Some(cells.count(is_batch)?).filter(|_| is_batch);
            return self.set::<T, D>(&[], false).map(|()| self.batch = batch).map(|()| None);
        }
        if self.lattices.device().is_cpu() {
            return self.set::<T, D>(&make_domains::<T, D>(cells, is_batch)?, is_batch).map(|()| None);
        }
        self.known.clear();
        let args = cell_args(cells, is_batch, checked, &mut self.lattices)?;
        (self.batch, self.has_tiny_entry) = (is_batch.then_some(self.lattices.len()), false);
        Ok(Some(args))
    }

    /// Whether any system may be.
    pub fn is_periodic(&self) -> bool {
        !self.lattices.is_empty()
    }

    /// Whether the kernels must be those for a periodic space or a batch.
    pub fn is_general(&self) -> bool {
        self.is_periodic() || self.batch.is_some()
    }

    /// The lattice of a search that is no batch, if it is periodic and the host knows it.
    pub fn only_lattice(&self) -> Option<&Lattice> {
        self.known.first().filter(|_| self.batch.is_none())
    }

    /// Null unless only kernels know the lattices. Then the two methods below take them for open.
    pub fn unchecked_lattices(&self) -> ConstPtr<Lattice> {
        if self.known.is_empty() { self.lattices.ptr_or_null().into() } else { ConstPtr::NULL }
    }

    /// The most images that a radius reaches around the origin in any cell, unless they are too many in one.
    pub fn images_within(&self, radius: f64) -> Option<u32> {
        let of = |lattice: &Lattice| lattice.count_images(lattice.images_near([0.0; 3], radius, [0; 3]));
        self.known.iter().try_fold(1, |most, lattice| Some(of(lattice)?.max(most)))
    }

    /// Refuses, by its value, a radius for all that the one cell could not take. Kernels find the other such cases.
    pub fn check_reach(&self, radius: f64) -> Result<()> {
        if self.known.len() == 1 && self.images_within(radius).is_none() {
            return Err(Cause::OverLimit
                .error("cutoff", format!("the radius {radius:?} {IMAGE_LIMIT}; check the units of both")));
        }
        Ok(())
    }
}
