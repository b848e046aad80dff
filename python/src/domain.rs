//! Cells and periodic axes, as domains.

use nearkin_kernels::internal::invalid;
use nearkin_kernels::{Error, Result};
use nearkin_sfc::Domain;
use pyo3::prelude::*;

use crate::array::Array;

/// For each system, the cell in float64 and a byte for each axis that says whether it is periodic.
#[derive(FromPyObject)]
pub struct Cells(Array, Array);

/// A domain for each system. Without cells, there is one open system.
pub fn domains<const D: usize>(cells: Option<&Cells>) -> Result<Vec<Domain<D>>> {
    let Some(Cells(vectors, axes)) = cells else { return Ok(vec![Domain::open()]) };
    let (vectors, axes) = (vectors.slice::<[[f64; D]; D]>()?, axes.slice::<[u8; D]>()?);
    let domain = |(system, (&cell, periodic)): (usize, (_, &[u8; D]))| {
        let name = || if vectors.len() > 1 { format!("cell[{system}]") } else { "cell".to_owned() };
        Domain::new(cell, periodic.map(|flag| flag != 0))
            .map_err(|error| Error::new(error.kind(), format!("{}: {error}", name())))
    };
    vectors.iter().zip(axes).enumerate().map(domain).collect()
}

/// The domain of a single system.
pub fn domain<const D: usize>(cells: Option<&Cells>) -> Result<Domain<D>> {
    domains(cells)?.pop().ok_or_else(|| invalid("cell: there is none"))
}
