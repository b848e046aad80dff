//! How the threads of a search report their share of it, and learn that it has been stopped or has run out of memory.

use std::cell::Cell;
use std::sync::OnceLock;

use nearkin_kernels::progress::Task;
use nearkin_kernels::{Error, Result};

/// So many that a long search for one target still moves the share.
pub(super) const UNITS_PER_TARGET: usize = 1 << 10;

/// One thread's progress through the targets that it has in hand. After a failure, whatever it writes is thrown away.
pub(crate) struct ThreadProgress<'a> {
    pub task: &'a Task<'a>,
    /// The first of any thread.
    failure: &'a OnceLock<Error>,
    units: Cell<usize>,
    reported: Cell<usize>,
}

impl<'a> ThreadProgress<'a> {
    pub fn new(task: &'a Task, failure: &'a OnceLock<Error>) -> Self {
        Self { task, failure, units: Cell::new(0), reported: Cell::new(0) }
    }

    pub fn begin(&self, targets: usize) {
        self.units.set(targets * UNITS_PER_TARGET);
        self.reported.set(0);
    }

    pub fn goes_on(&self) -> bool {
        self.failure.get().is_none()
    }

    /// Reports that this `share` of the work in hand is done, and returns whether to go on.
    pub fn report(&self, share: f64) -> bool {
        self.advance_to((share * self.units.get() as f64) as usize)
    }

    /// The same, for one more target.
    pub fn report_target(&self) -> bool {
        self.advance_to(self.reported.get() + UNITS_PER_TARGET)
    }

    fn advance_to(&self, units: usize) -> bool {
        let units = units.clamp(self.reported.get(), self.units.get());
        self.keep(self.task.advance(units - self.reported.replace(units))).is_some() && self.goes_on()
    }

    /// The value, or else nothing, and the search ends with the error.
    #[inline(always)]
    pub fn keep<V>(&self, result: Result<V>) -> Option<V> {
        result.map_err(|error| self.failure.set(error)).ok()
    }
}
