//! Finds each atom's image around a center, and keeps track of the faults and the rounding.

use nearkin_kernels::Real;
use nearkin_kernels::data::{Fault, StatusRecord, non_finite_fault};
use nearkin_sfc::space::{Lattice, dot};

use crate::state::cpu::{minus, widen};
use crate::state::fault::TOO_FAR;
use crate::state::layout::PairListStatus;

/// A guess is taken only within this many of the cell's least heights from the origin, where rounding is far too small
/// to change the image.
const MOST_HEIGHTS: f64 = 1e4;
/// It must also be within this many from the center. Below a half, no other image is as near.
const NEAR_HEIGHTS: f64 = 0.45;

/// A position, and the cell vectors that were taken off it.
pub(super) type WrappedAtom<T> = ([T; 3], [i32; 3]);

pub(super) struct ImageFinder<'a, T> {
    lattice: &'a Lattice,
    /// The squares of those two distances.
    most2: f64,
    near2: f64,
    /// 1 for each axis that wrapping can change.
    wrapped_axes: [f64; 3],
    /// The position that is largest along those axes, and its size.
    largest: ([T; 3], f64),
    longest_shift: [i32; 3],
    status: PairListStatus,
}

impl<'a, T: Real> ImageFinder<'a, T> {
    pub fn new(lattice: &'a Lattice) -> Self {
        let height = lattice.inverse_height.into_iter().fold(0.0, f64::max).recip().min(1e100);
        let most = if lattice.wrap([MOST_HEIGHTS * height; 3]).is_some() { MOST_HEIGHTS * height } else { 0.0 };
        Self {
            lattice,
            most2: most * most,
            near2: (NEAR_HEIGHTS * height).powi(2),
            wrapped_axes: std::array::from_fn(|k| f64::from(lattice.cell.iter().any(|vector| vector[k] != 0.0))),
            largest: ([T::zero(); 3], 0.0),
            longest_shift: [0; 3],
            status: PairListStatus::FRESH,
        }
    }

    /// As `Lattice::wrap_around`, or `None` if the atom is at fault. It is several times faster if `guess`, which may
    /// be anything, is the shift.
    #[inline(always)]
    pub fn find(
        &mut self,
        (atom, given): (usize, [T; 3]),
        center: [f64; 3],
        guess: [i32; 3],
    ) -> Option<WrappedAtom<T>> {
        let (from, [a, b, c]) = (widen(given), &self.lattice.cell);
        let times = [f64::from(guess[0]), f64::from(guess[1]), f64::from(guess[2])];
        let offset = [dot(times, [a[0], b[0], c[0]]), dot(times, [a[1], b[1], c[1]]), dot(times, [a[2], b[2], c[2]])];
        let [x, y, z] = minus(from, offset);
        let away = minus([x, y, z], center);
        // The list builds anew when an axis opens, so a guess from before that may count a vector that is now zero.
        let is_on_lattice =
            (guess[0] == 0 || *a != [0.0; 3]) && (guess[1] == 0 || *b != [0.0; 3]) && (guess[2] == 0 || *c != [0.0; 3]);
        let (position, shift) = if dot(away, away) < self.near2 && dot(from, from) < self.most2 && is_on_lattice {
            ([T::from_f64(x), T::from_f64(y), T::from_f64(z)], guess)
        } else {
            wrap_around(self.lattice, (atom, given), center, &mut self.status)?
        };

        let size = dot(self.wrapped_axes, widen([position[0].abs(), position[1].abs(), position[2].abs()]));
        if size > self.largest.1 {
            self.largest = (position, size);
        }
        for (longest, cells) in self.longest_shift.iter_mut().zip(&shift) {
            *longest = (*longest).max(cells.saturating_abs());
        }
        Some((position, shift))
    }

    /// The first fault, and a rounding no less than that of any atom.
    pub fn finish(self) -> PairListStatus {
        PairListStatus { rounding: self.lattice.rounding(self.largest.0, self.longest_shift), ..self.status }
    }
}

#[inline(always)]
fn wrap_around<T: Real>(
    lattice: &Lattice,
    (atom, given): (usize, [T; 3]),
    center: [f64; 3],
    status: &mut PairListStatus,
) -> Option<WrappedAtom<T>> {
    let fault = match (non_finite_fault(given, atom), lattice.wrap_around(given, center)) {
        (None, Some(wrapped)) => return Some((wrapped.position, wrapped.shift)),
        (fault, _) => fault.unwrap_or(Fault { index: atom as u64, code: TOO_FAR }),
    };
    status.position_fault.record(fault);
    None
}
