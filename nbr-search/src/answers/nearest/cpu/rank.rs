//! Puts the nearest of a target's pairs in order.
//!
//! A pair's key is its distance as a coarse integer, above its own number. Keys differ, so the count of those below
//! one is its rank, and counting takes no branch. Pairs whose coarse distances agree are then compared exactly.

use fearless_simd::prelude::*;
use fearless_simd::{Level, Simd};
use nearkin_kernels::Real;
use nearkin_kernels::host::simd::dispatch;

use crate::pair::measure::Pairs;
use crate::pair::tiles::MAX_LANES;

/// Up to two to the power of this many pairs are ranked by comparing each with all.
const RANK_BITS: u32 = 9;
const MOST_KEYS: usize = 1 << RANK_BITS;
/// The coarse distance of the radius. Keys stay under `i32::MAX`, which pads them.
const COARSE_RADIUS: f64 = ((i32::MAX >> RANK_BITS) - 1) as f64;
const ROOM: usize = MOST_KEYS + 2 * MAX_LANES;

pub(crate) struct Ranker {
    level: Level,
    keys: [i32; ROOM],
    ranks: [i32; ROOM],
    order: Vec<u32>,
}

impl Ranker {
    pub fn new(level: Level) -> Self {
        Self { level, keys: [0; _], ranks: [0; _], order: vec![0; MOST_KEYS] }
    }

    /// The numbers of the first `count` of `pairs` by distance, id and shift. All are within `radius`.
    pub fn first<T: Real>(
        &mut self,
        count: usize,
        pairs: &Pairs<T>,
        radius: f64,
        shift: &dyn Fn(usize) -> [i32; 3],
    ) -> &[u32] {
        let exactly = |a: &u32, b: &u32| {
            // Distances are not negative, so their bits are in their order.
            let key = |pair: usize| (pairs.distances[pair].to_bits(), pairs.ids[pair]);
            let (a, b) = (*a as usize, *b as usize);
            key(a).cmp(&key(b)).then_with(|| shift(a).cmp(&shift(b)))
        };
        if pairs.len > MOST_KEYS {
            self.order.clear();
            self.order.extend(0..pairs.len as u32);
            self.order.select_nth_unstable_by(count - 1, exactly);
            self.order[..count].sort_unstable_by(exactly);
            return &self.order[..count];
        }

        let (len, has_ties) =
            self.sort_keys(&pairs.distances, pairs.len, (COARSE_RADIUS / radius).min(f64::MAX), count);
        if has_ties {
            let (mut start, number) = (0, |key: u32| key % MOST_KEYS as u32);
            for tied in self.order[..len].chunk_by_mut(|a, b| a >> RANK_BITS == b >> RANK_BITS) {
                tied.sort_unstable_by(|&a, &b| exactly(&number(a), &number(b)));
                start += tied.len();
                if start >= count {
                    break;
                }
            }
        }
        self.order[..count].iter_mut().for_each(|key| *key %= MOST_KEYS as u32);
        &self.order[..count]
    }

    /// Puts keys in `order`, ascending, with the first `count` and any that tie with those among them. Returns their
    /// number, and whether there is such a tie.
    #[inline(never)]
    fn sort_keys(&mut self, distances: &[f64], len: usize, scale: f64, count: usize) -> (usize, bool) {
        dispatch!(self.level, simd => {
            make_keys(simd, distances, len, scale, &mut self.keys);
            count_below(simd, &mut self.keys, len, &mut self.ranks);
            let order = &mut self.order[..MOST_KEYS];
            for (&key, &rank) in self.keys[..len].iter().zip(&self.ranks) {
                order[rank as usize % MOST_KEYS] = key as u32;
            }
            let order = &order[..len.min(count + 1)];
            let neighbors = order.iter().zip(order.iter().skip(1));
            (len, neighbors.fold(false, |has_ties, (a, b)| has_ties | ((a ^ b) < MOST_KEYS as u32)))
        })
    }
}

/// Every step from a distance to its coarse integer keeps the order, or makes a tie.
#[inline(always)]
fn make_keys<S: Simd>(simd: S, distances: &[f64], len: usize, scale: f64, keys: &mut [i32; ROOM]) {
    let (lanes, half) = (S::f32s::LEN, S::f64s::LEN);
    let mut numbers = S::i32s::from_fn(simd, |lane| lane as i32);
    for (distances, keys) in distances.chunks_exact(lanes).zip(keys.chunks_exact_mut(lanes)).take(len.div_ceil(lanes)) {
        let (low, high) =
            (S::f64s::from_slice(simd, &distances[..half]), S::f64s::from_slice(simd, &distances[half..]));
        let coarse: S::i32s = (low * scale).narrow(high * scale).to_int();
        ((coarse << RANK_BITS) | numbers).store_slice(keys);
        numbers += lanes as i32;
    }
}

/// For each of the first `len` keys, the number of those that are below it.
#[inline(always)]
fn count_below<S: Simd>(simd: S, keys: &mut [i32; ROOM], len: usize, ranks: &mut [i32; ROOM]) {
    let lanes = S::i32s::LEN;
    for (own, ranks) in
        keys.chunks_exact(2 * lanes).zip(ranks.chunks_exact_mut(2 * lanes)).take(len.div_ceil(2 * lanes))
    {
        let own = [S::i32s::from_slice(simd, &own[..lanes]), S::i32s::from_slice(simd, &own[lanes..])];
        let mut below = [S::i32s::splat(simd, 0); 2];
        for &key in &keys[..len] {
            below[0] -= own[0].simd_gt(key).to_vector();
            below[1] -= own[1].simd_gt(key).to_vector();
        }
        below[0].store_slice(&mut ranks[..lanes]);
        below[1].store_slice(&mut ranks[lanes..]);
    }
}
