//! The cell of an archive, from its arrays `cell` and `pbc`.

use std::array::from_fn;

use crate::error::{Cause, Result, bail, ensure};
use crate::frame::{Cell, lattice};
use crate::read::npy::{StackIndex, Whole};

/// Either array may have a first axis for the frames.
pub struct Cells {
    pub cell: Option<Whole>,
    pub pbc: Option<Whole>,
}

impl Cells {
    /// The cell of one frame. Without `pbc`, it is periodic on every axis unless it is zero.
    pub fn of(&self, slice: StackIndex, dimensions: usize) -> Result<Option<Cell>> {
        let vectors = self.cell.as_ref().map(|cell| vectors(cell, slice, dimensions)).transpose()?;
        let vectors = vectors.filter(|&vectors| vectors != [[0.0; 3]; 3]);
        let flags = match &self.pbc {
            None => [vectors.is_some(); 3],
            Some(pbc) => match of_frame(pbc, slice, pbc.shape.len() == 2) {
                (_, &[all]) if [0.0, 1.0].contains(&all) => [all == 1.0; 3],
                (&[count], flags) if count == dimensions && flags.iter().all(|flag| [0.0, 1.0].contains(flag)) => {
                    from_fn(|axis| flags.get(axis) == Some(&1.0))
                }
                _ => bail!(
                    Cause::Malformed,
                    "pbc has the shape {:?}; save one True or False, or {dimensions} of them",
                    pbc.shape
                ),
            },
        };
        let periodic = from_fn(|axis| axis < dimensions && flags[axis]);
        ensure!(
            vectors.is_some() || !periodic.contains(&true),
            Cause::Malformed,
            "pbc marks an axis as periodic, but there is no cell, or it is zero; save one as the array cell"
        );
        Ok(vectors.map(|vectors| Cell { vectors, periodic }))
    }
}

/// The shape and the values for one frame, of an array that `may_stack` frames.
fn of_frame(array: &Whole, slice: StackIndex, may_stack: bool) -> (&[usize], &[f64]) {
    match &array.shape[..] {
        [frames, rest @ ..] if may_stack && *frames as u64 == slice.frames => {
            let size: usize = rest.iter().product();
            (rest, &array.values[slice.index as usize * size..][..size])
        }
        shape => (shape, &array.values),
    }
}

fn vectors(cell: &Whole, slice: StackIndex, dimensions: usize) -> Result<[[f64; 3]; 3]> {
    let is_square = cell.shape == [dimensions; 2];
    ensure!(
        !is_square
            || dimensions == 1
            || slice.frames != dimensions as u64
            || cell.values.iter().any(|&value| value <= 0.0),
        Cause::Ambiguous,
        "the cell may be {dimensions} vectors, or the lengths in each of {dimensions} frames; \
         save vectors for each frame"
    );
    let diagonal = |length: &dyn Fn(usize) -> f64| {
        from_fn(|row| from_fn(|axis| if row == axis && row < dimensions { length(row) } else { 0.0 }))
    };
    let vectors = match of_frame(cell, slice, !is_square && cell.shape != [dimensions]) {
        (_, &[side]) => diagonal(&|_| side),
        (&[count], lengths) if count == dimensions => diagonal(&|axis| lengths[axis]),
        (&[6], &[a, b, c, alpha, beta, gamma]) if dimensions == 3 => lattice::vectors([a, b, c], [alpha, beta, gamma])?,
        (shape, values) if shape == [dimensions; 2] => from_fn(|row| {
            from_fn(|axis| if row.max(axis) < dimensions { values[row * dimensions + axis] } else { 0.0 })
        }),
        _ => {
            bail!(
                Cause::Malformed,
                "the cell has the shape {:?}; save {dimensions} lengths, or {dimensions} vectors as rows",
                cell.shape
            )
        }
    };
    lattice::scaled(vectors, 1.0)
}
