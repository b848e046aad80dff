//! What progress says, and when.

use std::ops::Range;
use std::time::Duration;

use nearkin::kernels::backend::Compilations;

/// A job that ends sooner shows nothing.
const SHORT_JOB: Duration = Duration::from_secs(1);
/// A log's pauses start with the first of these, and double up to the second.
const LOG_PAUSES: [Duration; 2] = [Duration::from_secs(10), Duration::from_secs(600)];
const BAR_WIDTH: usize = 10;

/// Times count from the start of the job.
#[derive(Default)]
pub struct Stage {
    pub text: String,
    since: Duration,
    /// The share of the stage that is done.
    done: Option<f64>,
    calls: Calls,
}

/// What the share of a call says of its stage.
#[derive(Default)]
enum Calls {
    /// Each call is taken for the whole stage.
    #[default]
    Whole,
    /// They stand for this part of it.
    Part(Range<f64>),
    Unknown,
}

impl Stage {
    pub fn new(text: String, now: Duration) -> Self {
        Self { text, since: now, ..Self::default() }
    }

    pub fn enter(&mut self, part: Option<Range<f64>>) {
        self.done = part.as_ref().map(|part| part.start);
        self.calls = part.map_or(Calls::Unknown, Calls::Part);
    }

    /// Takes in the share of the running call.
    pub fn hear(&mut self, share: f64, now: Duration) {
        match &self.calls {
            Calls::Whole => {
                // A share that falls is that of a new call.
                if self.done.replace(share.min(1.0)).is_some_and(|before| share < before) {
                    self.since = now;
                }
            }
            Calls::Part(part) => {
                self.done = self.done.map(|done| done.max(part.start + share * (part.end - part.start)))
            }
            Calls::Unknown => {}
        }
    }

    fn left(&self, now: Duration) -> Option<Duration> {
        let done = self.done.filter(|&done| done > 0.0)?;
        Duration::try_from_secs_f64(now.saturating_sub(self.since).as_secs_f64() * (1.0 - done) / done).ok()
    }
}

#[derive(Default)]
pub struct Activity {
    pub stage: Stage,
    /// What interrupts the stage, the latest last.
    pub asides: Vec<Stage>,
    pub compilations: Compilations,
}

impl Activity {
    /// Whose time left is shown: that of an interruption, unless it is one of many in a stage of known length.
    fn measured(&self) -> &Stage {
        self.asides.last().filter(|_| !matches!(self.stage.calls, Calls::Part(_))).unwrap_or(&self.stage)
    }

    fn is_compiling(&self) -> bool {
        self.compilations.started > self.compilations.finished
    }

    fn words(&self, now: Duration) -> String {
        if self.is_compiling() {
            return format!("compiling GPU kernel {}, which is cached for later runs", self.compilations.started);
        }
        let text = self.asides.last().unwrap_or(&self.stage).text.replace(char::is_control, " ");
        match self.measured().left(now) {
            Some(left) => format!("{} left, {text}", clock(left)),
            None => text,
        }
    }

    pub fn for_terminal(&self, now: Duration) -> Option<String> {
        let bar = self.measured().done.map_or(String::new(), |done| {
            format!("{:░<BAR_WIDTH$} ", "█".repeat((done.min(1.0) * BAR_WIDTH as f64) as usize))
        });
        (now >= SHORT_JOB).then(|| format!("[{}] {bar}{}", clock(now), self.words(now)))
    }
}

/// When a log gets a line.
#[derive(Default)]
pub struct Log {
    /// The time of the last line that was due.
    last: Duration,
    has_told_of_compiling: bool,
}

impl Log {
    pub fn next_line(&mut self, activity: &Activity, now: Duration) -> Option<String> {
        let is_news = activity.is_compiling() && !self.has_told_of_compiling && now >= SHORT_JOB;
        if now >= self.last + self.last.clamp(LOG_PAUSES[0], LOG_PAUSES[1]) {
            self.last = now;
        } else if !is_news {
            return None;
        }
        self.has_told_of_compiling |= activity.is_compiling();
        Some(format!("[{}] {}", clock(now), activity.words(now)))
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

    fn searching() -> Activity {
        Activity { stage: Stage::new("searching".into(), Duration::ZERO), ..Activity::default() }
    }

    fn log_of(activity: &Activity, seconds: u64) -> Vec<String> {
        let mut log = Log::default();
        (0..seconds).filter_map(|now| log.next_line(activity, Duration::from_secs(now))).collect()
    }

    #[test]
    fn a_terminal_shows_the_stage_and_the_times_once_a_job_is_long() {
        let at = |activity: &Activity, seconds| activity.for_terminal(Duration::from_secs_f64(seconds));
        assert_eq!(at(&searching(), 0.5), None);
        assert_eq!(at(&searching(), 3725.0).unwrap(), "[1:02:05] searching");
        let mut activity =
            Activity { stage: Stage::new("frame 3".into(), Duration::from_secs(2)), ..Activity::default() };
        activity.stage.enter(Some(0.125..0.375));
        activity.stage.hear(0.5, Duration::from_secs(32));
        assert_eq!(at(&activity, 32.0).unwrap(), "[0:32] ██░░░░░░░░ 1:30 left, frame 3");
        activity.asides.push(Stage::new("writing a\nb.npz".into(), Duration::from_secs(32)));
        assert_eq!(at(&activity, 32.0).unwrap(), "[0:32] ██░░░░░░░░ 1:30 left, writing a b.npz");
    }

    #[test]
    fn each_call_of_a_stage_has_its_own_time_left() {
        let mut activity = searching();
        let mut hear = |share, seconds| {
            activity.stage.hear(share, Duration::from_secs(seconds));
            activity.words(Duration::from_secs(seconds))
        };
        assert_eq!(
            [hear(0.5, 10), hear(0.0, 20), hear(0.25, 25)],
            ["0:10 left, searching", "searching", "0:15 left, searching"]
        );
    }

    #[test]
    fn a_log_gets_ever_rarer_lines() {
        let times = ["0:10", "0:20", "0:40", "1:20", "2:40", "5:20", "10:40", "20:40", "30:40"];
        assert_eq!(log_of(&searching(), 2000), times.map(|time| format!("[{time}] searching")));
    }

    #[test]
    fn a_log_hears_of_compiling_early_and_once() {
        let compiling =
            |started, finished| Activity { compilations: Compilations { started, finished }, ..searching() };
        assert_eq!(log_of(&compiling(3, 2), 10), ["[0:01] compiling GPU kernel 3, which is cached for later runs"]);
        assert_eq!(log_of(&compiling(3, 3), 11), ["[0:10] searching"]);
    }
}
