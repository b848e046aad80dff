use crate::{Real, Result, plan::*, prepare::Work};
#[derive(Debug)]
pub(crate) struct Scratch<T>(Option<T>);
impl<T> Scratch<T> {
    pub fn new(_: &crate::Device) -> Self {
        Self(None)
    }
}
pub(crate) fn sum<T: Real, const D: usize, F: crate::PairFunction<T>>(
    _: &Plan<T, D>,
    _: &mut SourceRadii<T>,
    _: &mut super::Scratch<T>,
    _: &F,
    _: (&crate::function::ResidentData<T>, bool),
    _: &mut crate::Buffer<F::Sums>,
) -> Result<()> {
    Err(crate::Error::new(crate::ErrorKind::Unavailable, "not written yet"))
}
