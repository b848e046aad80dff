//! The rows of a tile as vectors of each SIMD level.
//!
//! A vector holds one, two or four *rows* of a tile. A row is one atom of the cluster with the four atoms of the quad.

use fearless_simd::prelude::*;
use fearless_simd::{f32x4, f32x8, f32x16, f64x4, f64x8};
use nearkin_kernels::host::simd;

use crate::state::layout::{QUAD, QuadRow};

pub(crate) type Mask<T, L> = <<L as TileLanes<T>>::Vector as SimdBase<<L as TileLanes<T>>::Simd>>::Mask;

/// Runs `work` with the [`TileLanes`] of a SIMD level. Whatever it calls with vectors must be inlined into it.
macro_rules! with_lanes {
    ($real:ident, $level:expr, $lanes:ident => $work:expr) => {
        nearkin_kernels::dispatch!($level, simd =>
            { let $lanes = <<$real as TileScalar>::Avx512<_> as TileLanes<$real>>::new(simd); $work },
            { let $lanes = <<$real as TileScalar>::Avx2<_> as TileLanes<$real>>::new(simd); $work },
            { let $lanes = <<$real as TileScalar>::Narrow<_> as TileLanes<$real>>::new(simd); $work }
        )
    };
}
pub(crate) use with_lanes;

/// A scalar, with the rows that its vectors hold at each level.
pub(crate) trait TileScalar: simd::Scalar {
    type Avx512<S: Simd>: TileLanes<Self, Simd = S>;
    type Avx2<S: Simd>: TileLanes<Self, Simd = S>;
    type Narrow<S: Simd>: TileLanes<Self, Simd = S>;
    /// A lane for each cluster of a super-cluster.
    type Eight<S: Simd>: SimdFloat<S, Element = Self>;
}

impl TileScalar for f32 {
    type Avx512<S: Simd> = RowsOf<S, 4>;
    type Avx2<S: Simd> = RowsOf<S, 2>;
    type Narrow<S: Simd> = RowsOf<S, 1>;
    type Eight<S: Simd> = f32x8<S>;
}

impl TileScalar for f64 {
    type Avx512<S: Simd> = RowsOf<S, 2>;
    type Avx2<S: Simd> = RowsOf<S, 1>;
    type Narrow<S: Simd> = RowsOf<S, 1>;
    type Eight<S: Simd> = f64x8<S>;
}

/// A SIMD level, with its vectors of `T`.
pub(crate) trait TileLanes<T: TileScalar>: Copy {
    type Simd: Simd;
    type Vector: SimdFloat<Self::Simd, Element = T>;
    const ROWS: usize = Self::Vector::LEN / QUAD;

    fn new(simd: Self::Simd) -> Self;

    fn simd(self) -> Self::Simd;

    /// The same values in every row.
    fn repeat(self, row: &QuadRow<T>) -> Self::Vector;

    /// Adds all the rows of `vector` to `sum`.
    fn add_rows(self, vector: Self::Vector, sum: &mut QuadRow<T>);

    #[inline(always)]
    fn splat(self, value: f64) -> Self::Vector {
        Self::Vector::splat(self.simd(), T::from_f64(value))
    }

    /// The rows from `first` on.
    #[inline(always)]
    fn load(self, rows: &[QuadRow<T>], first: usize) -> Self::Vector {
        simd::load(self.simd(), rows.as_flattened(), first * QUAD)
    }

    #[inline(always)]
    fn store(self, vector: Self::Vector, rows: &mut [QuadRow<T>], first: usize) {
        simd::store(vector, rows.as_flattened_mut(), first * QUAD);
    }

    /// Two over the root, to a few units in the last digit. Newton's step gives that with one product fewer.
    #[inline(always)]
    fn two_over_root(self, square: Self::Vector) -> Self::Vector {
        let Some(mut root) = simd::rough_inverse_root(self.simd(), square) else {
            return self.splat(2.0) / square.sqrt();
        };
        if size_of::<T>() == 8 {
            root = root.mul_add((square * self.splat(-0.5) * root).mul_add(root, self.splat(0.5)), root);
        }
        root * (-(square * root)).mul_add(root, self.splat(3.0))
    }
}

/// A level, with this many rows in each vector.
#[derive(Clone, Copy)]
pub(crate) struct RowsOf<S, const ROWS: usize>(S);

/// The closures make a vector of one row, and add a vector's rows up.
macro_rules! lanes {
    ($real:ty, $rows:literal * $row:ident = $vector:ident, |$one:ident| $repeat:expr, |$all:ident| $fold:expr) => {
        impl<S: Simd> TileLanes<$real> for RowsOf<S, $rows> {
            type Simd = S;
            type Vector = $vector<S>;

            #[inline(always)]
            fn new(simd: S) -> Self {
                Self(simd)
            }

            #[inline(always)]
            fn simd(self) -> S {
                self.0
            }

            #[inline(always)]
            fn repeat(self, row: &QuadRow<$real>) -> Self::Vector {
                let $one = $row::load_array_ref(self.0, row);
                $repeat
            }

            #[inline(always)]
            fn add_rows(self, $all: Self::Vector, sum: &mut QuadRow<$real>) {
                ($row::load_array_ref(self.0, sum) + $fold).store_array(sum);
            }
        }
    };
}

lanes!(f32, 1 * f32x4 = f32x4, |row| row, |rows| rows);
lanes!(f32, 2 * f32x4 = f32x8, |row| row.combine(row), |rows| add_halves(rows));
lanes!(f32, 4 * f32x4 = f32x16, |row| f32x16::block_splat(row), |rows| add_halves(add_halves(rows)));
lanes!(f64, 1 * f64x4 = f64x4, |row| row, |rows| rows);
lanes!(f64, 2 * f64x4 = f64x8, |row| row.combine(row), |rows| add_halves(rows));

#[inline(always)]
fn add_halves<S: Simd, V: SimdSplit<S>>(vector: V) -> V::Split {
    let (low, high) = vector.split();
    low + high
}

/// The squared length, fused as on the GPU where the level can.
#[inline(always)]
pub(crate) fn length2<S: Simd, V: SimdFloat<S>>([x, y, z]: [V; 3]) -> V {
    z.mul_add(z, y.mul_add(y, x * x))
}
