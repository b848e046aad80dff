//! When a run measures its energy error to show it.

use std::time::{Duration, Instant};

use anyhow::Result;

use crate::progress;

/// A measurement costs up to a step, so this many steps lie between two, and this much time.
const FEWEST_STEPS: u64 = 20;
const PAUSE_ON_TERMINAL: Duration = Duration::from_millis(500);
const PAUSE_IN_LOG: Duration = Duration::from_secs(5);

pub struct StepProgress {
    first_step: u64,
    last_step: u64,
    pause: Duration,
    /// The step and the moment of the last measurement, or of the start.
    measured: (u64, Instant),
    /// What that found, as the end of a line.
    energy: String,
}

impl StepProgress {
    pub fn new(step: u64, last_step: u64) -> Self {
        progress::stage(format!("step {step} of {last_step}"));
        let pause = if progress::is_on_terminal() { PAUSE_ON_TERMINAL } else { PAUSE_IN_LOG };
        let progress =
            Self { first_step: step, last_step, pause, measured: (step, Instant::now()), energy: String::new() };
        progress.enter(step);
        progress
    }

    /// Makes the calls that follow count as the step after `step`.
    fn enter(&self, step: u64) {
        let share = |step: u64| (step - self.first_step) as f64 / (self.last_step - self.first_step).max(1) as f64;
        progress::enter(Some(share(step)..share(self.last_step.min(step + 1))));
    }

    /// Takes in a step. Now and then it calls `energy_error`, and always for a snapshot, which a log gets a line for.
    pub fn update(
        &mut self,
        step: u64,
        time: f64,
        is_snapshot: bool,
        energy_error: impl FnOnce() -> Result<f64>,
    ) -> Result<()> {
        if is_snapshot || (step - self.measured.0 >= FEWEST_STEPS && self.measured.1.elapsed() >= self.pause) {
            self.energy = format!(", energy error {:.1e}", energy_error()?);
            self.measured = (step, Instant::now());
        }
        let text = format!("step {step} of {}, t = {time:.4e}{}", self.last_step, self.energy);
        if is_snapshot && !progress::is_on_terminal() {
            progress::print(&text);
        }
        progress::say(text);
        self.enter(step);
        Ok(())
    }
}
