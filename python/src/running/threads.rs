//! The threads that work runs on. Rayon's global pool is never used, because a fork would leave it without workers.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use nearkin::{Error, ErrorKind, Result};
use pyo3::Python;
use rayon::{ThreadPool, ThreadPoolBuildError, ThreadPoolBuilder};

fn no_threads(error: ThreadPoolBuildError) -> Error {
    Error::new(ErrorKind::Unavailable, format!("threads did not start ({error}); ask for fewer by RAYON_NUM_THREADS"))
}

/// This process's pool. Python forks while it holds the GIL, so no other thread can have the lock then.
pub fn pool(_: Python) -> Result<&'static ThreadPool> {
    static POOL: Mutex<Option<(u32, &ThreadPool)>> = Mutex::new(None);
    let (mut known, process) = (POOL.lock().unwrap_or_else(PoisonError::into_inner), std::process::id());
    if let Some((_, pool)) = known.filter(|&(owner, _)| owner == process) {
        return Ok(pool);
    }
    let pool = ThreadPoolBuilder::new().thread_name(|index| format!("nearkin-{index}")).build().map_err(no_threads)?;
    Ok(known.insert((process, Box::leak(Box::new(pool)))).1)
}

/// Makes the calling thread a pool of one, so that parallel loops on it wake no other thread. Returns whether it is.
///
/// Rayon never frees such a pool, so a program that keeps starting threads gets only so many.
pub fn work_alone() -> bool {
    const MOST_THREADS: usize = 1024;
    static THREADS: AtomicUsize = AtomicUsize::new(0);
    rayon::current_thread_index().is_some()
        || (THREADS.fetch_add(1, Relaxed) < MOST_THREADS
            && ThreadPoolBuilder::new().num_threads(1).use_current_thread().build().map(std::mem::forget).is_ok())
}
