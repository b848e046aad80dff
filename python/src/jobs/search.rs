//! A neighbor search.

use nearkin::Result;
use nearkin::dynamic::{self, Precision, Radius};
use nearkin::kernels::host::collect;
use nearkin::nbr_search::{Method, Rule};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::arguments::array::{Array, Output};
use crate::arguments::cells::{self, Cells};
use crate::arguments::targets::Targets;
use crate::arguments::words::Word;
use crate::errors::{CELLS, exception, renamed};
use crate::running::runner::{Runner, Stream};

/// Exporting this many pairs takes about as long as searching around one particle.
const PAIRS_PER_PARTICLE: usize = 128;

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Particles {
    positions: Array,
    /// A batch always has them.
    cells: Option<Cells>,
    batch: Option<Array>,
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Query {
    /// The radius of all, unless there are `radii` for each, with their rule.
    cutoff: f64,
    radii: Option<(Array, Word<Rule>)>,
    at_most: Option<usize>,
    half: bool,
    with_self: bool,
    sorted: bool,
    shifts: bool,
    vectors: bool,
    distances: bool,
}

impl Query {
    fn view<'a>(&'a self, runner: &'a Runner) -> Result<dynamic::Query<'a>> {
        let radius = match &self.radii {
            Some((radii, Word(rule))) => Radius::Each(radii.view(runner)?, *rule),
            None => Radius::Cutoff(self.cutoff),
        };
        let query = dynamic::Query::new(radius).at_most(self.at_most).half(self.half).self_pairs(self.with_self);
        Ok(query.sorted(self.sorted).shifts(self.shifts).vectors(self.vectors).distances(self.distances))
    }
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct PairOutputs {
    width: Option<usize>,
    i: Option<Output>,
    j: Option<Output>,
    shifts: Option<Output>,
    vectors: Option<Output>,
    distances: Option<Output>,
}

impl PairOutputs {
    fn view<'a>(&'a self, runner: &'a Runner) -> Result<dynamic::PairOutputs<'a>> {
        let view = |output: &'a Option<Output>| output.as_ref().map(|output| output.view(runner)).transpose();
        let outputs = dynamic::PairOutputs::new().width(self.width).i(view(&self.i)?).j(view(&self.j)?);
        Ok(outputs.shifts(view(&self.shifts)?).vectors(view(&self.vectors)?).distances(view(&self.distances)?))
    }
}

/// Each query may bring new particles along, which saves a small search a second call.
#[pyclass(module = "nearkin._core")]
pub struct Search {
    runner: Runner,
    dimensions: usize,
    search: dynamic::Search,
}

impl Search {
    /// Takes the `particles`, if there are new ones, and then does `work` for this many more `targets`.
    fn after_update<R: Send>(
        &mut self,
        (py, stream): (Python, Stream),
        particles: Option<&Particles>,
        targets: usize,
        work: impl FnOnce(&mut dynamic::Search, &Runner) -> Result<R> + Send,
    ) -> PyResult<R> {
        let Self { ref runner, dimensions, ref mut search } = *self;
        let count = particles.map_or(search.particle_count(), |particles| particles.positions.rows());
        runner.run(py, stream, count + targets, || {
            match particles {
                Some(Particles { positions, cells: Some(cells), batch: Some(batch) }) => {
                    let cells = collect(cells.each(dimensions))?;
                    let name = |error| renamed(error, "cell", if cells.len() > 1 { CELLS } else { "cell" });
                    search.update_batch(positions.view(runner)?, batch.view(runner)?, &cells).map_err(name)?;
                }
                Some(Particles { positions, cells, .. }) => {
                    search.update(positions.view(runner)?, &cells::single(cells.as_ref(), dimensions))?;
                }
                None => {}
            }
            work(search, runner)
        })
    }
}

#[pymethods]
impl Search {
    #[new]
    fn new(py: Python, runner: &Runner, dtype: Word<Precision>, dimensions: usize) -> PyResult<Self> {
        let search = dynamic::Search::new(&runner.device, dtype.0, dimensions, Method::Auto);
        Ok(Self { runner: runner.clone(), dimensions, search: search.map_err(|error| exception(py, error))? })
    }

    fn update(&mut self, py: Python, stream: Stream, particles: Particles) -> PyResult<()> {
        self.after_update((py, stream), Some(&particles), 0, |_, _| Ok(()))
    }

    /// Gives the numbers of rows and of pairs.
    fn run(
        &mut self,
        py: Python,
        stream: Stream,
        particles: Option<Particles>,
        query: Query,
        targets: Option<Targets>,
    ) -> PyResult<(usize, u64)> {
        let targets = targets.unwrap_or_default();
        self.after_update((py, stream), particles.as_ref(), targets.count(), |search, runner| {
            let query = query.view(runner)?.targets(targets.view(runner)?);
            search.run(&query).map_err(|error| renamed(error, "radii", "cutoff"))?;
            Ok((search.rows(), search.pairs()))
        })
    }

    /// Writes the last run's pairs.
    fn export(&mut self, py: Python, stream: Stream, outputs: PairOutputs) -> PyResult<()> {
        let Self { runner, search, .. } = self;
        runner.run(py, stream, search.pairs() as usize / PAIRS_PER_PARTICLE, || search.export(outputs.view(runner)?))
    }

    /// Gives the bytes of the counts. Unlike a list, they fail with a `MemoryError` where they do not fit.
    fn histogram<'py>(
        &mut self,
        py: Python<'py>,
        stream: Stream,
        particles: Option<Particles>,
        edges: Array,
        targets: Option<Targets>,
    ) -> PyResult<Bound<'py, PyBytes>> {
        let targets = targets.unwrap_or_default();
        let counts = self.after_update((py, stream), particles.as_ref(), targets.count(), |search, runner| {
            let counts = search.histogram(edges.slice(runner, "edges")?, &targets.view(runner)?);
            counts.map_err(|error| renamed(error, "cutoff", "edges"))
        })?;
        PyBytes::new_with(py, size_of_val(&counts[..]), |bytes| {
            bytes.copy_from_slice(bytemuck::cast_slice(&counts));
            Ok(())
        })
    }
}
