//! Scratch that each thread keeps between tasks and calls.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Threads beyond this many share slots.
const SLOTS: usize = 128;

pub(super) struct Pool<V>(Vec<Mutex<Vec<Box<V>>>>);

impl<V> Default for Pool<V> {
    fn default() -> Self {
        Self((0..SLOTS).map(|_| Mutex::default()).collect())
    }
}

impl<V: Default> Pool<V> {
    fn slot(&self) -> MutexGuard<'_, Vec<Box<V>>> {
        let thread = rayon::current_thread_index().map_or(0, |index| index + 1);
        self.0[thread % SLOTS].lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Lends `work` a value, in whatever state its last user left it.
    pub fn with<R>(&self, work: impl FnOnce(&mut V) -> R) -> R {
        let kept = self.slot().pop();
        let mut value = kept.unwrap_or_else(fresh);
        let result = work(&mut value);
        self.slot().push(value);
        result
    }
}

/// Out of line, so that a large value takes no room in the frames of a recursion.
#[inline(never)]
fn fresh<V: Default>() -> Box<V> {
    Box::default()
}
