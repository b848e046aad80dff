//! A neighbor search.

use nearkin::Result;
use nearkin::dynamic::{self, PairOutputs, Query, Radius, Targets};
use nearkin::nbr_search::{Method, Rule};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::PyBytes;

use crate::arguments::{Arguments, Call};
use crate::errors::{CELLS, exception, renamed};
use crate::running::runner::Runner;

/// Exporting this many pairs takes about as long as searching around one particle.
const PAIRS_PER_PARTICLE: usize = 128;

const RULES: [(&str, Rule); 5] =
    [("target", Rule::Target), ("source", Rule::Source), ("mean", Rule::Mean), ("max", Rule::Max), ("sum", Rule::Sum)];

/// Takes the call's `positions`, if it has any, and then does `work` for its targets. A query that brings its particles
/// along saves a small search a second call.
fn after_update<R: Send>(
    call: &Call,
    search: &mut dynamic::Search,
    work: impl FnOnce(&mut dynamic::Search, Targets) -> Result<R> + Send,
) -> PyResult<R> {
    let (targets, target_count) = call.targets()?;
    let Some(positions) = call.optional("positions", Call::array)? else {
        return call.run(search.particle_count() + target_count, || work(search, targets));
    };
    let (cells, batch) = (call.cells(positions.columns())?, call.optional("batch", Call::array)?);
    let name_cells = |error| renamed(error, "cell", if cells.len() > 1 { CELLS } else { "cell" });
    call.run(positions.rows() + target_count, || {
        match batch {
            Some(batch) => search.update_batch(positions, batch, &cells).map_err(name_cells)?,
            None => search.update(positions, &cells[0])?,
        }
        work(search, targets)
    })
}

#[pyclass(module = "nearkin._core")]
pub struct Search(Runner, dynamic::Search);

#[pymethods]
impl Search {
    #[new]
    fn new(runner: &Runner, arguments: Arguments) -> PyResult<Self> {
        let call = Call::new(runner, arguments);
        let search = dynamic::Search::new(&runner.device, call.precision()?, call.get("dimensions")?, Method::Auto);
        Ok(Self(runner.clone(), search.map_err(exception)?))
    }

    fn update(&mut self, arguments: Arguments) -> PyResult<()> {
        after_update(&Call::new(&self.0, arguments), &mut self.1, |_, _| Ok(()))
    }

    /// The radius is one `cutoff`, or `radii` for each with their `rule`. Gives the numbers of rows and of pairs.
    fn run(&mut self, arguments: Arguments) -> PyResult<(usize, u64)> {
        let call = Call::new(&self.0, arguments);
        let radius = match call.get("cutoff")? {
            Some(cutoff) => Radius::Cutoff(cutoff),
            None => Radius::Each(call.array("radii")?, call.word("rule", &RULES)?),
        };
        let quantities: PyBackedStr = call.get("quantities")?;
        let query = Query::new(radius)
            .at_most(call.get::<Option<usize>>("at_most")?)
            .half(call.get::<bool>("half")?)
            .self_pairs(call.get::<bool>("with_self")?)
            .sorted(call.get::<bool>("sorted")?)
            .shifts(quantities.contains('S'))
            .vectors(quantities.contains('D'))
            .distances(quantities.contains('d'));
        after_update(&call, &mut self.1, |search, targets| {
            search.run(&query.targets(targets)).map_err(|error| renamed(error, "radii", "cutoff"))?;
            Ok((search.rows(), search.pairs()))
        })
    }

    /// Writes the last run's pairs, each quantity to the array that has its letter.
    fn export(&mut self, arguments: Arguments) -> PyResult<()> {
        let (call, search) = (Call::new(&self.0, arguments), &mut self.1);
        let output = |letter| call.optional(letter, Call::output);
        let outputs = PairOutputs::new().width(call.get::<Option<usize>>("width")?).i(output("i")?).j(output("j")?);
        let outputs = outputs.shifts(output("S")?).vectors(output("D")?).distances(output("d")?);
        call.run(search.pairs() as usize / PAIRS_PER_PARTICLE, || search.export(outputs))
    }

    /// Gives the bytes of the counts. Unlike a list, they fail with a `MemoryError` where they do not fit.
    fn histogram<'py>(&mut self, py: Python<'py>, arguments: Arguments) -> PyResult<Bound<'py, PyBytes>> {
        let call = Call::new(&self.0, arguments);
        let edges = call.slice("edges")?;
        let counts = after_update(&call, &mut self.1, |search, targets| {
            search.histogram(edges, &targets).map_err(|error| renamed(error, "cutoff", "edges"))
        })?;
        PyBytes::new_with(py, size_of_val(&counts[..]), |bytes| {
            bytes.copy_from_slice(bytemuck::cast_slice(&counts));
            Ok(())
        })
    }
}
