//! A whole search on several ranks: the balance, the halo, the query, and the rows' way back to the ranks that asked.

use nearkin_kernels::host::{collect, filled};
use nearkin_kernels::ranks::{Shuffle, take_rows};
use nearkin_kernels::{Cause, Pod, Ranks, Real, Result};
use nearkin_nbr_search::{Method, Rule, Stats};
use nearkin_partition::Migration;

use super::Partition;
use crate::dynamic::arguments::{Array, Item, Output, Targets};
use crate::dynamic::dispatch::{ByDimensions, Precision, by_dimensions};
use crate::dynamic::jobs::pair_outputs::PairOutputs;
use crate::dynamic::jobs::query::{Query, Radius};
use crate::dynamic::jobs::search::Search;

/// The rows of one rank's targets, end to end and on the host. What the query did not keep is empty.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Rows {
    /// The length of each row.
    pub counts: Vec<u32>,
    /// The id of each pair's neighbor.
    pub neighbors: Vec<u64>,
    /// Each pair's shift, with a number for each dimension.
    pub shifts: Vec<i32>,
    /// Each pair's distance, rounded to the precision of the positions.
    pub distances: Vec<f64>,
    /// The work of all ranks.
    pub stats: Option<Stats>,
}

/// What is wanted of each target.
#[derive(Clone, Copy, PartialEq)]
enum Wanted {
    Row,
    KthDistance,
}

impl Partition {
    /// Runs a `query` among the particles of all ranks, however they are spread. The rows are those that one rank would
    /// find with the particles in the order of their `ids`.
    ///
    /// # Errors
    ///
    /// As [`Search::run`], and if the query has vectors, a batch or a fixed capacity, or indices that do not ascend.
    pub fn search(&mut self, (positions, ids): (Array, &[u64]), query: &Query, method: Method) -> Result<Rows> {
        self.find(Wanted::Row, (positions, ids), query, method)
    }

    /// The same for [`Search::kth_distances`].
    pub fn kth_distances(
        &mut self,
        (positions, ids): (Array, &[u64]),
        query: &Query,
        method: Method,
    ) -> Result<Vec<f64>> {
        self.find(Wanted::KthDistance, (positions, ids), query, method).map(|rows| rows.distances)
    }

    fn find(
        &mut self,
        wanted: Wanted,
        (positions, ids): (Array, &[u64]),
        query: &Query,
        method: Method,
    ) -> Result<Rows> {
        self.ranks().clone().together(|| match positions.precision()? {
            Precision::F32 => find::<f32>(self, wanted, (positions, ids), query, method),
            Precision::F64 => find::<f64>(self, wanted, (positions, ids), query, method),
        })
    }
}

/// Particles or points, with any radii. A row of the positions has a number for each dimension.
struct Points<T> {
    positions: Vec<T>,
    radii: Option<Vec<T>>,
    dimensions: usize,
}

impl<T: Real + Item> Points<T> {
    fn download(positions: Array, radii: Option<Array>, [of_positions, of_radii]: [&'static str; 2]) -> Result<Self> {
        let flat = match positions.columns() {
            1 => collect(positions.positions::<T, 1>(of_positions)?.to_host()?.as_flattened().iter().copied()),
            2 => collect(positions.positions::<T, 2>(of_positions)?.to_host()?.as_flattened().iter().copied()),
            _ => collect(positions.positions::<T, 3>(of_positions)?.to_host()?.as_flattened().iter().copied()),
        };
        let radii = radii.map(|radii| collect(radii.to_host::<T>(of_radii)?.iter().copied())).transpose()?;
        Ok(Self { positions: flat?, radii, dimensions: positions.columns() })
    }

    /// Replaces each array by what `change` makes of it, given the width of its rows.
    fn map(self, change: impl Fn(Vec<T>, usize) -> Result<Vec<T>>) -> Result<Self> {
        let positions = change(self.positions, self.dimensions)?;
        Ok(Self {
            positions,
            radii: self.radii.map(|radii| change(radii, 1)).transpose()?,
            dimensions: self.dimensions,
        })
    }

    fn positions(&self) -> Result<Array<'_>> {
        Array::from_flat(&self.positions, self.dimensions)
    }
}

/// The caller's query, for these arrays.
fn asked_of<'a, T: Real + Item>(
    query: &Query<'a>,
    sources: &'a Points<T>,
    points: Option<&'a Points<T>>,
) -> Result<Query<'a>> {
    let radius = match query.radius {
        Radius::Each(_, rule) => Radius::Each(Array::from_slice(sources.radii.as_deref().unwrap_or_default()), rule),
        cutoff => cutoff,
    };
    let of_points = points.and_then(|points| points.radii.as_deref()).map(Array::from_slice);
    Ok(Query {
        radius,
        targets: Targets::new().points(points.map(Points::positions).transpose()?).radii(of_points),
        ..*query
    })
}

fn find<T: Real + Item>(
    partition: &mut Partition,
    wanted: Wanted,
    (positions, ids): (Array, &[u64]),
    query: &Query,
    method: Method,
) -> Result<Rows> {
    let (ranks, Targets { points, indices, radii: of_points, .. }) = (partition.ranks().clone(), query.targets);
    let indices = indices.map(|indices| indices.to_host::<u32>("target_indices")).transpose()?;
    check(&ranks, query, indices.as_deref(), ids.len())?;
    let radii = match query.radius {
        // Separate points under their own rule need none.
        Radius::Each(radii, rule) if points.is_none() || rule != Rule::Target => Some(radii),
        _ => None,
    };

    let moved = partition.balance(positions, ids, None)?;
    let sources = Points::<T>::download(positions, radii, ["positions", "radii"])?;
    let sources = sources.map(|values, width| moved.forward().apply(&values, width))?;
    let placed = points.map(|points| partition.place(points)).transpose()?;
    let place = |(points, placed): (Array, &Migration)| {
        Points::<T>::download(points, of_points, ["targets", "target_radii"])?
            .map(|values, width| placed.forward().apply(&values, width))
    };
    let points = points.zip(placed.as_ref()).map(place).transpose()?;
    let halo = partition.halo(sources.positions()?, &asked_of(query, &sources, points.as_ref())?)?;
    let mut ids = moved.forward().apply(ids, 1)?;
    halo.fill(&mut ids)?;
    let order = halo.id_order(&ids)?;
    order.apply(&mut ids)?;
    let sources = sources
        .map(|values, width| take_rows([&values, &halo.route().forward(&values, width)?], width, order.order()))?;

    // For each owned particle or point, its row in this rank's list, if it is a target.
    let mut is_target = filled(u8::from(indices.is_none()), positions.rows())?;
    indices.iter().flat_map(|indices| indices.iter()).for_each(|&index| is_target[index as usize] = 1);
    let is_target = moved.forward().apply(&is_target, 1)?;
    let targets = collect(order.owned().iter().zip(&is_target).filter(|&(_, &is)| is > 0).map(|(&at, _)| at))?;
    let (mut query, mut next) = (asked_of(query, &sources, points.as_ref())?, 0..);
    let rows: Vec<Option<u32>> = match &points {
        Some(points) => collect(next.take(points.positions.len() / points.dimensions).map(Some))?,
        // A half list has a row for every particle, of which those of the halo are left out.
        None if query.half => collect(order.owned().iter().copied().map(Some))?,
        None => {
            query.targets = query.targets.indices(Array::from_slice(&targets));
            collect(is_target.iter().map(|&is| if is > 0 { next.next() } else { None }))?
        }
    };

    let device = by_dimensions!(&partition.typed, typed => typed.device());
    let mut search = Search::new(device, positions.precision()?, sources.dimensions, method)?;
    search.update(sources.positions()?, &partition.cell)?;
    let back = placed.as_ref().unwrap_or(&moved).backward()?;
    if wanted == Wanted::KthDistance {
        let mut kth = filled(T::zero(), rows.iter().flatten().count())?;
        search.kth_distances(&query, Output::from_slice(&mut kth))?;
        let kth = collect(rows.iter().map(|row| row.map_or(0.0, |row| kth[row as usize].into())))?;
        return Ok(Rows { distances: chosen(back.apply(&kth, 1)?, indices.as_deref())?, ..Rows::default() });
    }
    search.run(&query)?;
    search.drop_particles();
    let rows = return_rows::<T>(search, (&query, sources.dimensions), (&rows, &ids), back)?;
    Ok(Rows { counts: chosen(rows.counts, indices.as_deref())?, ..rows })
}

fn check(ranks: &Ranks, query: &Query, indices: Option<&[u32]>, count: usize) -> Result<()> {
    let has_targets = indices.is_some() || query.targets.points.is_some();
    if query.vectors
        || query.fixed_n_pairs.or(query.padded_to).or(query.owned).is_some()
        || query.targets.batch.is_some()
    {
        let message = "a search on several ranks has no vectors, batch, fixed capacity or `owned`; leave them out";
        return Err(Cause::Conflict.error("query", message));
    }
    if (query.half && has_targets) || indices.and(query.targets.points).is_some() {
        return Err(Cause::Conflict.error("query", "give only one of a half list, separate points and indices"));
    }
    if indices
        .is_some_and(|all| !all.is_sorted_by(|a, b| a < b) || all.last().is_some_and(|&last| last as usize >= count))
    {
        let message = format!("on several ranks the target indices must ascend, and be below the {count} particles");
        return Err(Cause::OutOfRange.error("target_indices", message));
    }
    let form = [query.half, query.with_self, query.counts_only, query.shifts, query.distances, query.stats];
    ranks.expect_same("query", form.map(u8::from))
}

fn chosen<V: Pod + Send + Sync>(values: Vec<V>, indices: Option<&[u32]>) -> Result<Vec<V>> {
    indices
        .map_or(Ok(None), |indices| take_rows([&values, &[]], 1, indices).map(Some))
        .map(|some| some.unwrap_or(values))
}

/// Takes these `rows` of the list `back`, with the `ids` of the neighbors.
fn return_rows<T: Real + Item>(
    mut search: Search,
    (query, dimensions): (&Query, usize),
    (rows, ids): (&[Option<u32>], &[u64]),
    back: &Shuffle,
) -> Result<Rows> {
    let (of_list, stats) = (search.counts().to_vec()?, joined_stats(back.route().ranks(), &search)?);
    let counts = collect(rows.iter().map(|row| row.map_or(0, |row| of_list[row as usize])))?;
    let returned = Rows { counts: back.apply(&counts, 1)?, stats, ..Rows::default() };
    if query.counts_only {
        return Ok(returned);
    }
    let Ok(pairs) = u32::try_from(search.pairs()).map(|pairs| pairs as usize) else {
        let message = format!("one rank has {} pairs, and the limit is under 2^32; use more ranks", search.pairs());
        return Err(Cause::OverLimit.error("radius", message));
    };
    let (mut j, mut shifts) =
        (filled(0_u32, pairs)?, filled(0_i32, if query.shifts { dimensions * pairs } else { 0 })?);
    let mut distances = filled(T::zero(), if query.distances { pairs } else { 0 })?;
    let outputs =
        PairOutputs::new().j(Output::from_slice(&mut j)).shifts(query.shifts.then(|| Output::from_slice(&mut shifts)));
    search.export(outputs.distances(query.distances.then(|| Output::from_slice(&mut distances))))?;
    drop(search);

    let ends = collect(of_list.iter().scan(0, |end, &count| Some(*end + count).inspect(|next| *end = *next)))?;
    let entries =
        collect(rows.iter().flatten().flat_map(|&row| ends[row as usize] - of_list[row as usize]..ends[row as usize]))?;
    let back = back.of_entries(&counts)?;
    let neighbors = back.apply(&collect(entries.iter().map(|&at| ids[j[at as usize] as usize]))?, 1)?;
    if query.shifts {
        shifts = back.apply(&take_rows([&shifts, &[]], dimensions, &entries)?, dimensions)?;
    }
    if query.distances {
        distances = back.apply(&take_rows([&distances, &[]], 1, &entries)?, 1)?;
    }
    Ok(Rows { neighbors, shifts, distances: collect(distances.into_iter().map(Into::into))?, ..returned })
}

/// With the method of this rank.
fn joined_stats(ranks: &Ranks, search: &Search) -> Result<Option<Stats>> {
    let Some(mut stats) = search.stats() else { return Ok(None) };
    let share = search.rows() as f64 / ranks.total(search.rows() as u64)?.max(1) as f64;
    for (mean, most) in [
        (&mut stats.mean_candidates, &mut stats.max_candidates),
        (&mut stats.mean_nodes, &mut stats.max_nodes),
        (&mut stats.mean_neighbors, &mut stats.max_neighbors),
    ] {
        (*mean, *most) = (ranks.reduce(*mean * share, |a, b| a + b)?, ranks.reduce(*most, u64::max)?);
    }
    Ok(Some(stats))
}
