//! Leaves no temporary file behind when the process is told to stop.

use std::ffi::c_int;
use std::sync::atomic::Ordering::Relaxed;
use std::{io, mem, ptr, thread};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;

use crate::output::temporary;
use crate::progress::stop::{self, HAS_UNSAVED_WORK, SIGNAL};

/// The process still dies of the signal, which is what stops a shell's loop. Only the first waits for a job to save its
/// work. Past a limit on the size of files the process lives, so that the write fails as on a full disk.
pub fn watch() -> io::Result<()> {
    let mut signals =
        Signals::new([SIGINT, SIGTERM, SIGHUP, SIGXFSZ].into_iter().filter(|&signal| !is_ignored(signal)))?;
    let wait = move || {
        let waits = |signal| HAS_UNSAVED_WORK.load(Relaxed) && SIGNAL.swap(signal, Relaxed) == 0;
        if let Some(signal) = signals.forever().find(|&signal| signal != SIGXFSZ && !waits(signal)) {
            temporary::abandon_all(|| drop(emulate_default_handler(signal)));
        }
    };
    thread::Builder::new().spawn(wait).map(drop)
}

/// Dies of the signal that has waited, if one has.
pub fn resume() {
    stop::is_asked_for().then(|| emulate_default_handler(SIGNAL.load(Relaxed)));
}

/// `nohup` and a script's `&` protect a run in this way.
fn is_ignored(signal: c_int) -> bool {
    // SAFETY: all zeros are a valid `sigaction`, and without a new action the call only fills in the present one.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}
