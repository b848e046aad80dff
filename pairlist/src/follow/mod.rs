//! Takes the caller's positions into the list, and keeps track of which image of each excluded pair is the nearest.
//!
//! Every step needs at least one atom, and leaves its faults in the status.

pub(crate) mod cpu;
pub(crate) mod gpu;
pub(crate) mod strain;

use nearkin_kernels::Result;
use nearkin_kernels::data::Resident;
use nearkin_kernels::source::precompiled;

use self::strain::Strain;
use crate::state::ListState;
use crate::state::gpu::PairListArgs;

precompiled! {
    /// Writes `given`, `wraps` and `points`, and raises the status's `rounding` and `moved`. The strains are those
    /// since the build and since the prune. An atom at fault stays where it was at the build.
    pub(crate) fn follow<T>(state: &mut ListState<T>, positions: Resident<T>, strains: &[Strain; 2]) -> Result<()> {
        if state.device.is_cpu() {
            cpu::follow(state, positions, strains)
        } else {
            gpu::follow(state, &PairListArgs::of(state), positions, strains)
        }
    }
}

precompiled! {
    /// Sets the status's `has_stale_mask` if that holds now.
    pub(crate) fn check_partners<T>(state: &mut ListState<T>) -> Result<()> {
        if state.device.is_cpu() { cpu::partners::check(state) } else { gpu::check_partners(state) }
    }
}
