//! What the integrator's kernels leave for the host.
//!
//! A fault holds the particle's id. It is never cleared, and makes that particle's next position non-finite, which the
//! next field's check of its input refuses. So no step has to wait for the faults.

use nearkin_kernels::data::{FaultSlot, StatusRecord};
use nearkin_kernels::source::shared;

shared! {
    pub(super) header STEP_STATUS_HEADER = "nearkin/nbody/leapfrog/status.rs", [];

    /// Each half of a step has its own slot, because they may belong to different steps by the time they are read.
    pub(super) struct StepStatus {
        /// Of the last kick, or of loading the state.
        pub closing: FaultSlot,
        /// Of the first kick and the drift.
        pub opening: FaultSlot,
    }

    pub(super) struct ResolutionStatus {
        /// Not zero if float32 offsets are too coarse for some particle.
        pub is_too_coarse: u32,
    }
}

impl StatusRecord for StepStatus {
    const FRESH: Self = Self { closing: FaultSlot::EMPTY, opening: FaultSlot::EMPTY };

    /// The earlier one.
    fn fault(&self) -> FaultSlot {
        self.closing.or(self.opening)
    }
}

impl StatusRecord for ResolutionStatus {
    const FRESH: Self = Self { is_too_coarse: 0 };

    fn fault(&self) -> FaultSlot {
        FaultSlot::EMPTY
    }
}
