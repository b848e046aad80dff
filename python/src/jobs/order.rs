//! The order of particles along a curve.

use nearkin::dynamic;
use nearkin::sfc::Curve;
use pyo3::prelude::*;

use crate::arguments::{Arguments, Call};
use crate::errors::exception;
use crate::running::runner::Runner;

#[pyclass(module = "nearkin._core")]
pub struct CurveOrder(Runner, dynamic::CurveOrder);

#[pymethods]
impl CurveOrder {
    #[new]
    fn new(runner: &Runner, arguments: Arguments) -> PyResult<Self> {
        let call = Call::new(runner, arguments);
        let curve = call.word("curve", &[("hilbert", Curve::Hilbert), ("morton", Curve::Morton)])?;
        let order = dynamic::CurveOrder::new(&runner.device, call.get("dimensions")?, curve);
        Ok(Self(runner.clone(), order.map_err(exception)?))
    }

    fn sort(&mut self, arguments: Arguments) -> PyResult<()> {
        let (call, order) = (Call::new(&self.0, arguments), &mut self.1);
        let (positions, out) = (call.array("positions")?, call.output("order")?);
        call.run(positions.rows(), || order.sort(positions, out))
    }
}
