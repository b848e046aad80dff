//! The rows of the nearest, as all threads write them.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use nearkin_kernels::host::DisjointSlice;
use nearkin_kernels::{Real, Result};

use super::tuning::PREFETCHED_BYTES;
use crate::cpu::prefetch;
use crate::nearest::Answer;

const CACHE_LINE: usize = 64;

/// An array with `width` entries for each row. It is absent if that is zero.
struct Column<'a, V> {
    values: DisjointSlice<'a, V>,
    width: usize,
    address: usize,
}

impl<'a, V> Column<'a, V> {
    fn new(values: &'a mut [V], width: usize) -> Self {
        let (width, address) = (if values.is_empty() { 0 } else { width }, values.as_ptr().addr());
        Self { values: DisjointSlice::new(values), width, address }
    }

    fn absent() -> Self {
        Self::new(&mut [], 0)
    }

    /// # Safety
    /// Nothing else uses this row while the result lives.
    #[inline(always)]
    unsafe fn row(&self, row: usize) -> &'a mut [V] {
        // SAFETY: the caller's promise.
        unsafe { self.values.part(row * self.width..(row + 1) * self.width) }
    }

    #[inline(always)]
    fn prefetch(&self, row: usize) {
        let bytes = self.width * size_of::<V>();
        if bytes > 0 {
            let first = self.address + row * bytes;
            (first / CACHE_LINE..(first + bytes.min(PREFETCHED_BYTES)).div_ceil(CACHE_LINE))
                .for_each(|line| prefetch(line * CACHE_LINE));
        }
    }
}

pub(super) struct Answers<'a, T> {
    pub k: usize,
    shift_dims: usize,
    counts: Column<'a, u32>,
    starts: Column<'a, u64>,
    indices: Column<'a, u32>,
    shifts: Column<'a, i32>,
    distances: Column<'a, T>,
    kth: Column<'a, T>,
    has_given_up: AtomicBool,
}

impl<'a, T: Real> Answers<'a, T> {
    pub fn new<const D: usize>(answer: Answer<'a, T, D>, k: usize, shift_dims: usize) -> Result<Self> {
        let none = Self {
            k,
            shift_dims,
            counts: Column::absent(),
            starts: Column::absent(),
            indices: Column::absent(),
            shifts: Column::absent(),
            distances: Column::absent(),
            kth: Column::absent(),
            has_given_up: AtomicBool::new(false),
        };
        Ok(match answer {
            Answer::Kth(out) => Self { kth: Column::new(out.as_mut_slice()?, 1), ..none },
            Answer::List(list) if !list.has_pairs() => {
                Self { counts: Column::new(list.counts.as_mut_slice()?, 1), ..none }
            }
            Answer::List(list) => Self {
                counts: Column::new(list.counts.as_mut_slice()?, 1),
                starts: Column::new(list.starts.as_mut_slice()?, 1),
                indices: Column::new(list.columns.indices.as_mut_slice()?, k),
                shifts: Column::new(list.columns.shifts.as_mut_slice()?.as_flattened_mut(), k * shift_dims),
                distances: Column::new(list.columns.distances.as_mut_slice()?, k),
                ..none
            },
        })
    }

    pub fn give_up(&self) {
        self.has_given_up.store(true, Relaxed);
    }

    pub fn has_given_up(&self) -> bool {
        self.has_given_up.load(Relaxed)
    }

    /// Starts to fetch what [`Self::write`] writes.
    #[inline(always)]
    pub fn prefetch(&self, row: usize) {
        self.counts.prefetch(row);
        self.starts.prefetch(row);
        self.indices.prefetch(row);
        self.shifts.prefetch(row);
        self.distances.prefetch(row);
        self.kth.prefetch(row);
    }

    /// Writes a row of `count` neighbors, at most k. `entry` gives the label and distance of each, nearest first.
    ///
    /// # Safety
    /// No other thread writes this row.
    #[inline(always)]
    pub unsafe fn write(
        &self,
        row: usize,
        count: usize,
        entry: impl Fn(usize) -> (u32, f64),
        shift: impl Fn(usize) -> [i32; 3],
    ) {
        // SAFETY: the caller's promise.
        let (counts, starts, kth) = unsafe { (self.counts.row(row), self.starts.row(row), self.kth.row(row)) };
        // SAFETY: as above.
        let (indices, shifts, distances) =
            unsafe { (self.indices.row(row), self.shifts.row(row), self.distances.row(row)) };
        if let [out] = counts {
            *out = count as u32;
        }
        if let [out] = starts {
            *out = (row * self.k) as u64;
        }
        if let [out] = kth {
            *out = if count == self.k { T::from_f64(entry(count - 1).1) } else { T::infinity() };
        }
        if distances.is_empty() {
            indices.iter_mut().zip(0..count).for_each(|(index, n)| *index = entry(n).0);
        }
        for ((index, distance), n) in indices.iter_mut().zip(distances).zip(0..count) {
            let (label, exact) = entry(n);
            (*index, *distance) = (label, T::from_f64(exact));
        }
        if !shifts.is_empty() {
            for (out, n) in shifts.chunks_exact_mut(self.shift_dims).zip(0..count) {
                out.iter_mut().zip(shift(n)).for_each(|(out, cells)| *out = cells);
            }
        }
    }
}
