//! A gravity solver with its field, in a precision that is chosen at run time.

use nearkin_kernels::Result;
use nearkin_nbody::{self as nbody, Bodies, Combine, Field, Method, Query, Report, Softening};
use pyo3::prelude::*;

use crate::array::{Array, Float, Output};
use crate::runner::{Runner, Stream, exception};

/// The tolerance, the opening angle that replaces it, the method, G, and whether to audit and to be reproducible.
#[derive(FromPyObject)]
struct Settings(f64, Option<f64>, String, f64, bool, bool);

/// Positions, masses, whether the softening is the spline, its length for all or else for each, and whether a pair takes
/// the mean of its lengths.
#[derive(FromPyObject)]
struct Masses(Array, Array, bool, f64, Option<Array>, bool);

/// Separate points, or indices of particles.
#[derive(FromPyObject)]
struct Targets(Option<Array>, Option<Array>);

/// The accelerations and the potentials.
#[derive(FromPyObject)]
struct Outputs(Output, Output);

trait AnyGravity: Send + Sync {
    fn run(&mut self, runner: &Runner, masses: &Masses, targets: &Targets, outputs: &Outputs) -> Result<Report>;
}

fn boxed<T: Float>(runner: &Runner, settings: Settings) -> Result<Box<dyn AnyGravity>> {
    let Settings(tolerance, angle, method, constant, audit, reproducible) = settings;
    let method = match method.as_str() {
        "direct" => Method::Direct,
        "tree" => Method::Tree,
        _ => Method::Auto,
    };
    let builder = nbody::Gravity::<T>::builder(&runner.device).method(method).constant(constant).tolerance(tolerance);
    let builder = angle.into_iter().fold(builder, nbody::GravityBuilder::opening_angle);
    Ok(Box::new((builder.audit(audit).reproducible(reproducible).build()?, Field::new(&runner.device))))
}

impl<T: Float> AnyGravity for (nbody::Gravity<T>, Field<T>) {
    fn run(&mut self, runner: &Runner, masses: &Masses, targets: &Targets, outputs: &Outputs) -> Result<Report> {
        let ((gravity, field), Outputs(accelerations, potentials)) = (self, outputs);
        let Masses(positions, masses, is_spline, length, lengths, takes_mean) = masses;
        let softening = match (is_spline, lengths) {
            (false, None) => Softening::plummer(*length),
            (true, None) => Softening::spline(*length),
            (false, Some(lengths)) => Softening::plummer_each(lengths.values(runner)?),
            (true, Some(lengths)) => Softening::spline_each(lengths.values(runner)?),
        };
        let softening = softening.combine(if *takes_mean { Combine::Mean } else { Combine::Larger });
        let query = match targets {
            Targets(Some(points), _) => Query::points(points.positions(runner)?),
            Targets(_, Some(indices)) => Query::indices(indices.values(runner)?),
            _ => Query::all(),
        };
        let query = match (accelerations.is_wanted(), potentials.is_wanted()) {
            (true, true) => query,
            (false, true) => query.potentials_only(),
            (_, false) => query.accelerations_only(),
        };
        let bodies = Bodies::new(positions.positions(runner)?, masses.values(runner)?, softening);
        let report = gravity.run(&bodies, &query, field)?;
        accelerations.receive(runner, field.accelerations())?;
        potentials.receive(runner, field.potentials()).map(|()| report)
    }
}

#[pyclass(module = "nearkin._core")]
pub struct Gravity {
    runner: Runner,
    inner: Box<dyn AnyGravity>,
}

#[pymethods]
impl Gravity {
    #[new]
    fn new(runner: &Runner, is_float64: bool, settings: Settings) -> PyResult<Self> {
        let inner = if is_float64 { boxed::<f64>(runner, settings) } else { boxed::<f32>(runner, settings) };
        Ok(Self { runner: runner.clone(), inner: inner.map_err(exception)? })
    }

    /// Gives the method that ran, the error found and the passes.
    fn run(
        &mut self,
        py: Python,
        stream: Stream,
        masses: Masses,
        targets: Targets,
        outputs: Outputs,
    ) -> PyResult<(&'static str, Option<f64>, usize)> {
        let Self { runner, inner } = self;
        let count = masses.0.rows() + targets.0.as_ref().or(targets.1.as_ref()).map_or(0, Array::rows);
        let report = runner.run(py, stream, count, || inner.run(runner, &masses, &targets, &outputs))?;
        Ok((if report.method() == Method::Tree { "tree" } else { "direct" }, report.error(), report.passes()))
    }
}
