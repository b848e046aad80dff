//! A run of the integrator.

use nearkin::Result;
use nearkin::dynamic::{Exchange, ExternalFunction, Leapfrog, LeapfrogOptions};
use nearkin::nbody::{Expansion, External};
use pyo3::prelude::*;

use super::gravity::{self, bodies};
use crate::arguments::{Arguments, Call};
use crate::jobs::gravity::in_our_names;
use crate::running::runner::Runner;

/// The name of a class of Python's, its mass, scale radius and scale height, and its center.
type Field = (String, [f64; 3], [f64; 3]);
/// The fields of Python's `Totals`.
type Totals = (f64, f64, f64, [f64; 3], [f64; 3], f64);

fn external((kind, [mass, radius, height], center): Field) -> External {
    match kind.as_str() {
        "NFW" => External::nfw(mass, radius),
        "Hernquist" => External::hernquist(mass, radius),
        "MiyamotoNagai" => External::miyamoto_nagai(mass, radius, height),
        _ => External::point_mass(mass),
    }
    .at(center)
}

/// Calls an `OwnField` of `_external.py`: once for room for the positions, and once for their accelerations.
fn external_function(runner: Runner, field: Py<PyAny>) -> ExternalFunction {
    Box::new(move |exchange: &mut dyn Exchange, time| {
        let called = Python::attach(|py| {
            let room = Call::new(&runner, field.bind(py).call_method1("room", (exchange.count(),))?.cast_into()?);
            let out = room.output("positions")?;
            room.copy(|| exchange.positions(out))?;
            let answer = Call::new(&runner, field.bind(py).call_method1("evaluate", (time,))?.cast_into()?);
            let accelerations = answer.array("accelerations")?;
            answer.copy(|| exchange.set_accelerations(accelerations))
        });
        called.map_err(|raised| runner.interrupt.stop_with(raised))
    })
}

#[pyclass(module = "nearkin._core")]
pub struct Simulation {
    runner: Runner,
    count: usize,
    run: Leapfrog,
}

impl Simulation {
    fn with<R: Send>(&mut self, py: Python, work: impl FnOnce(&mut Leapfrog) -> Result<R> + Send) -> PyResult<R> {
        let run = &mut self.run;
        self.runner.run(py, None, self.count, || work(run).map_err(in_our_names))
    }
}

#[pymethods]
impl Simulation {
    /// One that continues another also has what `save` fills in.
    #[new]
    fn new(runner: &Runner, arguments: Arguments) -> PyResult<Self> {
        let call = Call::new(runner, arguments);
        let (solver, (bodies, count), velocities) =
            (gravity::options(&call)?, bodies(&call)?, call.array("velocities")?);
        let externals: Vec<_> = call.get::<Vec<Field>>("fields")?.into_iter().map(external).collect();
        let rows = |name| call.optional(name, Call::slice::<[f64; 3]>);
        let options = LeapfrogOptions::new()
            .externals(&externals[..])
            .expansion(
                call.get::<Option<_>>("expansion")?.map(|(omega_matter, hubble)| Expansion::flat(omega_matter, hubble)),
            )
            .step_accuracy(call.get::<Option<f64>>("step_accuracy")?)
            .max_energy_error(call.get::<f64>("max_energy_error")?)
            .clock(call.get::<(f64, u64)>("clock")?)
            .remainders(rows("position_remainders")?.zip(rows("velocity_remainders")?).map(<[_; 2]>::from))
            .wanted_steps(call.optional("wanted_steps", Call::slice::<f64>)?.unwrap_or_default());
        let function = call.get::<Option<Py<PyAny>>>("function")?.map(|field| external_function(runner.clone(), field));
        let count = count.max(gravity::others(&call)?);
        let start = || Leapfrog::new(&runner.device, (&solver, &options), &bodies, velocities, function);
        Ok(Self { runner: runner.clone(), count, run: call.run(count, || start().map_err(in_our_names))? })
    }

    fn clock(&self) -> (f64, u64) {
        (self.run.time(), self.run.steps())
    }

    /// The `stream` among the arguments is that of an external function.
    fn advance_to(&mut self, arguments: Arguments) -> PyResult<()> {
        let (call, run) = (Call::new(&self.runner, arguments), &mut self.run);
        let time = call.get("time")?;
        call.run(self.count, || run.advance_to(time).map_err(in_our_names))
    }

    /// Fills in any of `positions`, `velocities` and `potentials`.
    fn fetch(&mut self, arguments: Arguments) -> PyResult<()> {
        let (call, run) = (Call::new(&self.runner, arguments), &mut self.run);
        let [positions, velocities, potentials] =
            ["positions", "velocities", "potentials"].map(|name| call.optional(name, Call::output));
        let (positions, velocities, potentials) = (positions?, velocities?, potentials?);
        call.run(self.count, || {
            positions.map_or(Ok(()), |out| run.positions(out))?;
            velocities.map_or(Ok(()), |out| run.velocities(out))?;
            potentials.map_or(Ok(()), |out| run.potentials(out)).map_err(in_our_names)
        })
    }

    fn totals(&mut self, py: Python) -> PyResult<Totals> {
        let all = self.with(py, Leapfrog::totals)?;
        Ok((
            all.kinetic_energy(),
            all.potential_energy(),
            all.external_energy(),
            all.momentum(),
            all.angular_momentum(),
            all.balance(),
        ))
    }

    /// Fills in the host arrays `position_remainders`, `velocity_remainders` and `wanted_steps`, and says whether there
    /// were such steps.
    fn save(&mut self, arguments: Arguments) -> PyResult<bool> {
        let (remainders, steps) = self.with(arguments.py(), |run| Ok((run.remainders()?, run.wanted_steps()?)))?;
        let call = Call::new(&self.runner, arguments);
        let all = [remainders[0].as_flattened(), remainders[1].as_flattened(), &steps];
        for (name, values) in ["position_remainders", "velocity_remainders", "wanted_steps"].into_iter().zip(all) {
            let out = call.output(name)?;
            call.copy(|| out.fill_with(|at| values.get(at).copied().unwrap_or(0.0)))?;
        }
        Ok(!steps.is_empty())
    }
}
