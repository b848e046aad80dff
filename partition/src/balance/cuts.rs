//! Exact cuts of a sequence that is ordered by key and then by id, and of which each rank has any part.
//!
//! Each cut is found digit by digit, from histograms that are summed over the ranks. Nothing is kept from an earlier
//! call, and the weights are whole numbers, so the cuts do not depend on where the entries were.

use std::ops::Range;

use nearkin_kernels::host::{collect, filled};
use nearkin_kernels::{Ranks, Result};

const DIGIT_BITS: u32 = 4;
const DIGITS: usize = 1 << DIGIT_BITS;

/// One rank's part of the sequence.
pub(crate) struct Entries<'a> {
    /// Ascending.
    pub keys: &'a [u64],
    /// The entry of each key. Among equal keys that a cut parts, it is made to ascend by id.
    pub order: &'a mut [u32],
    /// These two are by entry. Without weights, each is one.
    pub id: &'a dyn Fn(u32) -> u64,
    pub weight: Option<&'a dyn Fn(u32) -> u64>,
}

/// The start of each rank's stretch but the first's.
pub(crate) struct Cuts {
    pub keys: Vec<u64>,
    /// How many of this rank's entries are before it.
    pub before: Vec<usize>,
}

/// The search for one cut.
struct Descent {
    /// The digits so far, and this rank's entries that start with those.
    prefix: u64,
    range: Range<usize>,
    /// The weight of such entries on all ranks that belongs before the cut.
    left: u64,
}

/// Gives each rank a stretch whose weight is within one entry's of the mean. It is collective.
pub(crate) fn find(ranks: &Ranks, entries: Entries) -> Result<Cuts> {
    let (Entries { keys, order, id, weight }, parts) = (entries, ranks.size() as u128);
    let running = |order: &[u32]| {
        let sums = |weight: &dyn Fn(u32) -> u64| {
            let mut sums = filled(0, order.len() + 1)?;
            order.iter().enumerate().for_each(|(at, &entry)| sums[at + 1] = sums[at] + weight(entry));
            Result::<_>::Ok(sums)
        };
        let sums = weight.map(sums).transpose()?;
        Result::<_>::Ok(move |at: usize| sums.as_ref().map_or(at as u64, |sums| sums[at]))
    };
    let before = running(order)?;
    let total = u128::from(ranks.total(before(keys.len()))?);
    let start = |cut: u128| Descent { prefix: 0, range: 0..keys.len(), left: (total * cut / parts) as u64 };
    let mut descents = collect((1..parts).map(start))?;
    descend(ranks, &mut descents, &|at| keys[at], &before)?;
    let first_keys = collect(descents.iter().map(|descent| descent.prefix))?;

    if descents.iter().any(|descent| descent.left > 0) {
        for alike in descents.chunk_by(|a, b| a.prefix == b.prefix) {
            order[alike[0].range.clone()].sort_unstable_by_key(|&entry| id(entry));
        }
        descend(ranks, &mut descents, &|at| id(order[at]), &running(order)?)?;
    }
    Ok(Cuts { keys: first_keys, before: collect(descents.iter().map(|descent| descent.range.start))? })
}

/// Narrows each range, within which the `value` ascends, to the one value that holds its cut. `before` gives the weight
/// of this rank's entries before one.
fn descend(
    ranks: &Ranks,
    descents: &mut [Descent],
    value: &dyn Fn(usize) -> u64,
    before: &dyn Fn(usize) -> u64,
) -> Result<()> {
    let mut weights = filled([0; DIGITS], descents.len())?;
    let mut starts = filled([0; DIGITS + 1], descents.len())?;
    for shift in (0..u64::BITS).step_by(DIGIT_BITS as usize).rev().filter(|_| ranks.size() > 1) {
        for ((descent, starts), weights) in descents.iter().zip(&mut starts).zip(&mut weights) {
            *starts = std::array::from_fn(|digit| {
                first_not(descent.range.clone(), |at| (value(at) >> shift) as usize % DIGITS < digit)
            });
            *weights = std::array::from_fn(|digit| before(starts[digit + 1]) - before(starts[digit]));
        }
        ranks.sum(weights.as_flattened_mut())?;
        for ((descent, starts), weights) in descents.iter_mut().zip(&starts).zip(&weights) {
            let mut digit = 0;
            while digit < DIGITS - 1 && weights[digit] <= descent.left {
                (descent.left, digit) = (descent.left - weights[digit], digit + 1);
            }
            (descent.prefix, descent.range) =
                (descent.prefix << DIGIT_BITS | digit as u64, starts[digit]..starts[digit + 1]);
        }
    }
    Ok(())
}

/// The end of the start of a `range` for which something `holds`.
fn first_not(mut range: Range<usize>, holds: impl Fn(usize) -> bool) -> usize {
    while !range.is_empty() {
        let middle = range.start.midpoint(range.end);
        range = if holds(middle) { middle + 1..range.end } else { range.start..middle };
    }
    range.start
}

impl Cuts {
    /// How many of this rank's `count` entries go to each rank.
    pub fn counts(&self, count: usize) -> Vec<usize> {
        let starts = [0].iter().chain(&self.before);
        starts.zip(self.before.iter().chain([&count])).map(|(start, end)| end - start).collect()
    }
}
