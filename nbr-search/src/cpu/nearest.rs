//! The k nearest.

use nearkin_kernels::{Real, Result};

use super::job::Job;
use crate::nearest::Answer;
use crate::plan::Outcome;

pub(crate) fn find<T: Real, const D: usize>(_job: &Job<T>, _k: usize, _answer: Answer<T, D>) -> Result<Outcome> {
    Err(crate::Error::new(crate::ErrorKind::Unavailable, "not written yet"))
}
