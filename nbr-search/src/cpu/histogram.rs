//! Counts of pairs by distance.

use nearkin_kernels::{Real, Result};

use super::job::Job;

pub(crate) fn count<T: Real>(_job: &Job<T>, _edges: &[f64]) -> Result<Vec<u64>> {
    Err(crate::Error::new(crate::ErrorKind::Unavailable, "not written yet"))
}
