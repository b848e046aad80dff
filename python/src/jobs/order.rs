//! The order of particles along a curve.

use nearkin::dynamic;
use nearkin::sfc::Curve;
use pyo3::prelude::*;

use crate::arguments::array::{Array, Output};
use crate::arguments::words::Word;
use crate::errors::exception;
use crate::running::runner::{Runner, Stream};

#[pyclass(module = "nearkin._core")]
pub struct CurveOrder {
    runner: Runner,
    order: dynamic::CurveOrder,
}

#[pymethods]
impl CurveOrder {
    #[new]
    fn new(py: Python, runner: &Runner, dimensions: usize, curve: Word<Curve>) -> PyResult<Self> {
        let order = dynamic::CurveOrder::new(&runner.device, dimensions, curve.0);
        Ok(Self { runner: runner.clone(), order: order.map_err(|error| exception(py, error))? })
    }

    fn sort(&mut self, py: Python, stream: Stream, positions: Array, out: Output) -> PyResult<()> {
        let Self { runner, order } = self;
        runner.run(py, stream, positions.rows(), || order.sort(positions.view(runner)?, out.view(runner)?))
    }
}
