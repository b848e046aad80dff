//! A bounded sample of a query's pairs, copied to the host with all that a pair function reads of them.

use bytemuck::{Pod, Zeroable};
use nearkin_kernels::host::collect;
use nearkin_kernels::{Real, Result, Values};

use super::{FieldArray, PairData};
use crate::prepare::prepare;
use crate::query::{Form, Which};
use crate::{NeighborList, Query, Search, Targets};

/// The most pairs in a sample.
const MOST_PAIRS: usize = 4096;
/// They come from at most this many targets...
const MOST_ROWS: usize = 256;
/// ...whose rows have at most this many pairs together, unless one alone has more.
const MOST_LISTED: u64 = 1 << 20;

/// The inputs of one call of a pair function.
#[derive(Clone, Copy, Debug)]
pub(super) struct Input<T, F> {
    /// i and j.
    pub indices: [u32; 2],
    pub vector: [T; 3],
    pub distance2: T,
    /// Of the target, and of the source.
    pub fields: [F; 2],
}

impl<T: Real, F: Copy> Input<T, F> {
    /// The same pair, seen from its other particle.
    pub fn swapped(&self) -> Self {
        let ([i, j], [target, source]) = (self.indices, self.fields);
        Self { indices: [j, i], vector: self.vector.map(|x| -x), distance2: self.distance2, fields: [source, target] }
    }
}

/// Pairs of a query, and the tables that go with them.
#[derive(Debug)]
pub(super) struct Sample<T, F> {
    /// Empty only if the query has no pairs.
    pub inputs: Vec<Input<T, F>>,
    pub tables: Vec<Vec<T>>,
}

/// Counts every row, lists a few that are not empty, and takes pairs from those. The sample is the same on every run.
pub(super) fn sample<T: Real, const D: usize, F: Pod>(
    search: &mut Search<T, D>,
    query: &Query<T, D>,
    data: &PairData<T>,
) -> Result<Sample<T, F>> {
    // A few rows make no half list, so the pairs of a half query are taken in both directions.
    let form = Form { with_self: query.form.with_self, curve_order: query.form.curve_order, ..Form::default() };
    let full = Query { form, ..query.clone() };
    let mut list = NeighborList::new(&search.device);
    search.run(&full.clone().counts_only(), &mut list)?;
    let rows = choose_rows(&list.counts().to_vec()?)?;

    let (plan, _) = prepare(search, query, false)?;
    let particles = plan.sources.len();
    let indices = match &query.targets.which {
        Which::All | Which::Points(_) => rows.iter().map(|&row| row as u32).collect(),
        Which::Range(range) => rows.iter().map(|&row| (range.start + row) as u32).collect(),
        Which::Indices(indices) => pick(*indices, &rows)?,
    };
    let point_count = matches!(query.targets.which, Which::Points(_)).then(|| plan.targets().len());
    let (points, radii, systems): (Vec<[T; D]>, _, _);
    let targets = if point_count.is_some() {
        let given = rows.iter().map(|&row| plan.targets().given.read_one(row));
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

    let mut staging = super::Staging::new(&search.device);
    let data = data.resident(size_of::<F>(), particles, point_count, &mut staging)?;
    let target_columns = if point_count.is_some() { &data.target_fields } else { &data.fields };
    let sample = Sample {
        inputs: take_pairs(&list, &indices, [target_columns, &data.fields])?,
        tables: data.tables.iter().map(|table| table.read(0..table.len())).collect::<Result<_>>()?,
    };
    staging.check().map(|()| sample)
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

/// Up to `most` of the numbers below `len`, one from each of as many equal parts. Its place in the part varies, or a
/// repeating pattern such as the atoms of water could show only one of its members.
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

/// An equal share of pairs from the row of each of `targets`. `columns` are those of the targets and of the sources.
fn take_pairs<T: Real, const D: usize, F: Pod>(
    list: &NeighborList<T, D>,
    targets: &[u32],
    columns: [&[FieldArray]; 2],
) -> Result<Vec<Input<T, F>>> {
    let mut inputs = Vec::new();
    for ((&i, start), count) in targets.iter().zip(list.starts().to_vec()?).zip(list.counts().to_vec()?) {
        let row = start as usize..start as usize + count as usize;
        let (neighbors, vectors) = (list.indices().read(row.clone())?, list.columns.vectors.read(row)?);
        let target = fields_of(columns[0], i)?;
        for at in spread(neighbors.len(), MOST_PAIRS / targets.len()) {
            let j = neighbors[at];
            let vector @ [x, y, z] = std::array::from_fn(|axis| vectors[at].get(axis).copied().unwrap_or(T::zero()));
            let fields = [target, fields_of(columns[1], j)?];
            inputs.push(Input { indices: [i, j], vector, distance2: x * x + y * y + z * z, fields });
        }
    }
    Ok(inputs)
}

/// One particle's entries, end to end. With no columns they are zeros.
fn fields_of<F: Pod>(columns: &[FieldArray], index: u32) -> Result<F> {
    let mut words = Vec::new();
    for column in columns {
        let first = index as usize * column.width;
        words.extend(column.words.read(first..first + column.width)?);
    }
    Ok(if words.is_empty() { Zeroable::zeroed() } else { bytemuck::pod_read_unaligned(bytemuck::cast_slice(&words)) })
}
