//! Progress on standard error: a bar on a terminal, and otherwise lines for a log.

use std::io::{self, Write};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// The least time between two messages.
const PAUSE_ON_TERMINAL: Duration = Duration::from_millis(500);
const PAUSE_IN_LOG: Duration = Duration::from_secs(10);

pub struct Progress {
    bar: ProgressBar,
    pause: Duration,
    /// When the last message was shown.
    shown: Instant,
}

impl Progress {
    pub fn new(steps: u64) -> Self {
        let style = ProgressStyle::with_template("{wide_bar} {percent}%, {eta} left  {msg}");
        let bar = ProgressBar::new(steps).with_finish(ProgressFinish::AndClear);
        let bar = bar.with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
        let pause = if bar.is_hidden() { PAUSE_IN_LOG } else { PAUSE_ON_TERMINAL };
        Self { bar, pause, shown: Instant::now() }
    }

    pub fn advance_to(&self, step: u64) {
        self.bar.set_position(step);
    }

    /// Whether it is time for another message.
    pub fn is_due(&self) -> bool {
        self.shown.elapsed() >= self.pause
    }

    pub fn show(&mut self, message: String) {
        if self.bar.is_hidden() {
            writeln!(io::stderr(), "{message}").ok();
        }
        self.bar.set_message(message);
        self.shown = Instant::now();
    }

    /// Takes the bar away while `print` writes.
    pub fn suspend(&self, print: impl FnOnce()) {
        self.bar.suspend(print);
    }
}
