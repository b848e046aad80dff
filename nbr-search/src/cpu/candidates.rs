//! Particles near some targets, in their frame, as columns that vectors load from.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use fearless_simd::prelude::*;

/// No SIMD level has more lanes.
pub(super) const MAX_LANES: usize = 16;

/// Keeps a column aligned, so that no load straddles two cache lines.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C, align(64))]
struct Line([f32; MAX_LANES]);

/// The column after x, y and z: the squared length or, where sources have radii, the source's part of the radius.
pub(super) const FOURTH: usize = 3;
/// The column of the labels' bits.
pub(super) const LABELS: usize = 4;

/// What the candidates of one image share.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Image {
    pub shift: [i32; 3],
    pub scaled_slack: f32,
    /// The band or, where sources have radii, the displacement.
    pub band: f32,
}

/// The candidates of one image. They start on a whole vector, and the rest of their last vector belongs to no other.
#[derive(Clone, Debug)]
pub(super) struct Segment {
    pub slots: Range<usize>,
    pub image: Image,
}

#[derive(Debug, Default)]
pub(super) struct Candidates {
    columns: [Vec<Line>; 5],
    /// The slots in use, with the gaps between segments.
    pub len: usize,
    pub segments: Vec<Segment>,
}

/// Borrowed columns of one length.
pub(super) struct Tiles<'a>([&'a [f32]; 5]);

impl Tiles<'_> {
    #[inline(always)]
    pub fn vectors<S: Simd>(&self) -> usize {
        self.0[0].len() / S::f32s::LEN
    }

    /// It panics unless `number` is under [`Self::vectors`], which a loop's compiler can see.
    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S, number: usize) -> [S::f32s; 5] {
        assert!(number < self.vectors::<S>());
        let ([x, y, z, fourth, labels], lanes) = (self.0, number * S::f32s::LEN..(number + 1) * S::f32s::LEN);
        // SAFETY: the columns have one length, which holds this vector.
        unsafe {
            [
                S::f32s::from_slice(simd, x.get_unchecked(lanes.clone())),
                S::f32s::from_slice(simd, y.get_unchecked(lanes.clone())),
                S::f32s::from_slice(simd, z.get_unchecked(lanes.clone())),
                S::f32s::from_slice(simd, fourth.get_unchecked(lanes.clone())),
                S::f32s::from_slice(simd, labels.get_unchecked(lanes)),
            ]
        }
    }
}

/// The free ends of the columns, all of one length.
pub(super) struct Appender<'a> {
    columns: [&'a mut [f32]; 5],
    pub len: usize,
}

impl Appender<'_> {
    /// Appends the lanes in `keep`.
    #[inline(always)]
    pub fn push<S: Simd>(&mut self, values: [S::f32s; 5], keep: S::mask32s) {
        let lanes = self.len..self.len + S::f32s::LEN;
        assert!(lanes.end <= self.columns[0].len());
        for (column, values) in self.columns.iter_mut().zip(values) {
            // SAFETY: the columns have one length, which holds these lanes.
            values.compress(keep).store_slice(unsafe { column.get_unchecked_mut(lanes.clone()) });
        }
        self.len += keep.to_bitmask().count_ones() as usize;
    }
}

impl Candidates {
    #[inline(always)]
    pub fn clear(&mut self) {
        self.len = 0;
        self.segments.clear();
    }

    #[inline(always)]
    pub fn column(&self, column: usize) -> &[f32] {
        bytemuck::cast_slice(&self.columns[column])
    }

    #[inline(always)]
    pub fn column_mut(&mut self, column: usize) -> &mut [f32] {
        bytemuck::cast_slice_mut(&mut self.columns[column])
    }

    /// The whole vectors that hold `slots`.
    #[inline(always)]
    pub fn tiles<S: Simd>(&self, slots: &Range<usize>) -> Tiles<'_> {
        let (mut columns, len) = ([&[][..]; 5], slots.len().next_multiple_of(S::f32s::LEN));
        for (k, column) in columns.iter_mut().enumerate() {
            *column = &self.column(k)[slots.start..][..len];
        }
        Tiles(columns)
    }

    /// Room for `more` candidates and a vector after them. The caller adds those that it pushed to `len`.
    #[inline(always)]
    pub fn appender(&mut self, more: usize) -> Appender<'_> {
        let room = more + 2 * MAX_LANES;
        if self.column(0).len() < self.len + room {
            self.grow(self.len + room);
        }
        let mut columns: [&mut [f32]; 5] = Default::default();
        for (free, column) in columns.iter_mut().zip(&mut self.columns) {
            *free = &mut bytemuck::cast_slice_mut(column)[self.len..][..room];
        }
        Appender { columns, len: 0 }
    }

    #[cold]
    fn grow(&mut self, slots: usize) {
        // The odd lines keep the columns from sharing the sets of a cache.
        let lines = slots.div_ceil(MAX_LANES).next_power_of_two().max(16) + 5;
        self.columns.iter_mut().for_each(|column| column.resize(lines, Line::zeroed()));
    }

    /// Makes a segment of the candidates since the last one, if there are any, and returns their number.
    #[inline(always)]
    pub fn end_segment(&mut self, image: Image) -> usize {
        let slots = self.segments.last().map_or(0, |last| last.slots.end.next_multiple_of(MAX_LANES))..self.len;
        if !slots.is_empty() {
            self.len = slots.end.next_multiple_of(MAX_LANES);
            self.segments.push(Segment { slots: slots.clone(), image });
        }
        slots.len()
    }
}
