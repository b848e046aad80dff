//! Cells and their periodic axes.

use std::array::from_fn;

use nearkin::dynamic::Cell;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Cells {
    /// Each system's square matrix, in float64.
    vectors: PyBackedBytes,
    /// A byte for each axis of each system.
    periodic: PyBackedBytes,
}

impl Cells {
    /// The cell of each system, in 1 to 3 `dimensions`.
    pub fn each(&self, dimensions: usize) -> impl ExactSizeIterator<Item = Cell> {
        let matrices = self.vectors.chunks_exact(dimensions * dimensions * size_of::<f64>());
        matrices.zip(self.periodic.chunks_exact(dimensions)).map(move |(matrix, periodic)| {
            let entry = |row: usize, axis: usize| match row.max(axis) < dimensions {
                true => f64::from_ne_bytes(matrix.as_chunks().0[row * dimensions + axis]),
                false => 0.0,
            };
            let is_periodic = |row| periodic.get(row).is_some_and(|&flag: &u8| flag != 0);
            Cell::new(from_fn(|row| from_fn(|axis| entry(row, axis))), from_fn(is_periodic))
        })
    }
}

/// The cell of a single system, which is open without `cells`.
pub fn single(cells: Option<&Cells>, dimensions: usize) -> Cell {
    cells.and_then(|cells| cells.each(dimensions).next()).unwrap_or(Cell::OPEN)
}
