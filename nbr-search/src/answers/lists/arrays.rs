//! The arrays that hold one entry for each pair, in a list and in its exports.

use nearkin_kernels::{Buffer, Error, Real, Result, scratch};

use crate::plan::form::Form;

scratch! {
    /// An array that is absent is empty.
    #[derive(Debug)]
    pub(crate) struct ListArrays<T, const D: usize> {
        /// Which of the last three users see. A list may hold shifts for its own use beyond that.
        pub present: Form = Form::default(),
        pub indices: Buffer<u32>,
        /// Each pair's row and index, which an export as edges has instead.
        pub i: Buffer<i64>,
        pub j: Buffer<i64>,
        pub shifts: Buffer<[i32; D]>,
        pub vectors: Buffer<[T; D]>,
        pub distances: Buffer<T>,
    }
}

impl<T: Real, const D: usize> ListArrays<T, D> {
    pub fn clear(&mut self) {
        self.present = Form::default();
        self.indices.truncate(0);
        [&mut self.i, &mut self.j].into_iter().for_each(|ends| ends.truncate(0));
        self.shifts.truncate(0);
        self.vectors.truncate(0);
        self.distances.truncate(0);
    }

    /// The bytes that the arrays have room for.
    pub fn held_bytes(&self) -> usize {
        4 * (self.indices.capacity() + 4 * self.j.capacity() + D * self.shifts.capacity())
            + size_of::<T>() * (D * self.vectors.capacity() + self.distances.capacity())
    }

    /// Sizes the arrays that are `present`, and the indices or else `i` and `j`. If they cannot all fit, it makes none.
    pub fn resize(&mut self, present: Form, with_indices: bool, len: usize) -> Result<()> {
        const WORTH_ASKING: u128 = 1 << 28;
        let per_pair = present.bytes_per_pair::<T>(D) + if with_indices { 0 } else { 12 };
        let (bytes, device) = (len as u128 * u128::from(per_pair), self.indices.device());
        let more = bytes.saturating_sub(self.held_bytes() as u128);
        if more > WORTH_ASKING && more > device.available_memory()? as u128 {
            return Err(Error::out_of_memory(bytes, device));
        }
        self.present = present;
        self.indices.resize_for_overwrite(len * usize::from(with_indices))?;
        self.shifts.resize_for_overwrite(len * usize::from(present.shifts))?;
        self.resize_measures(len)?;
        [&mut self.i, &mut self.j]
            .into_iter()
            .try_for_each(|ends| ends.resize_for_overwrite(len * usize::from(!with_indices)))
    }

    /// Sizes the vectors and the distances, where they are present.
    pub fn resize_measures(&mut self, len: usize) -> Result<()> {
        self.vectors.resize_for_overwrite(len * usize::from(self.present.vectors))?;
        self.distances.resize_for_overwrite(len * usize::from(self.present.distances))
    }
}

/// Where an export puts the rows.
#[derive(Clone, Copy)]
pub(crate) enum ExportLayout<'a> {
    /// End to end, by the running sum of the counts.
    Dense(&'a Buffer<u64>),
    /// At one width, in this many slots.
    Padded(Padding, usize),
}

/// The shape of [`Padded`](crate::Padded) rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Padding {
    pub(crate) width: usize,
    /// The rows whose k-th entries are adjacent.
    pub(crate) interleaved: usize,
    pub(crate) may_cut: bool,
}

impl Padding {
    /// The index in a slot that holds no pair. As an `i32` it is -1. Its distance is infinite, and the rest zero.
    pub const INDEX: u32 = u32::MAX;

    /// Entry k of row r is at `r * width + k`.
    pub fn row_major(width: usize) -> Self {
        Self { width, interleaved: 1, may_cut: false }
    }

    /// Entry k of row r is at `(r / 32 * width + k) * 32 + r % 32`, so a warp with a row in each lane reads adjacent
    /// entries. The last 32 rows are filled up with empty ones.
    pub fn interleaved(width: usize) -> Self {
        Self { width, interleaved: 32, may_cut: false }
    }

    /// Keeps the first `width` entries of a longer row, rather than failing. Those are not the nearest.
    pub fn cut(self) -> Self {
        Self { may_cut: true, ..self }
    }
}

/// The accessors of the optional arrays, for a type that has its [`ListArrays`] in this field.
macro_rules! optional_arrays {
    ($($field:ident).+) => {
        /// The shift of each pair, in whole cell vectors, if the query asked for them.
        pub fn shifts(&self) -> Option<&Buffer<[i32; D]>> {
            self$(.$field)+.present.shifts.then_some(&self$(.$field)+.shifts)
        }

        /// The vector of each pair, from the target to its neighbor, if the query asked for them.
        pub fn vectors(&self) -> Option<&Buffer<[T; D]>> {
            self$(.$field)+.present.vectors.then_some(&self$(.$field)+.vectors)
        }

        /// The distance of each pair, if the query asked for them.
        pub fn distances(&self) -> Option<&Buffer<T>> {
            self$(.$field)+.present.distances.then_some(&self$(.$field)+.distances)
        }
    };
}

pub(crate) use optional_arrays;
