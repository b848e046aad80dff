//! The rows of the nearest, as all threads write them.

use nearkin_kernels::host::DisjointSlice;
use nearkin_kernels::{Pod, Real, Result};

use crate::answers::nearest::output::NearestOutput;

/// The most that is prefetched of a row in each array.
const PREFETCHED_BYTES: usize = 512;
const CACHE_LINE: usize = 64;

/// An array with `width` entries for each row. It is absent if that is zero.
struct RowArray<'a, V> {
    values: DisjointSlice<'a, V>,
    width: usize,
}

impl<'a, V: Pod> RowArray<'a, V> {
    fn new(values: &'a mut [V], width: usize) -> Self {
        Self { width: if values.is_empty() { 0 } else { width }, values: DisjointSlice::new(values) }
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
        let (first, len) = (row * self.width, self.width.min(PREFETCHED_BYTES / size_of::<V>()));
        (0..len).step_by(CACHE_LINE / size_of::<V>()).for_each(|at| self.values.prefetch(first + at));
        // A row may start anywhere in a line, and so end in one more.
        if len > 1 {
            self.values.prefetch(first + len - 1);
        }
    }
}

pub(crate) struct NearestWriter<'a, T> {
    pub k: usize,
    shift_dims: usize,
    counts: RowArray<'a, u32>,
    starts: RowArray<'a, u64>,
    indices: RowArray<'a, u32>,
    shifts: RowArray<'a, i32>,
    distances: RowArray<'a, T>,
    kth: RowArray<'a, T>,
}

impl<'a, T: Real> NearestWriter<'a, T> {
    pub fn new<const D: usize>(output: NearestOutput<'a, T, D>, k: usize, shift_dims: usize) -> Result<Self> {
        let (list, kth) = match output {
            NearestOutput::List(list) => (Some(list), &mut [][..]),
            NearestOutput::Kth(out) => (None, out.as_mut_slice()?),
        };
        let (mut counts, mut starts, mut indices, mut shifts, mut distances) = Default::default();
        if let Some(list) = list {
            if list.has_pairs() {
                (starts, indices) = (list.starts.as_mut_slice()?, list.arrays.indices.as_mut_slice()?);
                shifts = list.arrays.shifts.as_mut_slice()?.as_flattened_mut();
                distances = list.arrays.distances.as_mut_slice()?;
            }
            counts = list.counts.as_mut_slice()?;
        }
        Ok(Self {
            k,
            shift_dims,
            counts: RowArray::new(counts, 1),
            starts: RowArray::new(starts, 1),
            indices: RowArray::new(indices, k),
            shifts: RowArray::new(shifts, k * shift_dims),
            distances: RowArray::new(distances, k),
            kth: RowArray::new(kth, 1),
        })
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

    /// Writes a row of `count` neighbors, at most k. `entry` gives the id and distance of each, nearest first.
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
            let (id, exact) = entry(n);
            (*index, *distance) = (id, T::from_f64(exact));
        }
        if !shifts.is_empty() {
            for (out, n) in shifts.chunks_exact_mut(self.shift_dims).zip(0..count) {
                out.iter_mut().zip(shift(n)).for_each(|(out, cells)| *out = cells);
            }
        }
    }
}
