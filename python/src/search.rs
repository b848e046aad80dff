//! A neighbor search with its list, in a precision and a number of dimensions that are chosen at run time.

use nearkin_kernels::{Result, invalid};
use nearkin_nbr_search::PairArrays;
use nearkin_nbr_search::{self as nbr_search, NeighborList, Query, Rule, Targets};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::array::{Array, Float, Output};
use crate::domain::{Cells, domain, domains};
use crate::runner::{Runner, Stream, exception};

/// Exporting this many pairs takes about as long as searching around one particle.
const PAIRS_PER_PARTICLE: usize = 128;

/// Positions, cells and batch indices.
#[derive(FromPyObject)]
struct Particles(Array, Option<Cells>, Option<Array>);

/// Separate points, indices of particles, and the points' radii and batch indices.
#[derive(FromPyObject)]
struct TargetArrays(Option<Array>, Option<Array>, Option<Array>, Option<Array>);

/// One radius for all, or else one for each and their rule; and the most neighbors in a row.
#[derive(FromPyObject)]
struct Reach(f64, Option<(Array, String)>, Option<usize>);

/// Whether the list is half, keeps the self pairs, is sorted, and has shifts, vectors and distances.
#[derive(FromPyObject)]
struct Form(bool, bool, bool, bool, bool, bool);

/// The arrays i, j, S, D and d.
#[derive(FromPyObject)]
struct Outputs(Output, Output, Output, Output, Output);

/// What a search of any type does.
trait AnySearch: Send + Sync {
    fn update(&mut self, runner: &Runner, particles: &Particles) -> Result<()>;
    fn run(&mut self, runner: &Runner, reach: &Reach, targets: Option<&TargetArrays>, form: &Form) -> Result<[u64; 2]>;
    fn export(&mut self, runner: &Runner, width: Option<usize>, outputs: &Outputs) -> Result<()>;
    fn histogram(&mut self, runner: &Runner, edges: &[f64], targets: Option<&TargetArrays>) -> Result<Vec<u64>>;
    fn particles(&self) -> usize;
    fn pairs(&self) -> usize;
}

struct Typed<T, const D: usize> {
    search: Option<nbr_search::Search<T, D>>,
    list: NeighborList<T, D>,
}

fn boxed<T: Float, const D: usize>(runner: &Runner) -> Box<dyn AnySearch> {
    Box::new(Typed::<T, D> { search: None, list: NeighborList::new(&runner.device) })
}

fn built<T, const D: usize>(search: &mut Option<nbr_search::Search<T, D>>) -> Result<&mut nbr_search::Search<T, D>> {
    search.as_mut().ok_or_else(|| invalid("the search has no particles; update it"))
}

fn rule(name: &str) -> Result<Rule> {
    Ok(match name {
        "target" => Rule::Target,
        "source" => Rule::Source,
        "mean" => Rule::Mean,
        "max" => Rule::Max,
        "sum" => Rule::Sum,
        _ => return Err(invalid(format!("there is no rule {name:?}"))),
    })
}

fn targets<'a, T: Float, const D: usize>(
    runner: &'a Runner,
    arrays: Option<&'a TargetArrays>,
) -> Result<Targets<'a, T, D>> {
    let Some(TargetArrays(points, indices, radii, systems)) = arrays else { return Ok(Targets::all()) };
    let mut targets = match (points, indices) {
        (Some(points), _) => Targets::points(points.positions(runner)?),
        (_, Some(indices)) => Targets::indices(indices.values(runner)?),
        _ => Targets::all(),
    };
    if let Some(radii) = radii {
        targets = targets.with_radii(radii.values(runner)?);
    }
    if let Some(systems) = systems {
        targets = targets.in_systems(systems.values(runner)?);
    }
    Ok(targets)
}

impl<T: Float, const D: usize> AnySearch for Typed<T, D> {
    fn update(&mut self, runner: &Runner, Particles(positions, cells, batch): &Particles) -> Result<()> {
        let (positions, cells) = (positions.positions::<T, D>(runner)?, cells.as_ref());
        let builder = || nbr_search::Search::builder(&runner.device);
        match (&mut self.search, batch.as_ref().map(|batch| batch.values::<u32>(runner)).transpose()?) {
            (Some(search), Some(batch)) => search.update_batch(positions, batch, &domains(&runner.device, cells)?)?,
            (Some(search), None) => search.update_in(positions, domain(&runner.device, cells)?)?,
            (None, Some(batch)) => {
                self.search = Some(builder().build_batch(positions, batch, &domains(&runner.device, cells)?)?)
            }
            (None, None) => self.search = Some(builder().domain(domain(&runner.device, cells)?).build(positions)?),
        }
        Ok(())
    }

    fn run(&mut self, runner: &Runner, reach: &Reach, arrays: Option<&TargetArrays>, form: &Form) -> Result<[u64; 2]> {
        let (Reach(radius, radii, most), &Form(half, with_self, sorted, shifts, vectors, distances)) = (reach, form);
        let mut query = match radii {
            Some((radii, name)) => Query::within_radii(radii.values(runner)?, rule(name)?),
            None => Query::within(*radius),
        };
        query = query.targets(targets(runner, arrays)?);
        query = most.iter().fold(query, |query, &k| query.at_most(k));
        let options = [
            (half, Query::half as fn(_) -> _),
            (with_self, Query::with_self),
            (sorted, Query::sorted),
            (shifts, Query::with_shifts),
            (vectors, Query::with_vectors),
            (distances, Query::with_distances),
        ];
        query = options.into_iter().fold(query, |query, (is_set, set)| if is_set { set(query) } else { query });
        built(&mut self.search)?.run(&query, &mut self.list)?;
        Ok([self.list.rows() as u64, self.list.pairs()])
    }

    fn export(&mut self, runner: &Runner, width: Option<usize>, outputs: &Outputs) -> Result<()> {
        let Outputs(i, j, shifts, vectors, distances) = outputs;
        let arrays = PairArrays::<T, D> {
            i: i.buffer(runner)?,
            j: j.buffer(runner)?,
            shifts: shifts.buffer(runner)?,
            vectors: vectors.buffer(runner)?,
            distances: distances.buffer(runner)?,
        };
        let arrays = arrays.fill(&mut self.list, width)?;
        i.receive(runner, &arrays.i)?;
        j.receive(runner, &arrays.j)?;
        shifts.receive(runner, &arrays.shifts)?;
        vectors.receive(runner, &arrays.vectors)?;
        distances.receive(runner, &arrays.distances)
    }

    fn histogram(&mut self, runner: &Runner, edges: &[f64], arrays: Option<&TargetArrays>) -> Result<Vec<u64>> {
        built(&mut self.search)?.histogram(edges, targets(runner, arrays)?)
    }

    fn particles(&self) -> usize {
        self.search.as_ref().map_or(0, nbr_search::Search::particle_count)
    }

    fn pairs(&self) -> usize {
        self.list.pairs() as usize
    }
}

/// Each query may bring new particles along, which saves a small job a second call.
#[pyclass(module = "nearkin._core")]
pub struct Search {
    runner: Runner,
    inner: Box<dyn AnySearch>,
}

impl Search {
    /// Takes the `particles`, if there are new ones, and then does `work`.
    fn after_update<R: Send>(
        &mut self,
        (py, stream): (Python, Stream),
        particles: Option<&Particles>,
        targets: Option<&TargetArrays>,
        work: impl FnOnce(&mut dyn AnySearch, &Runner) -> Result<R> + Send,
    ) -> PyResult<R> {
        let Self { runner, inner } = self;
        let own_targets = targets.and_then(|targets| targets.0.as_ref().or(targets.1.as_ref())).map_or(0, Array::rows);
        let count = particles.map_or(inner.particles(), |particles| particles.0.rows());
        runner.run(py, stream, count + own_targets, || {
            particles.map_or(Ok(()), |particles| inner.update(runner, particles))?;
            work(inner.as_mut(), runner)
        })
    }
}

#[pymethods]
impl Search {
    #[new]
    fn new(runner: &Runner, is_float64: bool, dimensions: usize) -> PyResult<Self> {
        let inner = match (is_float64, dimensions) {
            (false, 1) => boxed::<f32, 1>(runner),
            (false, 2) => boxed::<f32, 2>(runner),
            (false, 3) => boxed::<f32, 3>(runner),
            (true, 1) => boxed::<f64, 1>(runner),
            (true, 2) => boxed::<f64, 2>(runner),
            (true, 3) => boxed::<f64, 3>(runner),
            _ => return Err(exception(invalid(format!("there is no search in {dimensions} dimensions")))),
        };
        Ok(Self { runner: runner.clone(), inner })
    }

    fn update(&mut self, py: Python, stream: Stream, particles: Particles) -> PyResult<()> {
        self.after_update((py, stream), Some(&particles), None, |_, _| Ok(()))
    }

    /// Gives the numbers of rows and of pairs.
    fn run(
        &mut self,
        py: Python,
        stream: Stream,
        particles: Option<Particles>,
        reach: Reach,
        targets: Option<TargetArrays>,
        form: Form,
    ) -> PyResult<[u64; 2]> {
        let targets = targets.as_ref();
        self.after_update((py, stream), particles.as_ref(), targets, |inner, runner| {
            inner.run(runner, &reach, targets, &form)
        })
    }

    /// Writes the last run's pairs: end to end, or as rows of a `width`.
    fn export(&mut self, py: Python, stream: Stream, width: Option<usize>, outputs: Outputs) -> PyResult<()> {
        let Self { runner, inner } = self;
        runner.run(py, stream, inner.pairs() / PAIRS_PER_PARTICLE, || inner.export(runner, width, &outputs))
    }

    /// Gives the bytes of the counts. Unlike a list, they fail with a `MemoryError` where they do not fit.
    fn histogram<'py>(
        &mut self,
        py: Python<'py>,
        stream: Stream,
        particles: Option<Particles>,
        edges: Array,
        targets: Option<TargetArrays>,
    ) -> PyResult<Bound<'py, PyBytes>> {
        let targets = targets.as_ref();
        let counts = self.after_update((py, stream), particles.as_ref(), targets, |inner, runner| {
            inner.histogram(runner, edges.slice()?, targets)
        })?;
        PyBytes::new_with(py, size_of_val(&counts[..]), |bytes| {
            bytes.copy_from_slice(bytemuck::cast_slice(&counts));
            Ok(())
        })
    }
}
