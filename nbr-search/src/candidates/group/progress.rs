//! How the threads of a search report their share of it, and learn that it has been stopped or has run out of memory.

use std::cell::Cell;
use std::sync::OnceLock;

use nearkin_kernels::progress::Task;
use nearkin_kernels::{Device, Error, Result};

/// So many that a long search for one target still moves the share.
const UNITS_PER_TARGET: usize = 1 << 10;

/// What all threads share.
pub(crate) struct Progress<'a> {
    task: Task<'a>,
    failure: OnceLock<Error>,
}

impl<'a> Progress<'a> {
    pub fn new(device: &'a Device, targets: usize) -> Self {
        Self { task: device.task(targets.saturating_mul(UNITS_PER_TARGET)), failure: OnceLock::new() }
    }

    /// The first failure of any thread.
    pub fn finish(self) -> Result<()> {
        self.failure.into_inner().map_or(Ok(()), Err)
    }
}

/// One thread's progress through the targets that it has in hand. After a failure, whatever it writes is thrown away.
pub(crate) struct ThreadProgress<'a> {
    progress: &'a Progress<'a>,
    units: Cell<usize>,
    reported: Cell<usize>,
}

impl<'a> ThreadProgress<'a> {
    pub fn new(progress: &'a Progress<'a>) -> Self {
        Self { progress, units: Cell::new(0), reported: Cell::new(0) }
    }

    pub fn begin(&self, targets: usize) {
        self.units.set(targets * UNITS_PER_TARGET);
        self.reported.set(0);
    }

    pub fn goes_on(&self) -> bool {
        self.progress.failure.get().is_none()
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
        self.keep(self.progress.task.advance(units - self.reported.replace(units))).is_some() && self.goes_on()
    }

    /// The value, or else nothing, and the search ends with the error.
    #[inline(always)]
    pub fn keep<V>(&self, result: Result<V>) -> Option<V> {
        result.map_err(|error| self.progress.failure.set(error)).ok()
    }

    pub fn task(&self) -> &Task<'a> {
        &self.progress.task
    }
}
