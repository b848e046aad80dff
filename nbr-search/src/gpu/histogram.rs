use crate::{Real, Result, plan::*, prepare::Work};
#[derive(Debug)]
pub(crate) struct Scratch;
impl Scratch {
    pub fn new(_: &crate::Device) -> Self {
        Self
    }
}
pub(crate) fn count<T: Real, const D: usize>(_: &Plan<T, D>, _: &mut Work<T>, _: &[f64]) -> Result<Vec<u64>> {
    Err(crate::Error::new(crate::ErrorKind::Unavailable, "not written yet"))
}
