//! The arrays that hold one entry for each pair, in a list and in its exports.

use nearkin_kernels::{Buffer, Device, Real, Result};

/// Which arrays there are, beside the indices.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Present {
    pub shifts: bool,
    pub vectors: bool,
    pub distances: bool,
}

/// An array that is absent is empty.
#[derive(Debug)]
pub(crate) struct Columns<T, const D: usize> {
    /// What users see. A list may hold shifts for its own use beyond that.
    pub present: Present,
    pub indices: Buffer<u32>,
    pub shifts: Buffer<[i32; D]>,
    pub vectors: Buffer<[T; D]>,
    pub distances: Buffer<T>,
}

impl<T: Real, const D: usize> Columns<T, D> {
    pub fn new(device: &Device) -> Self {
        Self {
            present: Present::default(),
            indices: Buffer::new(device),
            shifts: Buffer::new(device),
            vectors: Buffer::new(device),
            distances: Buffer::new(device),
        }
    }

    pub fn clear(&mut self) {
        self.present = Present::default();
        self.indices.truncate(0);
        self.shifts.truncate(0);
        self.vectors.truncate(0);
        self.distances.truncate(0);
    }

    /// The bytes that the arrays have room for.
    pub fn held_bytes(&self) -> usize {
        4 * (self.indices.capacity() + D * self.shifts.capacity())
            + size_of::<T>() * (D * self.vectors.capacity() + self.distances.capacity())
    }

    /// Sizes the arrays that are `present`, and the indices if they are wanted. If they cannot all fit, it makes none.
    pub fn resize(&mut self, present: Present, with_indices: bool, len: usize) -> Result<()> {
        const WORTH_ASKING: u128 = 1 << 28;
        let words = usize::from(with_indices) + D * usize::from(present.shifts);
        let reals = D * usize::from(present.vectors) + usize::from(present.distances);
        let (bytes, device) = (len as u128 * (4 * words + size_of::<T>() * reals) as u128, self.indices.device());
        let more = bytes.saturating_sub(self.held_bytes() as u128);
        if more > WORTH_ASKING && more > device.available_memory()? as u128 {
            return Err(nearkin_kernels::Error::out_of_memory(bytes, device));
        }
        self.present = present;
        self.indices.resize_for_overwrite(len * usize::from(with_indices))?;
        self.shifts.resize_for_overwrite(len * usize::from(present.shifts))?;
        self.resize_measures(len)
    }

    /// Sizes the vectors and the distances, where they are present.
    pub fn resize_measures(&mut self, len: usize) -> Result<()> {
        self.vectors.resize_for_overwrite(len * usize::from(self.present.vectors))?;
        self.distances.resize_for_overwrite(len * usize::from(self.present.distances))
    }
}

/// The accessors of the optional arrays, for a type with a field `columns`, or with one inside the named field.
macro_rules! optional_columns {
    ($($inside:ident)?) => {
        /// The shift of each pair, in whole cell vectors, if the query asked for them.
        pub fn shifts(&self) -> Option<&Buffer<[i32; D]>> {
            self$(.$inside)?.columns.present.shifts.then_some(&self$(.$inside)?.columns.shifts)
        }

        /// The vector of each pair, from the target to its neighbor, if the query asked for them.
        pub fn vectors(&self) -> Option<&Buffer<[T; D]>> {
            self$(.$inside)?.columns.present.vectors.then_some(&self$(.$inside)?.columns.vectors)
        }

        /// The distance of each pair, if the query asked for them.
        pub fn distances(&self) -> Option<&Buffer<T>> {
            self$(.$inside)?.columns.present.distances.then_some(&self$(.$inside)?.columns.distances)
        }
    };
}

pub(crate) use optional_columns;
