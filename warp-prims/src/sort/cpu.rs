//! A stable radix sort from the most significant digit down.
//!
//! Each level splits a stretch by the highest bits that vary in it, from one array into the other. Large stretches are
//! split by all threads; the pieces soon fit a core's cache, where one wide digit leaves little for an insertion sort.

use std::ops::Range;

use nearkin_kernels::Result;
use nearkin_kernels::host::DisjointSlice;
use nearkin_kernels::progress::Task;
use rayon::prelude::*;

use super::key::{Carried, SortKey};
use crate::arrays::CHUNK;

/// Up to this length, insertion is faster than another split.
const INSERTION_LEN: usize = 24;
/// From this length, all threads split a stretch together.
const PARALLEL_LEN: usize = 1 << 17;
/// The widest digit of a split in memory: its batches must fit the cache.
const PARALLEL_BITS: u32 = 10;
/// The widest digit of a split in the cache.
const SERIAL_BITS: u32 = 14;
/// The pairs that a parallel split collects for a bin before it writes them, so that it writes whole cache lines.
const BATCH: usize = 32;
/// Tasks for each thread in a parallel split, to even out their speeds.
const TASKS_PER_THREAD: usize = 4;

/// Keys and values of the same length.
pub(super) struct Pairs<'a, K, V> {
    pub(crate) keys: &'a mut [K],
    pub(crate) values: &'a mut [V],
}

impl<'a, K: SortKey, V: Carried> Pairs<'a, K, V> {
    fn part(&mut self, range: Range<usize>) -> Pairs<'_, K, V> {
        Pairs { keys: &mut self.keys[range.clone()], values: &mut self.values[range] }
    }

    fn take_front(&mut self, len: usize) -> Pairs<'a, K, V> {
        let (keys, values);
        (keys, self.keys) = std::mem::take(&mut self.keys).split_at_mut(len);
        (values, self.values) = std::mem::take(&mut self.values).split_at_mut(len);
        Pairs { keys, values }
    }

    fn copy_from(&mut self, source: &Pairs<K, V>) {
        self.keys.copy_from_slice(source.keys);
        self.values.copy_from_slice(source.values);
    }

    fn insertion_sort(&mut self, mask: K) {
        let (keys, values) = (&mut *self.keys, &mut *self.values);
        for i in 1..keys.len() {
            let (key, value) = (keys[i], values[i]);
            let mut hole = i;
            while hole > 0 && keys[hole - 1] & mask > key & mask {
                (keys[hole], values[hole]) = (keys[hole - 1], values[hole - 1]);
                hole -= 1;
            }
            (keys[hole], values[hole]) = (key, value);
        }
    }
}

/// Some neighboring bits of a key.
#[derive(Clone, Copy)]
struct Digit<K> {
    shift: usize,
    mask: K,
    bins: usize,
}

impl<K: SortKey> Digit<K> {
    /// Up to `most` bits from the top of `varying`, which is not zero.
    fn leading(varying: K, most: u32) -> Self {
        let end = K::zero().count_zeros() - varying.leading_zeros();
        let shift = end.saturating_sub(most).max(varying.trailing_zeros());
        Self { shift: shift as usize, mask: mask_of(0..end - shift), bins: 1 << (end - shift) }
    }

    #[inline(always)]
    fn of(self, key: K) -> usize {
        (key >> self.shift & self.mask).to_usize().unwrap_or(0)
    }

    fn count(self, keys: &[K], counts: &mut [u32]) {
        keys.iter().for_each(|&key| counts[self.of(key)] += 1);
    }

    /// The bits of `varying` that are still unsorted after a split by this digit.
    fn below(self, varying: K) -> K {
        varying & mask_of(0..self.shift as u32)
    }
}

fn mask_of<K: SortKey>(bits: Range<u32>) -> K {
    if bits.is_empty() { K::zero() } else { !K::zero() >> (8 * size_of::<K>() - bits.len()) << bits.start as usize }
}

fn differences<K: SortKey>(keys: &[K], from: K) -> K {
    keys.iter().fold(K::zero(), |bits, &key| bits | (key ^ from))
}

/// Fills `out` with 0, 1, 2 and so on.
pub(super) fn number(out: &mut [u32]) {
    out.par_iter_mut().with_min_len(CHUNK).enumerate().for_each(|(i, value)| *value = i as u32);
}

/// Sorts `data`, which has fewer than 2^32 pairs. `spare` has the same length. Once `task` is stopped, each stretch
/// counts as sorted, so every pair still finds its way back.
pub(super) fn sort<K: SortKey, V: Carried>(
    data: Pairs<K, V>,
    spare: Pairs<K, V>,
    bits: Range<u32>,
    task: &Task,
) -> Result<()> {
    sort_parallel(data, spare, mask_of(bits), false, &mut Vec::new(), task);
    task.check()
}

/// Sorts `from` by the bits of `mask`. The result is in `other` if `ends_in_other`, and otherwise in `from`.
fn sort_parallel<K: SortKey, V: Carried>(
    mut from: Pairs<K, V>,
    mut other: Pairs<K, V>,
    mask: K,
    ends_in_other: bool,
    counters: &mut Vec<u32>,
    task: &Task,
) {
    let len = from.keys.len();
    let mask = if task.check().is_ok() { mask } else { K::zero() };
    if len < PARALLEL_LEN {
        // Writing `other` in order brings it into the cache far faster than the split's scattered writes would.
        other.copy_from(&from);
        sort_serial(from, other, mask, ends_in_other, counters);
        // A stop is for the next stretch to find.
        return drop(task.advance(len));
    }
    let chunk = len.div_ceil(rayon::current_num_threads() * TASKS_PER_THREAD).max(CHUNK);
    let first = from.keys[0];
    let varying = mask & from.keys.par_chunks(chunk).map(|keys| differences(keys, first)).reduce(K::zero, |a, b| a | b);
    if varying.is_zero() {
        if ends_in_other {
            other.copy_from(&from);
        }
        return;
    }
    let digit = Digit::leading(varying, PARALLEL_BITS.min(len.ilog2() - 11));
    let sizes = split_parallel(&from, &mut other, digit, chunk);
    let bins: Vec<_> = sizes.into_iter().map(|size| (other.take_front(size), from.take_front(size))).collect();
    bins.into_par_iter().for_each_init(Vec::new, |counters, (bin, spare)| {
        sort_parallel(bin, spare, digit.below(varying), !ends_in_other, counters, task);
    });
}

/// Moves the pairs into the order of `digit`, and returns the size of each bin.
fn split_parallel<K: SortKey, V: Carried>(
    from: &Pairs<K, V>,
    to: &mut Pairs<K, V>,
    digit: Digit<K>,
    chunk: usize,
) -> Vec<usize> {
    let mut offsets = vec![0; from.keys.len().div_ceil(chunk) * digit.bins];
    offsets
        .par_chunks_mut(digit.bins)
        .zip(from.keys.par_chunks(chunk))
        .for_each(|(counts, keys)| digit.count(keys, counts));

    let mut next = 0;
    let scan_bin = |bin: usize| {
        let start = next;
        for offset in offsets[bin..].iter_mut().step_by(digit.bins) {
            (*offset, next) = (next, next + *offset);
        }
        (next - start) as usize
    };
    let sizes = (0..digit.bins).map(scan_bin).collect();

    let (to_keys, to_values) = (DisjointSlice::new(to.keys), DisjointSlice::new(to.values));
    let chunks = from.keys.par_chunks(chunk).zip(from.values.par_chunks(chunk));
    chunks.zip(offsets.par_chunks_mut(digit.bins)).for_each(|((keys, values), offsets)| {
        let mut batches = vec![([K::zero(); BATCH], [V::zeroed(); BATCH]); digit.bins];
        let mut filled = vec![0_u8; digit.bins];
        let mut flush = |bin: usize, (keys, values): &([K; BATCH], [V; BATCH]), len: usize| {
            let start = offsets[bin] as usize;
            // SAFETY: this chunk has as many entries of its own in each bin as it has keys there.
            let (to_keys, to_values) =
                unsafe { (to_keys.part(start..start + len), to_values.part(start..start + len)) };
            to_keys.copy_from_slice(&keys[..len]);
            to_values.copy_from_slice(&values[..len]);
            offsets[bin] += len as u32;
        };
        for (&key, &value) in keys.iter().zip(values) {
            let bin = digit.of(key);
            let (batch, at) = (&mut batches[bin], usize::from(filled[bin]) % BATCH);
            (batch.0[at], batch.1[at], filled[bin]) = (key, value, at as u8 + 1);
            if at == BATCH - 1 {
                flush(bin, batch, BATCH);
            }
        }
        (0..digit.bins).for_each(|bin| flush(bin, &batches[bin], usize::from(filled[bin]) % BATCH));
    });
    sizes
}

/// As [`sort_parallel`], on one thread. `counters` is a stack with the bins of each level.
fn sort_serial<K: SortKey, V: Carried>(
    mut from: Pairs<K, V>,
    mut other: Pairs<K, V>,
    mask: K,
    ends_in_other: bool,
    counters: &mut Vec<u32>,
) {
    let len = from.keys.len();
    let varying = from.keys.first().map_or(K::zero(), |&first| mask & differences(from.keys, first));
    if len <= INSERTION_LEN || varying.is_zero() {
        from.insertion_sort(varying);
        if ends_in_other {
            other.copy_from(&from);
        }
        return;
    }
    let digit = Digit::leading(varying, SERIAL_BITS.min(len.ilog2() + 1));
    let base = counters.len();
    counters.resize(base + digit.bins, 0);
    let offsets = &mut counters[base..];
    digit.count(from.keys, offsets);
    let (mut next, mut longest) = (0, 0);
    for offset in offsets.iter_mut() {
        longest = longest.max(*offset);
        (*offset, next) = (next, next + *offset);
    }
    for (&key, &value) in from.keys.iter().zip(&*from.values) {
        let offset = &mut offsets[digit.of(key)];
        (other.keys[*offset as usize], other.values[*offset as usize]) = (key, value);
        *offset += 1;
    }

    // Long bins are sorted one by one. Then a single insertion sort, with no call for each bin, does all short ones.
    if longest as usize > INSERTION_LEN {
        let mut start = 0;
        for bin in 0..digit.bins {
            let end = counters[base + bin] as usize;
            if end - start > INSERTION_LEN {
                sort_serial(other.part(start..end), from.part(start..end), digit.below(varying), false, counters);
            }
            start = end;
        }
    }
    counters.truncate(base);
    other.insertion_sort(varying);
    if !ends_in_other {
        from.copy_from(&other);
    }
}
