//! An export into arrays that the caller has sized, which is how bindings fill another language's memory.

use nearkin_kernels::{Buffer, Pod, Real, Result, invalid};

use crate::columns::Columns;
use crate::{NeighborList, Padding, cpu, gpu};

/// An array for each quantity. One that is empty is not wanted.
#[derive(Debug)]
pub struct PairArrays<T, const D: usize> {
    /// Each pair's row.
    pub i: Buffer<i64>,
    /// Each pair's neighbor.
    pub j: Buffer<i64>,
    /// Each pair's shift.
    pub shifts: Buffer<[i32; D]>,
    /// Each pair's vector.
    pub vectors: Buffer<[T; D]>,
    /// Each pair's distance.
    pub distances: Buffer<T>,
}

impl<T: Real, const D: usize> PairArrays<T, D> {
    /// Fills the arrays as [`NeighborList::to_edges`] would, or with a `width` as cut row-major [`Padding`] would, in
    /// which an unused `j` is -1 and there is no `i`. It does not wait.
    pub fn fill(self, list: &mut NeighborList<T, D>, width: Option<usize>) -> Result<Self> {
        list.expect_pairs()?;
        let len = width.map_or(list.pairs() as usize, |width| list.rows().saturating_mul(width));
        let present = list.columns.present;
        check(&self.i, width.is_none(), len, list)?;
        check(&self.j, true, len, list)?;
        check(&self.shifts, present.shifts, len, list)?;
        check(&self.vectors, present.vectors, len, list)?;
        check(&self.distances, present.distances, len, list)?;

        let Self { mut i, mut j, shifts, vectors, distances } = self;
        let mut out = Columns { shifts, vectors, distances, ..Columns::new(list.device()) };
        if width.is_none() {
            list.scanner.offsets(&list.counts, &mut list.offsets)?;
        }
        match (width.map(Padding::row_major), list.device().is_cpu()) {
            (None, true) => cpu::export::dense(list, list.offsets.as_slice()?, &mut out, Some([&mut i, &mut j])),
            // SAFETY: the offsets are the list's, and the arrays were checked above.
            (None, false) => unsafe { gpu::list::export_dense(list, &list.offsets, &mut out, Some([&mut i, &mut j])) },
            (Some(padding), true) => cpu::export::padded(list, padding, &mut out, Some(&mut j)),
            // SAFETY: the arrays were checked above.
            (Some(padding), false) => unsafe { gpu::list::export_padded(list, (padding, len), &mut out, Some(&mut j)) },
        }?;
        Ok(Self { i, j, shifts: out.shifts, vectors: out.vectors, distances: out.distances })
    }
}

fn check<V: Pod, T: Real, const D: usize>(
    array: &Buffer<V>,
    is_present: bool,
    len: usize,
    list: &NeighborList<T, D>,
) -> Result<()> {
    let expected = if is_present { len } else { 0 };
    if !array.is_empty() && array.len() != expected {
        return Err(invalid(format!("an array has {} entries, and the list has {expected} for it", array.len())));
    }
    list.device().expect_same(array.device(), "an array")
}
