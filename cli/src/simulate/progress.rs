//! Progress on standard error: a bar on a terminal, and otherwise lines for a log.

use std::io::{self, Write};
use std::time::{Duration, Instant};

use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// The least time between two measurements of the energy.
const PAUSE_ON_TERMINAL: Duration = Duration::from_millis(500);
const PAUSE_IN_LOG: Duration = Duration::from_secs(10);
/// A measurement costs up to a step, so this many steps lie between two.
const FEWEST_STEPS: u64 = 20;

pub struct Progress {
    bar: ProgressBar,
    pause: Duration,
    last_step: u64,
    /// When the energy was last shown.
    shown: (u64, Instant),
}

impl Progress {
    pub fn new(step: u64, last_step: u64) -> Self {
        let style = ProgressStyle::with_template("{wide_bar} {percent}%, {eta} left  {msg}");
        let bar = ProgressBar::new(last_step - step).with_finish(ProgressFinish::AndClear);
        let bar = bar.with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
        let pause = if bar.is_hidden() { PAUSE_IN_LOG } else { PAUSE_ON_TERMINAL };
        Self { bar, pause, last_step, shown: (step, Instant::now()) }
    }

    /// Notes a step. Now and then it calls `energy_error`, and always if that `is_cheap` or the step is the last.
    pub fn update(
        &mut self,
        step: u64,
        time: f64,
        is_cheap: bool,
        energy_error: impl FnOnce() -> Result<f64>,
    ) -> Result<()> {
        self.bar.inc(1);
        let is_due = step - self.shown.0 >= FEWEST_STEPS && self.shown.1.elapsed() >= self.pause;
        if is_cheap || is_due || step == self.last_step {
            let line =
                format!("step {step} of {}, t = {time:.4e}, energy error {:.1e}", self.last_step, energy_error()?);
            if self.bar.is_hidden() {
                writeln!(io::stderr(), "{line}").ok();
            }
            self.bar.set_message(line);
            self.shown = (step, Instant::now());
        }
        Ok(())
    }
}
