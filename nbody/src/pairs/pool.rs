//! Scratch that each thread keeps between tasks and calls.

use std::sync::{Mutex, MutexGuard};

use nearkin_kernels::host::{fits, lock};
use nearkin_kernels::{Device, Error, Result};

/// Threads beyond this many share slots.
const SLOTS: usize = 128;
/// No fresh value takes more than this, with all that it owns.
const MOST_BYTES: usize = 1 << 19;

pub(crate) struct Pool<V>(Vec<Mutex<Vec<Box<V>>>>);

impl<V: Default> Pool<V> {
    pub fn new(_: &Device) -> Self {
        Self((0..SLOTS).map(|_| Mutex::default()).collect())
    }

    fn slot(&self) -> MutexGuard<'_, Vec<Box<V>>> {
        let thread = rayon::current_thread_index().map_or(0, |index| index + 1);
        lock(&self.0[thread % SLOTS])
    }

    /// Lends `work` a value, in whatever state its last user left it.
    pub fn with<R>(&self, work: impl FnOnce(&mut V) -> Result<R>) -> Result<R> {
        let kept = self.slot().pop();
        let mut value = kept.map_or_else(fresh, Ok)?;
        let result = work(&mut value);
        self.slot().push(value);
        result
    }
}

/// Out of line, so that a large value takes no room on the stack of a recursion.
#[inline(never)]
fn fresh<V: Default>() -> Result<Box<V>> {
    if fits(MOST_BYTES) { Ok(Box::default()) } else { Err(Error::out_of_memory(MOST_BYTES as u128, &"the CPU")) }
}
