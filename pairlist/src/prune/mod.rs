//! Retests tiles by their atoms' distances, and so chooses those that are kept and those that are computed.

mod cpu;
pub(crate) mod gpu;

use nearkin_kernels::Result;
use nearkin_kernels::source::precompiled;

use crate::state::ListState;
use crate::state::layout::Prune;

precompiled! {
    pub(crate) fn prune<T>(state: &mut ListState<T>, prune: Prune) -> Result<()> {
        state.prunes += u64::from(!prune.is_fresh);
        if state.atoms.count == 0 {
            return Ok(());
        }
        if state.device.is_cpu() { cpu::prune(state, prune) } else { gpu::prune(state, prune) }
    }
}
