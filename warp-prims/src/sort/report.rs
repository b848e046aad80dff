//! A look at what the GPU decided in a sort. Every way gives the same result, so tests need this to tell them apart.

use super::gpu::SortState;

/// The way that a sort took.
#[derive(Clone, Copy, Debug)]
pub struct SortReport {
    /// The digits that got a pass before the finish.
    pub passes: u32,
    /// One if the pairs were then copied to the other array.
    pub copies: u32,
    /// The leading digits that were sorted before the finish, or zero if there was none.
    pub finish_depth: u32,
    /// Whether the finish met runs that count against its budget.
    pub long_runs: bool,
    /// Whether they exceeded it, so that all digits got a pass after all.
    pub gave_up: bool,
    /// The keys that one round of the sample draws.
    pub samples: usize,
}

impl SortReport {
    pub(super) fn of(state: &SortState, samples: usize) -> Self {
        let passes = state.plan.digits.count_ones();
        Self {
            passes,
            copies: state.plan.stages - passes,
            finish_depth: state.plan.finish_depth,
            long_runs: state.finish_work > 0,
            gave_up: state.counters[1].tickets > 0,
            samples,
        }
    }
}
