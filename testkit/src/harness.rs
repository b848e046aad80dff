//! A test harness in which a test can skip. Rust's own counts a test that returns early as passed.

use std::cell::Cell;
use std::panic::{catch_unwind, resume_unwind};
use std::process::ExitCode;

pub use inventory::submit;
use libtest_mimic::{Arguments, Completion, Trial};

/// What `#[test]` registers.
pub struct Test {
    /// With the crate's name in front.
    pub path: &'static str,
    /// Whether it runs only when ignored tests are asked for.
    pub is_ignored: bool,
    /// The test itself.
    pub run: fn() -> ExitCode,
}

inventory::collect!(Test);

thread_local! {
    /// Why the running test skips. A property test would take the unwinding alone for a failure.
    static MISSING: Cell<Option<&'static str>> = const { Cell::new(None) };
}

/// Ends the running test as skipped, because it `needs` something that is not there.
pub fn skip(needs: &'static str) -> ! {
    MISSING.set(Some(needs));
    resume_unwind(Box::new(format!("the test needs {needs}")))
}

/// Runs the tests that the command line asks for.
pub fn run() -> ExitCode {
    let trial = |test: &'static Test| {
        let run = move || match (catch_unwind(test.run), MISSING.take()) {
            (_, Some(needs)) => Ok(Completion::ignored_with(format!("needs {needs}"))),
            (Ok(ExitCode::SUCCESS), None) => Ok(Completion::Completed),
            (Ok(_), None) => Err("it returned the error above".into()),
            (Err(panic), None) => resume_unwind(panic),
        };
        let name = test.path.split_once("::").map_or(test.path, |(_, name)| name);
        Trial::ignorable_test(name, run).with_ignored_flag(test.is_ignored)
    };
    let mut trials: Vec<_> = inventory::iter::<Test>.into_iter().map(trial).collect();
    trials.sort_by(|a, b| a.name().cmp(b.name()));
    let mut arguments = Arguments::from_args();
    arguments.test_threads = arguments.test_threads.or_else(|| std::env::var("RUST_TEST_THREADS").ok()?.parse().ok());
    libtest_mimic::run(&arguments, trials).exit_code()
}

/// The `main` of a test program with `harness = false`. Write `#[macro_use] extern crate nearkin_testkit;` above it, so
/// that `#[test]` is this crate's.
#[macro_export]
macro_rules! main {
    () => {
        fn main() -> std::process::ExitCode {
            $crate::harness::run()
        }
    };
}
