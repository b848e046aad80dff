//! Cells, and the domains that they make.

use std::array::from_fn;

use nearkin_kernels::host::reserve;
use nearkin_kernels::{Device, Result};
use nearkin_sfc::Domain;

use crate::dynamic::dispatch::{ByDimensions, by_dimensions};

/// Reducing this many cells takes some milliseconds.
const CELLS_PER_CHECKPOINT: usize = 1 << 12;

/// The arguments of [`Domain::new`], in any dimensions. The call that uses them checks them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cell {
    vectors: [[f64; 3]; 3],
    periodic: [bool; 3],
}

impl Cell {
    /// Open space.
    pub const OPEN: Self = Self::new([[0.0; 3]; 3], [false; 3]);

    /// One vector a row, periodic along the marked ones. In D dimensions only the first D rows and columns count.
    pub const fn new(vectors: [[f64; 3]; 3], periodic: [bool; 3]) -> Self {
        Self { vectors, periodic }
    }

    /// Returns the error that a call in these `dimensions` would give for this cell.
    pub fn check(&self, dimensions: usize) -> Result<()> {
        let _: ByDimensions<Domain<1>, Domain<2>, Domain<3>> = by_dimensions!(new dimensions => self.domain()?);
        Ok(())
    }

    /// The typed domain.
    pub fn domain<const D: usize>(&self) -> Result<Domain<D>> {
        if *self == Self::OPEN {
            return Ok(Domain::open());
        }
        Domain::new(from_fn(|row| from_fn(|axis| self.vectors[row][axis])), from_fn(|row| self.periodic[row]))
    }

    /// The domains of a batch. An error's index is that of the system.
    pub(crate) fn domains<const D: usize>(device: &Device, cells: &[Self]) -> Result<Vec<Domain<D>>> {
        let mut domains = Vec::new();
        reserve(&mut domains, cells.len())?;
        for (system, cell) in cells.iter().enumerate() {
            if (system + 1).is_multiple_of(CELLS_PER_CHECKPOINT) {
                device.checkpoint()?;
            }
            domains.push(cell.domain().map_err(|error| error.at(system as u64))?);
        }
        Ok(domains)
    }
}
