//! What progress says, and when.

use std::time::Duration;

use nearkin_kernels::internal::Compilations;

/// A job that ends sooner shows nothing.
const SHORT_JOB: Duration = Duration::from_secs(1);
/// A log's pauses start with the first of these, and double up to the second.
const LOG_PAUSES: [Duration; 2] = [Duration::from_secs(10), Duration::from_secs(600)];
const BAR_WIDTH: usize = 10;

/// Times count from the start of the job.
#[derive(Default)]
pub struct Status {
    pub text: String,
    /// When the stage began.
    pub since: Duration,
    /// The fraction of the stage that is done.
    pub done: Option<f64>,
    /// What interrupts the stage.
    pub aside: Option<String>,
    pub compilations: Compilations,
}

impl Status {
    fn is_compiling(&self) -> bool {
        self.compilations.started > self.compilations.finished
    }

    fn words(&self, now: Duration) -> String {
        if self.is_compiling() {
            return format!("compiling GPU kernel {}, which is cached for later runs", self.compilations.started);
        }
        let left = self.done.filter(|&done| done > 0.0).and_then(|done| {
            Duration::try_from_secs_f64(now.saturating_sub(self.since).as_secs_f64() * (1.0 - done) / done).ok()
        });
        let text = self.aside.as_ref().unwrap_or(&self.text).replace(char::is_control, " ");
        match left {
            Some(left) => format!("{} left, {text}", clock(left)),
            None => text,
        }
    }

    pub fn for_terminal(&self, now: Duration) -> Option<String> {
        let bar = self.done.map_or(String::new(), |done| {
            format!("{:░<BAR_WIDTH$} ", "█".repeat((done.min(1.0) * BAR_WIDTH as f64) as usize))
        });
        (now >= SHORT_JOB).then(|| format!("[{}] {bar}{}", clock(now), self.words(now)))
    }
}

/// When a log gets a line.
pub struct Log {
    due: Duration,
    has_told_of_compiling: bool,
}

impl Log {
    pub fn new() -> Self {
        Self { due: LOG_PAUSES[0], has_told_of_compiling: false }
    }

    pub fn next_line(&mut self, status: &Status, now: Duration) -> Option<String> {
        let is_news = status.is_compiling() && !self.has_told_of_compiling && now >= SHORT_JOB;
        if now >= self.due {
            self.due = now + now.min(LOG_PAUSES[1]);
        } else if !is_news {
            return None;
        }
        self.has_told_of_compiling |= status.is_compiling();
        Some(format!("[{}] {}", clock(now), status.words(now)))
    }
}

/// As in `0:07` or `2:05:00`.
fn clock(time: Duration) -> String {
    let seconds = time.as_secs();
    match (seconds / 3600, seconds / 60 % 60, seconds % 60) {
        (0, minutes, seconds) => format!("{minutes}:{seconds:02}"),
        (hours, minutes, seconds) => format!("{hours}:{minutes:02}:{seconds:02}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn searching() -> Status {
        Status { text: "searching".into(), ..Status::default() }
    }

    fn log_of(status: &Status, seconds: u64) -> Vec<String> {
        let mut log = Log::new();
        (0..seconds).filter_map(|now| log.next_line(status, Duration::from_secs(now))).collect()
    }

    #[test]
    fn a_terminal_shows_the_stage_and_the_times_once_a_job_is_long() {
        let at = |status: &Status, seconds| status.for_terminal(Duration::from_secs_f64(seconds));
        assert_eq!(at(&searching(), 0.5), None);
        assert_eq!(at(&searching(), 3725.0).unwrap(), "[1:02:05] searching");
        let mut status = Status { text: "frame 3".into(), since: Duration::from_secs(2), ..Status::default() };
        status.done = Some(0.25);
        assert_eq!(at(&status, 32.0).unwrap(), "[0:32] ██░░░░░░░░ 1:30 left, frame 3");
        (status.done, status.aside) = (Some(0.0), Some("writing a\nb.npz".into()));
        assert_eq!(at(&status, 32.0).unwrap(), "[0:32] ░░░░░░░░░░ writing a b.npz");
    }

    #[test]
    fn a_log_gets_ever_rarer_lines() {
        let times = ["0:10", "0:20", "0:40", "1:20", "2:40", "5:20", "10:40", "20:40", "30:40"];
        assert_eq!(log_of(&searching(), 2000), times.map(|time| format!("[{time}] searching")));
    }

    #[test]
    fn a_log_hears_of_compiling_early_and_once() {
        let compiling = |started, finished| Status { compilations: Compilations { started, finished }, ..searching() };
        assert_eq!(log_of(&compiling(3, 2), 10), ["[0:01] compiling GPU kernel 3, which is cached for later runs"]);
        assert_eq!(log_of(&compiling(3, 3), 11), ["[0:10] searching"]);
    }
}
