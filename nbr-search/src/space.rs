//! The domain of a search, or the domains of its batch.

use nearkin_kernels::internal::{BufferExt, invalid};
use nearkin_kernels::{Buffer, Device, Real, Result};
use nearkin_sfc::Domain;
use nearkin_sfc::internal::{Lattice, lattice_of};

use crate::fault::IMAGE_LIMIT;

#[derive(Debug)]
pub(crate) struct Space {
    /// One for each system, or none if every system is open.
    pub lattices: Buffer<Lattice>,
    /// A copy of `lattices` on the host, so that an unchanged cell is not sent again.
    known: Vec<Lattice>,
    /// The number of systems, if this is a batch.
    pub batch: Option<usize>,
}

impl Space {
    pub fn new(device: &Device) -> Self {
        Self { lattices: Buffer::new(device), known: Vec::new(), batch: None }
    }

    pub fn set<T: Real, const D: usize>(&mut self, domains: &[Domain<D>], is_batch: bool) -> Result<()> {
        domains.iter().try_for_each(|domain| lattice_of(domain).check_range::<T>())?;
        self.batch = is_batch.then_some(domains.len());
        let is_periodic = domains.iter().any(|domain| lattice_of(domain).is_periodic());
        let lattices = domains[..if is_periodic { domains.len() } else { 0 }].iter().map(lattice_of);
        if !lattices.clone().eq(&self.known) || self.lattices.len() != self.known.len() {
            self.known.clear();
            self.known.extend(lattices);
            self.lattices.write(&self.known).inspect_err(|_| self.lattices.truncate(0))?;
        }
        Ok(())
    }

    pub fn is_periodic(&self) -> bool {
        !self.known.is_empty()
    }

    /// Refuses, by its value, a radius for all that the one cell could not take. Kernels find the other such cases.
    pub fn check_reach(&self, radius: f64) -> Result<()> {
        match &self.known[..] {
            [lattice] if lattice.count_images(lattice.images_near([0.0; 3], radius, [0; 3])).is_none() => {
                Err(invalid(format!("the radius {radius:?} {IMAGE_LIMIT}; check the units of both")))
            }
            _ => Ok(()),
        }
    }
}
