//! The periodic images that a build searches.

use std::array::from_fn;

use nearkin_kernels::{Cause, Real, Result};

use crate::follow::strain::CELL_MARGIN;
use crate::state::ListState;

/// Sets the state's `images`, for atoms within this `spread` and `rounding`, and raises its longest shift.
pub(super) fn find_images<T: Real>(state: &mut ListState<T>, [spread, rounding]: [f64; 2]) -> Result<()> {
    let (lattice, outer) = (&state.lattice, state.radii.outer);
    let cells = |inverse_height: f64| 2.0 * spread + (outer + 3.0 * rounding) * inverse_height;
    let images = lattice
        .inverse_height
        .map(|inverse| if inverse > 0.0 { cells(inverse) * (1.0 + CELL_MARGIN) } else { 0.0 } as i32);
    if lattice.count_images([images.map(|last| -last), images]).is_none() {
        let message = format!(
            "the outer radius {outer:?} reaches more than 2^24 periodic images of the cell; check the units of both"
        );
        return Err(Cause::OverLimit.error("radii", message));
    }
    // An exclusion's nearest image may be two cells away.
    let along: [[i32; 3]; 3] = from_fn(|k| lattice.shift_of(from_fn(|axis| i32::from(axis == k) * images[k].max(2))));
    let longest = |axis: usize| along.iter().map(|shift| shift[axis].abs()).sum();
    (state.images, state.longest_shift) = (images, from_fn(|axis| state.longest_shift[axis].max(longest(axis))));
    Ok(())
}

/// The same for the atoms that have been wrapped. It waits.
pub(super) fn find_images_of_wrapped<T: Real>(state: &mut ListState<T>) -> Result<()> {
    let status = state.read_status()?;
    find_images(state, [status.spread, status.rounding])
}
