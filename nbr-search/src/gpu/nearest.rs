use crate::{Real, Result, plan::*, prepare::Work};
#[derive(Debug)]
pub(crate) struct Scratch;
impl Scratch {
    pub fn new(_: &crate::Device) -> Self {
        Self
    }
}
pub(crate) fn find<T: Real, const D: usize>(
    _: &Plan<T, D>,
    _: &mut Work<T>,
    _: usize,
    _: crate::nearest::Answer<T, D>,
) -> Result<Outcome> {
    Err(crate::Error::new(crate::ErrorKind::Unavailable, "not written yet"))
}
