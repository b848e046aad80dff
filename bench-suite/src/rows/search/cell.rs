//! The geometry of a periodic cell.

use std::array::from_fn;

/// Three vectors, one a row.
pub type Cell = [[f64; 3]; 3];

pub fn dot(a: [f64; 3], b: [f64; 3]) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

fn cross(a: [f64; 3], b: [f64; 3]) -> [f64; 3] {
    from_fn(|k| a[(k + 1) % 3] * b[(k + 2) % 3] - a[(k + 2) % 3] * b[(k + 1) % 3])
}

/// The volume, which is negative for a left-handed cell.
pub fn volume(cell: &Cell) -> f64 {
    dot(cell[0], cross(cell[1], cell[2]))
}

/// The point with these fractions of the cell's vectors.
pub fn position(cell: &Cell, fractions: [f64; 3]) -> [f32; 3] {
    from_fn(|axis| dot(fractions, cell.map(|vector| vector[axis])) as f32)
}

/// The vectors whose products with a point are its fractions.
pub fn reciprocal(cell: &Cell) -> Cell {
    from_fn(|k| cross(cell[(k + 1) % 3], cell[(k + 2) % 3]).map(|x| x / volume(cell)))
}
