//! Shares a call's progress out among stages whose number is not known beforehand.

use nearkin_kernels::progress::Task;
use nearkin_kernels::{Device, Result};

/// The units of a call's progress, and those that stand for building each tree and for the first sum or pass. Each
/// later one stands for half of what is left.
const WHOLE_CALL: usize = 1 << 14;
pub(crate) const TREE_SHARE: usize = WHOLE_CALL / 32;
const FIRST_SHARE: usize = WHOLE_CALL / 16 * 15;

pub(crate) struct Stages<'a> {
    task: Task<'a>,
    left: usize,
    has_summed: bool,
}

impl<'a> Stages<'a> {
    pub fn new(device: &'a Device) -> Self {
        Self { task: device.task(WHOLE_CALL), left: WHOLE_CALL, has_summed: false }
    }

    pub fn run<R>(&mut self, units: usize, work: impl FnOnce() -> Result<R>) -> Result<R> {
        self.left -= units;
        self.task.part(units, work)
    }

    pub fn sum<R>(&mut self, work: impl FnOnce() -> Result<R>) -> Result<R> {
        let is_later = std::mem::replace(&mut self.has_summed, true);
        self.run(if is_later { self.left / 2 } else { self.left * FIRST_SHARE / WHOLE_CALL }, work)
    }
}
