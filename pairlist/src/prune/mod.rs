//! Retests tiles by their atoms' distances, and so chooses those that are kept and those that are computed.

mod cpu;
mod gpu;
pub(crate) mod kind;

use nearkin_kernels::Result;
use nearkin_kernels::source::precompiled;

use self::kind::Prune;
use crate::state::ListState;

precompiled! {
    /// The list has at least one atom.
    pub(crate) fn prune<T>(state: &mut ListState<T>, prune: Prune) -> Result<()> {
        if state.device.is_cpu() { cpu::prune(state, prune) } else { gpu::prune(state, prune) }
    }
}
