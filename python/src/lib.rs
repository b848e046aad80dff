//! `nearkin._core`, the compiled half of the Python module.
//!
//! The Python half, in `nearkin/`, checks arguments, converts arrays and makes each result in the caller's own library.
//! This half gets them all as DLPack capsules, releases the GIL and calls the crates. `_core.pyi` lists what it offers.

mod array;
mod domain;
mod gravity;
mod interrupt;
mod order;
mod pair_list;
mod runner;
mod search;
mod threads;

use pyo3::prelude::*;

/// Arrays are read in place while the GIL is released, but `threads` relies on it across a fork.
#[pymodule(gil_used = true)]
fn _core(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<runner::Runner>()?;
    module.add_class::<search::Search>()?;
    module.add_class::<gravity::Gravity>()?;
    module.add_class::<order::Order>()?;
    module.add_class::<pair_list::PairList>()?;
    module.add_function(wrap_pyfunction!(array::fits_on_host, module)?)
}
