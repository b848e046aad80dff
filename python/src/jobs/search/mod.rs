//! A neighbor search.

pub mod listless;

use nearkin::dynamic::{self, Array, Cells, Output, PairOutputs, Query, Radius, Targets};
use nearkin::nbr_search::{Method, Rule};
use nearkin::{Cause, Error, Result};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;

use crate::arguments::{Arguments, Call};
use crate::errors::{CELLS, exception, renamed};
use crate::running::runner::Runner;

/// Exporting this many pairs takes about as long as searching around one particle.
const PAIRS_PER_PARTICLE: usize = 128;

const RULES: [(&str, Rule); 5] =
    [("target", Rule::Target), ("source", Rule::Source), ("mean", Rule::Mean), ("max", Rule::Max), ("sum", Rule::Sum)];

/// The particles of a call. A query that brings them along saves a small search a second call.
#[derive(Clone, Copy)]
struct Particles<'a>(Option<(Array<'a>, Option<Array<'a>>, Cells<'a>)>);

impl<'a> Particles<'a> {
    fn of(call: &'a Call) -> PyResult<Self> {
        let Some(positions) = call.optional("positions", Call::array)? else { return Ok(Self(None)) };
        Ok(Self(Some((positions, call.optional("batch", Call::array)?, call.cells()?))))
    }

    /// Gives them to the search, if there are any, and then does `work`.
    fn before<R>(
        self,
        search: &mut dynamic::Search,
        work: impl FnOnce(&mut dynamic::Search) -> Result<R>,
    ) -> Result<R> {
        let Some((positions, batch, cells)) = self.0 else { return work(search) };
        search.update_in_cells(positions, batch, cells).and_then(|()| work(search)).map_err(|error| match cells {
            Cells::Arrays(vectors, _) if vectors.rows() > 1 => renamed(error, "cell", CELLS),
            _ => error,
        })
    }

    fn count(self, search: &dynamic::Search) -> usize {
        self.0.map_or(search.particle_count(), |(positions, ..)| positions.rows())
    }
}

/// Takes the call's `positions`, if it has any, and then does `work` for its targets.
fn after_update<R: Send>(
    call: &Call,
    search: &mut dynamic::Search,
    work: impl FnOnce(&mut dynamic::Search, Targets) -> Result<R> + Send,
) -> PyResult<R> {
    let (particles, (targets, target_count)) = (Particles::of(call)?, call.targets()?);
    call.run(particles.count(search) + target_count, || particles.before(search, |search| work(search, targets)))
}

/// The radius is one `cutoff`, or `radii` for each with their `rule`. Without `quantities` it is for counts only.
pub fn query<'a>(call: &'a Call) -> PyResult<Query<'a>> {
    let radius = match call.get("cutoff")? {
        Some(cutoff) => Radius::Cutoff(cutoff),
        None => Radius::Each(call.array("radii")?, call.word("rule", &RULES)?),
    };
    let quantities: PyBackedStr = call.get("quantities")?;
    Ok(Query::new(radius)
        .at_most(call.get::<Option<usize>>("at_most")?)
        .keep_ties(call.get::<Option<f64>>("keep_ties")?)
        .half(call.flag("half")?)
        .with_self(call.flag("with_self")?)
        .sorted(call.flag("sorted")?)
        .counts_only(quantities.is_empty())
        .shifts(quantities.contains('S'))
        .vectors(quantities.contains('D'))
        .distances(quantities.contains('d')))
}

pub fn in_our_names(error: Error) -> Error {
    renamed(error, "radii", "cutoff")
}

/// The arrays that have the letters of quantities. They are new, so nothing else can reach them yet.
#[derive(Clone, Copy)]
struct Results<'a>([Option<Array<'a>>; 7]);

impl<'a> Results<'a> {
    fn of(call: &'a Call) -> PyResult<Self> {
        let array = |letter| call.optional(letter, Call::array);
        let needed = call.optional("n", Call::long_integer)?;
        Ok(Self([array("i")?, array("j")?, array("S")?, array("D")?, array("d")?, needed, array("c")?]))
    }

    /// The outputs for the pairs, and that for the counts.
    ///
    /// # Safety
    /// Those that it gave before are gone.
    unsafe fn outputs(self, width: Option<usize>) -> (PairOutputs<'a>, Option<Output<'a>>) {
        // SAFETY: the caller's promise, and the caller's stream waits for our work.
        let [i, j, shifts, vectors, distances, needed, counts] =
            self.0.map(|array| array.map(|array| unsafe { Output::from_array(array) }));
        let outputs = PairOutputs::new().width(width).i(i).j(j).shifts(shifts).vectors(vectors).distances(distances);
        (outputs.needed(needed), counts)
    }
}

/// Whether a GPU would have met this fault only in a kernel.
fn is_of_a_value(error: &Error) -> bool {
    use Cause::{NotFinite, OutOfRange, OverLimit, Precision, Singular};
    matches!(error.cause(), Some(NotFinite | OutOfRange | OverLimit | Precision | Singular))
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

    /// Before its first update, gives it the methods that `other` has chosen for queries of fixed capacity.
    fn choose_as(&mut self, other: &Self) {
        self.1.choose_as(&other.1);
    }

    /// Gives the number of pairs.
    fn run(&mut self, arguments: Arguments) -> PyResult<u64> {
        let call = Call::new(&self.0, arguments);
        let query = query(&call)?;
        after_update(&call, &mut self.1, |search, targets| {
            search.run(&query.targets(targets)).map_err(in_our_names).map(|()| search.pairs())
        })
    }

    /// Writes the last run's pairs, each quantity to the array that has its letter.
    fn export(&mut self, arguments: Arguments) -> PyResult<()> {
        let (call, search) = (Call::new(&self.0, arguments), &mut self.1);
        let results = Results::of(&call)?;
        // SAFETY: it is called once.
        let (outputs, counts) = unsafe { results.outputs(call.get("width")?) };
        call.run(search.pairs() as usize / PAIRS_PER_PARTICLE, || {
            counts.map_or(Ok(()), |out| out.copy_from(search.counts()))?;
            if results.0[..5].iter().any(Option::is_some) { search.export(outputs) } else { Ok(()) }
        })
    }

    /// Searches straight into such arrays. Gives the number of pairs, unless they lack room, or there is an array `n`.
    /// With that it does not wait, and a bad value poisons the results, on whichever side it is found.
    fn edges(&mut self, arguments: Arguments) -> PyResult<Option<u64>> {
        let (call, search) = (Call::new(&self.0, arguments), &mut self.1);
        let (particles, (targets, target_count), results) =
            (Particles::of(&call)?, call.targets()?, Results::of(&call)?);
        let (pairs, width): (Option<usize>, Option<usize>) = (call.get("fixed_n_pairs")?, call.get("padded_to")?);
        let query = query(&call)?.counts_only(false).targets(targets).ordered(call.flag("ordered")? || call.has("c"));
        let query = query.fixed_n_pairs(pairs).padded_to(width);
        let (never_waits, device) = (call.has("n"), call.device());
        call.run(particles.count(search) + target_count, || {
            let found = particles.before(search, |search| {
                // SAFETY: these are the first.
                let (outputs, counts) = unsafe { results.outputs(None) };
                let has_room = search.edges(&query, outputs)?;
                counts.map_or(Ok(()), |out| out.copy_from(search.counts()))?;
                if never_waits || !has_room {
                    return Ok(None);
                }
                // The search's own error quotes the value at fault.
                search.check_list().map_err(|error| search.check().err().unwrap_or(error))?;
                Ok(Some(search.pairs()))
            });
            match found {
                Err(error) if never_waits && is_of_a_value(&error) && !device.is_capturing() => {
                    // SAFETY: the first have been dropped.
                    let (outputs, counts) = unsafe { results.outputs(width) };
                    counts.map_or(Ok(()), |out| out.fill_with(|_| 0_u32))?;
                    outputs.poison().map(|()| None)
                }
                found => found.map_err(|error| {
                    renamed(
                        in_our_names(error),
                        "capacity",
                        if width.is_some() { "padded_to" } else { "fixed_n_pairs" },
                    )
                }),
            }
        })
    }

    /// Writes `k`, the distance to the last of the nearest.
    fn kth_distances(&mut self, arguments: Arguments) -> PyResult<()> {
        let call = Call::new(&self.0, arguments);
        let (query, out) = (query(&call)?.counts_only(false), call.output("k")?);
        after_update(&call, &mut self.1, |search, targets| {
            search.kth_distances(&query.targets(targets), out).map_err(in_our_names)
        })
    }
}
