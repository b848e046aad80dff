//! Cells and periodic axes, as domains.

use nearkin_kernels::host::reserve;
use nearkin_kernels::{Device, Error, Result, invalid};
use nearkin_sfc::Domain;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

/// Reducing this many cells takes some milliseconds.
const SYSTEMS_PER_CHECK: usize = 1 << 12;

/// For each system, the bytes of the cell in float64, and one for each axis that says whether it is periodic.
#[derive(FromPyObject)]
pub struct Cells(PyBackedBytes, PyBackedBytes);

/// A domain for each system. Without cells, there is one open system.
pub fn domains<const D: usize>(device: &Device, cells: Option<&Cells>) -> Result<Vec<Domain<D>>> {
    let Some(Cells(vectors, axes)) = cells else { return Ok(vec![Domain::open()]) };
    let (vectors, (axes, _)) = (vectors.chunks_exact(size_of::<[[f64; D]; D]>()), axes.as_chunks::<D>());
    let domain = |(system, (cell, periodic)): (usize, (_, &[u8; D]))| {
        let name = || if axes.len() > 1 { format!("cell[{system}]") } else { "cell".to_owned() };
        Domain::new(bytemuck::pod_read_unaligned(cell), periodic.map(|flag| flag != 0))
            .map_err(|error| Error::new(error.kind(), format!("{}: {error}", name())))
    };
    let mut domains = Vec::new();
    reserve(&mut domains, axes.len())?;
    vectors.zip(axes).enumerate().try_for_each(|system| {
        if system.0 % SYSTEMS_PER_CHECK == SYSTEMS_PER_CHECK - 1 {
            device.checkpoint()?;
        }
        domain(system).map(|domain| domains.push(domain))
    })?;
    Ok(domains)
}

/// The domain of a single system.
pub fn domain<const D: usize>(device: &Device, cells: Option<&Cells>) -> Result<Domain<D>> {
    domains(device, cells)?.pop().ok_or_else(|| invalid("cell: there is none"))
}
