//! Leaves no temporary file behind when the process is told to stop.

use std::ffi::c_int;
use std::{io, mem, ptr, thread};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;

use crate::output::destination;

/// The process still dies of the signal, which is what stops a shell's loop. Past a limit on the size of files it
/// lives, so that the write fails as on a full disk.
pub fn watch() -> io::Result<()> {
    let mut signals =
        Signals::new([SIGINT, SIGTERM, SIGHUP, SIGXFSZ].into_iter().filter(|&signal| !is_ignored(signal)))?;
    let wait = move || {
        if let Some(signal) = signals.forever().find(|&signal| signal != SIGXFSZ) {
            destination::abandon_all(|| drop(emulate_default_handler(signal)));
        }
    };
    thread::Builder::new().spawn(wait).map(drop)
}

/// `nohup` and a script's `&` protect a run in this way.
fn is_ignored(signal: c_int) -> bool {
    // SAFETY: all zeros are a valid `sigaction`, and without a new action the call only fills in the present one.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}
