//! From places to the stretch of the Hilbert curve that each rank owns, and to the move that gives it that.

pub(crate) mod cuts;

use std::array::from_fn;
use std::borrow::Cow;

use nearkin_kernels::host::{collect, reserve};
use nearkin_kernels::ranks::{Route, Shuffle};
use nearkin_kernels::{Buffer, Cause, Device, Positions, Ranks, Real, Result, Values};
use nearkin_sfc::space::{Corners, join};
use nearkin_sfc::{Bounds, CurveOrder};
use nearkin_warp_prims::Sorter;

use self::cuts::{Cuts, Entries};
use crate::space::places::Places;

/// The largest weight counts as this whole number.
const HEAVIEST: f64 = (1 << 24) as f64;
/// The *bulk* is the box of a sample of each rank's particles, without this share at each end of an axis.
const SAMPLE: usize = 256;
const OUTLIERS: f64 = 0.1;
/// Keys reach this many times the bulk's size beyond it, so that one escaper does not give all others the same key.
const KEYED_REACH: f64 = 256.0;

/// Who owns which part of space.
#[derive(Clone, Debug)]
pub(crate) struct Regions {
    bounds: Corners<f64>,
    /// The first key of each rank but the first.
    keys: Vec<u64>,
}

/// It is collective. `sorter` is scratch, and `places` are those of the `positions`.
pub(crate) fn balance<T: Real, const D: usize>(
    (ranks, sorter): (&Ranks, &mut CurveOrder<u64, D>),
    (positions, places): (Positions<T, D>, &Places),
    id: &dyn Fn(u32) -> u64,
    weights: Option<&[f64]>,
) -> Result<(Shuffle, Regions)> {
    let (bounds, largest) = (keyed_bounds(ranks, places)?, largest_weight(ranks, weights, places.len())?);
    let (keys, mut order) = sort(sorter, (positions, places), bounds)?;
    let whole = |entry: u32| weights.map_or(0, |weights| (weights[entry as usize] / largest * HEAVIEST + 0.5) as u64);
    let weight = (largest > 0.0).then_some(&whole as &dyn Fn(u32) -> u64);
    let cuts = cuts::find(ranks, Entries { keys: &keys, order: &mut order, id, weight })?;
    Ok((shuffle(ranks, &keys, &order, &cuts)?, Regions { bounds, keys: cuts.keys }))
}

impl Regions {
    /// The same to take other points to the owners of their places.
    pub fn place<T: Real, const D: usize>(
        &self,
        (ranks, sorter): (&Ranks, &mut CurveOrder<u64, D>),
        points: (Positions<T, D>, &Places),
    ) -> Result<Shuffle> {
        let (keys, order) = sort(sorter, points, self.bounds)?;
        let before = collect(self.keys.iter().map(|first| keys.partition_point(|key| key < first)))?;
        shuffle(ranks, &keys, &order, &Cuts { keys: Vec::new(), before })
    }
}

/// That of all ranks, or zero without weights.
fn largest_weight(ranks: &Ranks, weights: Option<&[f64]>, count: usize) -> Result<f64> {
    let is_weighted = ranks.any(weights.is_some())?;
    let weights = weights.unwrap_or_default();
    if is_weighted && weights.len() != count {
        let message = format!(
            "there are {} weights and {count} positions; give one for each, on all ranks or none",
            weights.len()
        );
        return Err(Cause::WrongLength.error("weights", message));
    }
    if let Some(at) = weights.iter().position(|weight| !(*weight >= 0.0 && weight.is_finite())) {
        let message = format!("the weight of particle {at} is {:?}; it must be finite, and not negative", weights[at]);
        return Err(Cause::OutOfRange.error("weights", message).at(at as u64));
    }
    ranks.reduce(weights.iter().copied().fold(0.0, f64::max), f64::max)
}

/// The box that keys divide, which is the same on all ranks.
fn keyed_bounds(ranks: &Ranks, places: &Places) -> Result<Corners<f64>> {
    let (count, whole, mut bulk) = (places.len(), join(places.leaves.iter().copied()), join(std::iter::empty()));
    for axis in (0..3).filter(|_| count > 0) {
        let mut sample = Vec::from_iter((0..count).step_by(count.div_ceil(SAMPLE)).map(|at| places.at(at)[axis]));
        sample.sort_unstable_by(f64::total_cmp);
        let skipped = (OUTLIERS * sample.len() as f64) as usize;
        (bulk[0][axis], bulk[1][axis]) = (sample[skipped], sample[sample.len() - 1 - skipped]);
    }
    let [[lo, hi], bulk] = ranks.reduce([whole, bulk], |a, b| from_fn(|k| join([a[k], b[k]].into_iter())))?;
    let reach = KEYED_REACH * (0..3).map(|axis| bulk[1][axis] - bulk[0][axis]).fold(0.0, f64::max);
    Ok(match (lo[0] <= hi[0], reach > 0.0) {
        (false, _) => [[0.0; 3]; 2],
        (true, false) => [lo, hi],
        (true, true) => [from_fn(|k| lo[k].max(bulk[0][k] - reach)), from_fn(|k| hi[k].min(bulk[1][k] + reach))],
    })
}

/// The ascending keys, and the place that each belongs to.
fn sort<'a, T: Real, const D: usize>(
    sorter: &'a mut CurveOrder<u64, D>,
    (positions, places): (Positions<T, D>, &Places),
    [lo, hi]: Corners<f64>,
) -> Result<(Cow<'a, [u64]>, Vec<u32>)> {
    let bounds = Bounds::new(from_fn(|k| lo[k]), from_fn(|k| hi[k]))?;
    match places.are_positions {
        true => sorter.sort_within(positions, &bounds)?,
        false => sorter.sort_within(Positions::from_padded_slice(&places.to_vec()?), &bounds)?,
    }
    Ok((Values::from(sorter.keys()).to_host()?, sorter.order().to_vec()?))
}

/// Sends away all but this rank's own stretch, and merges that with what arrives.
fn shuffle(ranks: &Ranks, keys: &[u64], order: &[u32], cuts: &Cuts) -> Result<Shuffle> {
    let mut sent = cuts.counts(keys.len());
    let start: usize = sent[..ranks.rank()].iter().sum();
    let end = start + std::mem::take(&mut sent[ranks.rank()]);
    let route = Route::new(ranks, keys.len(), collect(order[..start].iter().chain(&order[end..]).copied())?, sent)?;
    let arrived = route.send(&collect(keys[..start].iter().chain(&keys[end..]).copied())?, 1)?;
    let (arrived, rows) = sorted_by(&collect(0..arrived.len() as u32)?, |at| arrived[at as usize])?;

    let (mut merged, mut kept) = (Vec::new(), start);
    reserve(&mut merged, end - start + arrived.len())?;
    for (&key, &arrival) in arrived.as_slice()?.iter().zip(rows.as_slice()?) {
        while kept < end && keys[kept] <= key {
            merged.push(order[kept]);
            kept += 1;
        }
        merged.push(keys.len() as u32 + arrival);
    }
    merged.extend(&order[kept..end]);
    Ok(Shuffle::new(route, merged))
}

/// The ascending keys of some `entries`, and those in that order, on the host. Equal keys keep theirs.
pub(crate) fn sorted_by(entries: &[u32], key: impl Fn(u32) -> u64) -> Result<(Buffer<u64>, Buffer<u32>)> {
    let cpu = Device::cpu();
    let (mut keys, mut sorted) = (cpu.zeros(entries.len())?, cpu.upload(entries)?);
    keys.as_mut_slice()?.iter_mut().zip(entries).for_each(|(own, &entry)| *own = key(entry));
    Sorter::new(&cpu).sort_pairs(&mut keys, &mut sorted, 0..u64::BITS).map(|()| (keys, sorted))
}
