//! Takes the caller's positions into the list, and keeps track of which image of each excluded pair is the nearest.
//!
//! Every step needs at least one atom, and leaves its faults in the status.

mod cpu;
mod gpu;
pub(crate) mod strain;

use nearkin_kernels::data::Resident;
use nearkin_kernels::source::precompiled;
use nearkin_kernels::{Buffer, Real, Result};
use nearkin_octree::layout::Point;

use self::strain::Strain;
use crate::state::ListState;

/// Wraps each position around the origin into `out`, or writes zeros for one that is at fault. It raises the status's
/// `rounding` and `spread`.
pub(crate) fn wrap<T: Real>(
    state: &mut ListState<T>,
    positions: Resident<T>,
    out: &mut Buffer<Point<T>>,
) -> Result<()> {
    out.resize_for_overwrite(positions.len())?;
    if state.device.is_cpu() {
        cpu::wrap(state, positions, out.as_mut_slice()?)
    } else {
        gpu::wrap(state, positions, out)
    }
}

/// Writes the exclusions' `partners`.
pub(crate) fn find_partners<T: Real>(state: &mut ListState<T>) -> Result<()> {
    if state.exclusions.rows() == 0 {
        return Ok(());
    }
    if state.device.is_cpu() { cpu::partners::find(state) } else { gpu::find_partners(state) }
}

precompiled! {
    /// Writes `given`, `wraps` and `points`, and raises the status's `rounding` and `moved`. The strains are those
    /// since the build and since the prune. An atom at fault stays where it was at the build.
    pub(crate) fn follow<T>(state: &mut ListState<T>, positions: Resident<T>, strains: &[Strain; 2]) -> Result<()> {
        if state.device.is_cpu() {
            cpu::follow(state, positions, strains)
        } else {
            gpu::follow(state, positions, strains)
        }
    }
}

precompiled! {
    /// Sets the status's `has_stale_mask` if that holds now.
    pub(crate) fn check_partners<T>(state: &mut ListState<T>) -> Result<()> {
        if state.device.is_cpu() { cpu::partners::check(state) } else { gpu::check_partners(state) }
    }
}
