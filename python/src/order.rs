//! The order of particles along a curve, in a number of dimensions that is chosen at run time.

use nearkin_kernels::{Result, invalid};
use nearkin_sfc::{Curve, CurveOrder};
use pyo3::prelude::*;

use crate::array::{Array, Output};
use crate::runner::{Runner, Stream, exception};

trait AnyOrder: Send + Sync {
    fn run(&mut self, runner: &Runner, is_float64: bool, positions: &Array, output: &Output) -> Result<()>;
}

impl<const D: usize> AnyOrder for CurveOrder<u64, D> {
    fn run(&mut self, runner: &Runner, is_float64: bool, positions: &Array, output: &Output) -> Result<()> {
        match is_float64 {
            true => self.sort(positions.positions::<f64, D>(runner)?)?,
            false => self.sort(positions.positions::<f32, D>(runner)?)?,
        }
        output.receive(runner, self.order())
    }
}

#[pyclass(module = "nearkin._core")]
pub struct Order {
    runner: Runner,
    is_float64: bool,
    inner: Box<dyn AnyOrder>,
}

#[pymethods]
impl Order {
    #[new]
    fn new(runner: &Runner, is_float64: bool, dimensions: usize, is_hilbert: bool) -> PyResult<Self> {
        let (device, curve) = (&runner.device, if is_hilbert { Curve::Hilbert } else { Curve::Morton });
        let inner: Box<dyn AnyOrder> = match dimensions {
            1 => Box::new(CurveOrder::<u64, 1>::new(device, curve)),
            2 => Box::new(CurveOrder::<u64, 2>::new(device, curve)),
            3 => Box::new(CurveOrder::<u64, 3>::new(device, curve)),
            _ => return Err(exception(invalid(format!("there is no curve in {dimensions} dimensions")))),
        };
        Ok(Self { runner: runner.clone(), is_float64, inner })
    }

    fn run(&mut self, py: Python, stream: Stream, positions: Array, output: Output) -> PyResult<()> {
        let Self { runner, is_float64, inner } = self;
        runner.run(py, stream, positions.rows(), || inner.run(runner, *is_float64, &positions, &output))
    }
}
