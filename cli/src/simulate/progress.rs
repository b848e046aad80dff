//! When a run measures its energy error to show it.

use anyhow::Result;

use crate::progress;

/// A measurement costs up to a step, so this many steps lie between two.
const FEWEST_STEPS: u64 = 20;

pub struct Progress {
    display: progress::Progress,
    first_step: u64,
    last_step: u64,
    /// The step at which the energy was last shown.
    shown: u64,
}

impl Progress {
    pub fn new(step: u64, last_step: u64) -> Self {
        Self { display: progress::Progress::new(last_step - step), first_step: step, last_step, shown: step }
    }

    /// Notes a step. Now and then it calls `energy_error`, and always if that `is_cheap` or the step is the last.
    pub fn update(
        &mut self,
        step: u64,
        time: f64,
        is_cheap: bool,
        energy_error: impl FnOnce() -> Result<f64>,
    ) -> Result<()> {
        self.display.advance_to(step - self.first_step);
        let is_due = step - self.shown >= FEWEST_STEPS && self.display.is_due();
        if is_cheap || is_due || step == self.last_step {
            let error = energy_error()?;
            self.display.show(format!("step {step} of {}, t = {time:.4e}, energy error {error:.1e}", self.last_step));
            self.shown = step;
        }
        Ok(())
    }
}
