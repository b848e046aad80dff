//! A gravity solver.

use nearkin::dynamic::{self, FieldParts, GravityOptions, Law, Precision, Softening};
use nearkin::nbody::{Combine, Method};
use nearkin::{Error, Result};
use pyo3::prelude::*;

use crate::arguments::array::{Array, Output};
use crate::arguments::targets::Targets;
use crate::arguments::words::Word;
use crate::errors::{exception, renamed};
use crate::running::runner::{Runner, Stream};

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Options {
    tolerance: f64,
    opening_angle: Option<f64>,
    method: Word<Method>,
    constant: f64,
    audit: bool,
    reproducible: bool,
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Bodies {
    positions: Array,
    masses: Array,
    law: Word<Law>,
    /// The softening of all, unless there are `lengths` for each.
    length: f64,
    lengths: Option<Array>,
    combine: Word<Combine>,
}

impl Bodies {
    fn view<'a>(&'a self, runner: &'a Runner) -> Result<dynamic::Bodies<'a>> {
        let softening = match &self.lengths {
            Some(lengths) => Softening::Each(lengths.view(runner)?),
            None => Softening::All(self.length),
        };
        let bodies = dynamic::Bodies::new(self.positions.view(runner)?, self.masses.view(runner)?, softening);
        Ok(bodies.law(self.law.0).combine(self.combine.0))
    }
}

/// The fields of Python's `GravityReport`.
#[derive(IntoPyObject)]
struct Report {
    method: &'static str,
    error: Option<f64>,
    passes: usize,
}

fn in_our_names(error: Error) -> Error {
    renamed(error, "constant", "G")
}

#[pyclass(module = "nearkin._core")]
pub struct Gravity {
    runner: Runner,
    gravity: dynamic::Gravity,
}

#[pymethods]
impl Gravity {
    #[new]
    fn new(py: Python, runner: &Runner, dtype: Word<Precision>, options: Options) -> PyResult<Self> {
        let options = GravityOptions::new()
            .tolerance(options.tolerance)
            .opening_angle(options.opening_angle)
            .method(options.method.0)
            .constant(options.constant)
            .audit(options.audit)
            .reproducible(options.reproducible);
        let gravity = dynamic::Gravity::new(&runner.device, dtype.0, &options);
        Ok(Self { runner: runner.clone(), gravity: gravity.map_err(|error| exception(py, in_our_names(error)))? })
    }

    fn run(
        &mut self,
        py: Python,
        stream: Stream,
        bodies: Bodies,
        targets: Option<Targets>,
        accelerations: Option<Output>,
        potentials: Option<Output>,
    ) -> PyResult<Report> {
        let (Self { runner, gravity }, targets) = (self, targets.unwrap_or_default());
        let parts = match (&accelerations, &potentials) {
            (Some(_), Some(_)) => FieldParts::Both,
            (None, Some(_)) => FieldParts::Potentials,
            (_, None) => FieldParts::Accelerations,
        };
        runner.run(py, stream, bodies.positions.rows() + targets.count(), || {
            let report = gravity.run(&bodies.view(runner)?, &targets.view(runner)?, parts).map_err(in_our_names)?;
            accelerations.iter().try_for_each(|out| gravity.accelerations(out.view(runner)?))?;
            potentials.iter().try_for_each(|out| gravity.potentials(out.view(runner)?))?;
            let method = if report.method() == Method::Tree { "tree" } else { "direct" };
            Ok(Report { method, error: report.error(), passes: report.passes() })
        })
    }
}
