//! Checks a pair function on a bounded sample of a query's pairs, copied to the host with all that it reads.

use nearkin_kernels::host::collect;
use nearkin_kernels::{Cause, Error, ErrorKind, Pod, Real, Result, Values, Zeroable};

use super::Search;
use super::prepare::check_query;
use super::sums::check_use;
use crate::function::check::{FunctionCheck, PairInput};
use crate::function::data::{FieldArray, PairData, Staging};
use crate::function::pair::PairFunction;
use crate::list::NeighborList;
use crate::plan::form::Form;
use crate::query::{Query, Targets, Which};

/// The most pairs in a sample.
const MOST_PAIRS: usize = 4096;
/// They come from at most this many targets...
const MOST_ROWS: usize = 256;
/// ...whose rows have at most this many pairs together, unless one alone has more.
const MOST_LISTED: u64 = 1 << 20;

impl<T: Real, const D: usize> Search<T, D> {
    /// Checks that the Rust and the CUDA of `function` agree on a sample of the pairs that [`Search::sum`] would give
    /// it, and that any [parity](PairFunction::PARITY) holds.
    ///
    /// Both get identical inputs: up to 4,096 pairs, once as they are and once as excluded. Two values of an output
    /// agree if they differ by at most `tolerance` times its size for that pair or its typical size, whichever is
    /// larger. The typical size is the median of those that are not zero. NaN agrees only with NaN, and an infinity
    /// with itself. A `tolerance` of 1e-4 suits most functions in `f32`, and 1e-12 in `f64`.
    ///
    /// It counts all pairs but lists only a few rows, so the whole list need not fit. It allocates, compiles and waits
    /// many times: call it in a test or at the start of a run.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidInput`] names the first pair and output that fail, with both values. It is also the error
    /// where there is nothing to compare: the query has no pairs, an output is never finite, or all are always zero.
    /// [`ErrorKind::Unavailable`] on the CPU, which cannot run the CUDA. Otherwise as [`Search::sum`].
    pub fn check_function<F: PairFunction<T>>(
        &mut self,
        query: &Query<T, D>,
        function: &F,
        data: &PairData<T>,
        tolerance: f64,
    ) -> Result<()> {
        let name = std::any::type_name::<F>();
        if !(0.0..1.0).contains(&tolerance) {
            let message = format!("the tolerance is {tolerance:?}; it must be at least 0 and below 1, such as 1e-4");
            return Err(Cause::OutOfRange.error("tolerance", message));
        }
        check_use::<T, D, F>(query)?;
        if self.device.is_cpu() {
            let message = format!("the CUDA of {name} cannot run on the CPU; check it with a search on a CUDA device");
            return Err(Error::new(ErrorKind::Unavailable, message));
        }
        self.expect_usable().and_then(|()| check_query(self, query))?;
        let mut staging = Staging::new(&self.device);
        let points = matches!(query.targets.which, Which::Points(_)).then(|| query.targets.count(0));
        let (list, targets) = list_some_rows(self, query)?;
        let data = staging.stage(data, size_of::<F::Fields>(), self.sources.len(), points)?;
        let target_arrays = if data.has_points { &data.target_fields } else { &data.fields };
        let inputs = take_pairs(&list, &targets, [target_arrays, &data.fields])?;
        let tables: Vec<_> = data.tables.iter().map(|table| table.read(0..table.len())).collect::<Result<_>>()?;
        staging.check()?;
        if inputs.is_empty() {
            let message =
                format!("the query has no pairs to check {name} on; use a larger radius, or particles that are closer");
            return Err(Cause::OutOfRange.error("query", message));
        }
        let tables = tables.iter().map(Vec::as_slice).collect();
        FunctionCheck { device: &self.device, function, tables, tolerance }.run(&inputs)
    }
}

/// Counts every row, and lists a few that are not empty, the same on every run. Gives the targets of those too.
fn list_some_rows<T: Real, const D: usize>(
    search: &mut Search<T, D>,
    query: &Query<T, D>,
) -> Result<(NeighborList<T, D>, Vec<u32>)> {
    // A few rows make no half list, so the pairs of a half query are taken in both directions.
    let form = Form { with_self: query.form.with_self, curve_order: query.form.curve_order, ..Form::default() };
    let full = Query { form, ..query.clone() };
    let mut list = NeighborList::new(&search.device);
    search.run(&full.clone().counts_only(), &mut list)?;
    let rows = choose_rows(&list.counts().to_vec()?)?;

    let indices = match &query.targets.which {
        Which::All | Which::Points(_) => rows.iter().map(|&row| row as u32).collect(),
        Which::Range(range) => rows.iter().map(|&row| (range.start + row) as u32).collect(),
        Which::Indices(indices) => pick(*indices, &rows)?,
    };
    let (points, radii, systems): (Vec<[T; D]>, _, _);
    let targets = if matches!(query.targets.which, Which::Points(_)) {
        let given = rows.iter().map(|&row| search.targets.given.read_one(row));
        points = given
            .map(|point| point.map(|point| std::array::from_fn(|axis| point.position[axis])))
            .collect::<Result<_>>()?;
        radii = query.targets.radii.map(|radii| pick(radii, &rows)).transpose()?;
        systems = query.targets.systems.map(|systems| pick(systems, &rows)).transpose()?;
        Targets {
            radii: radii.as_ref().map(Values::from),
            systems: systems.as_ref().map(Values::from),
            ..Targets::points(&points)
        }
    } else {
        Targets::indices(&indices)
    };
    if !rows.is_empty() {
        search.run(&full.targets(targets).sorted().with_vectors(), &mut list)?;
    }
    Ok((list, indices))
}

/// Rows that have pairs, from all over the list.
fn choose_rows(counts: &[u32]) -> Result<Vec<usize>> {
    let filled = collect((0..counts.len()).filter(|&row| counts[row] > 0))?;
    let mut rows: Vec<usize> = spread(filled.len(), MOST_ROWS).map(|at| filled[at]).collect();
    while rows.len() > 1 && rows.iter().map(|&row| u64::from(counts[row])).sum::<u64>() > MOST_LISTED {
        rows = rows.into_iter().step_by(2).collect();
    }
    Ok(rows)
}

/// Up to `most` of the numbers below `len`, one from each of as many equal parts. Where it lies in the part varies, or
/// a repeating pattern such as the atoms of water could show only one of its members.
fn spread(len: usize, most: usize) -> impl Iterator<Item = usize> {
    const GOLDEN_RATIO: f64 = 1.618_033_988_749_895;
    let parts = len.min(most);
    let start = move |part: usize| (part as u64 * len as u64 / parts as u64) as usize;
    (0..parts).map(move |part| {
        let width = start(part + 1) - start(part);
        start(part) + (((part + 1) as f64 * GOLDEN_RATIO).fract() * width as f64) as usize
    })
}

fn pick<V: Pod>(values: Values<V>, rows: &[usize]) -> Result<Vec<V>> {
    rows.iter().map(|&row| Ok(values.read(row..row + 1)?[0])).collect()
}

/// An equal share of pairs from the row of each of `targets`. `arrays` are those of the targets and of the sources.
fn take_pairs<T: Real, const D: usize, F: Pod>(
    list: &NeighborList<T, D>,
    targets: &[u32],
    arrays: [&[FieldArray]; 2],
) -> Result<Vec<PairInput<T, F>>> {
    let mut inputs = Vec::new();
    for ((&i, start), count) in targets.iter().zip(list.starts().to_vec()?).zip(list.counts().to_vec()?) {
        let row = start as usize..start as usize + count as usize;
        let (neighbors, vectors) = (list.indices().read(row.clone())?, list.storage.arrays.vectors.read(row)?);
        let target = fields_of(arrays[0], i)?;
        for at in spread(neighbors.len(), MOST_PAIRS / targets.len()) {
            let j = neighbors[at];
            let vector @ [x, y, z] = std::array::from_fn(|axis| vectors[at].get(axis).copied().unwrap_or(T::zero()));
            let fields = [target, fields_of(arrays[1], j)?];
            inputs.push(PairInput { indices: [i, j], vector, distance2: x * x + y * y + z * z, fields });
        }
    }
    Ok(inputs)
}

/// One particle's entries, end to end. With no arrays they are zeros.
fn fields_of<F: Pod>(arrays: &[FieldArray], index: u32) -> Result<F> {
    let mut words = Vec::new();
    for array in arrays {
        let first = index as usize * array.width;
        words.extend(array.words.read(first..first + array.width)?);
    }
    Ok(if words.is_empty() { Zeroable::zeroed() } else { bytemuck::pod_read_unaligned(bytemuck::cast_slice(&words)) })
}
