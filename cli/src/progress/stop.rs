//! Lets a job save its work before a signal ends the process.

use std::sync::atomic::{AtomicBool, AtomicI32, Ordering::Relaxed};

/// Whether the job has work to save. It then watches [`SIGNAL`].
pub static HAS_UNSAVED_WORK: AtomicBool = AtomicBool::new(false);
/// The signal that waits for the job to end, or zero.
pub static SIGNAL: AtomicI32 = AtomicI32::new(0);

pub fn is_asked_for() -> bool {
    SIGNAL.load(Relaxed) != 0
}
