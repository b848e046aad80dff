//! How a change of the cell moves the atoms and stretches the vectors between them.
//!
//! With the strain A that takes the old cell to the new one, a pair's vector becomes `v A + u[j] - u[i]`, where `u` is
//! an atom's distance from where the strain alone would have put it. That holds for every periodic image, so no pair
//! that was `r` apart is now closer than `r * least_stretch - 2 * max |u|`.

use std::array::from_fn;

use nearkin_kernels::source::{Vec3, shared};
use nearkin_sfc::space::{Lattice, VECTOR_HEADER};

shared! {
    pub(super) header STRAIN_HEADER = "nearkin-pairlist/follow/strain.rs", [VECTOR_HEADER];

    /// Covers the float64 rounding in a strain, a distance moved or a fractional coordinate, also in a very skewed cell.
    pub(crate) const CELL_MARGIN: f64 = 1e-5;

    /// A - I, which acts on rows. It is zero across the open axes.
    #[derive(Default)]
    pub(crate) fields Strain {
        rows: [Vec3<f64>; 3],
    }
}

impl Strain {
    /// Both cells have the same periodic axes.
    pub fn between(old: &Lattice, new: &Lattice) -> Self {
        let changes: [[f64; 3]; 3] = from_fn(|k| {
            let reduced = old.shift_of(from_fn(|axis| i32::from(axis == k)));
            from_fn(|axis| new.offset(reduced)[axis] - old.offset(reduced)[axis])
        });
        Self { rows: from_fn(|row| from_fn(|column| (0..3).map(|k| old.dual[k][row] * changes[k][column]).sum())) }
    }

    /// Where the strain takes `position`.
    #[inline(always)]
    pub fn apply(&self, position: [f64; 3]) -> [f64; 3] {
        let [a, b, c] = self.rows;
        from_fn(|k| position[k] + (position[0] * a[k] + position[1] * b[k] + position[2] * c[k]))
    }

    /// A lower bound on the factor by which any vector's length changes, from Gershgorin's circles of A times its
    /// transpose. It is exact where the axes are only scaled.
    pub fn least_stretch(&self) -> f64 {
        let rows: [[f64; 3]; 3] = from_fn(|k| self.apply(from_fn(|axis| f64::from(axis == k))));
        let dot = |p: usize, q: usize| (0..3).map(|k| rows[p % 3][k] * rows[q % 3][k]).sum::<f64>();
        let circle = |k: usize| (dot(k, k) - dot(k, k + 1).abs() - dot(k, k + 2).abs()).max(0.0);
        circle(0).min(circle(1)).min(circle(2)).sqrt()
    }
}
