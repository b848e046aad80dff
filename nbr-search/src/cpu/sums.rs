//! Sums of a pair function.

use nearkin_kernels::{Real, Result};

use super::job::Job;
use crate::PairFunction;
use crate::function::ResidentData;

pub(crate) fn sum<T: Real, F: PairFunction<T>>(
    _job: &Job<T>,
    _function: &F,
    _data: &ResidentData<T>,
    _out: &mut [F::Sums],
) -> Result<()> {
    Err(crate::Error::new(crate::ErrorKind::Unavailable, "not written yet"))
}
