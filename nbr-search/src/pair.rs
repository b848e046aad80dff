//! The rules that decide a pair, beyond its distance. Mirrors `job.cuh`.

use num_traits::Float;

use crate::Rule;
use crate::query::Form;

/// The label of a target that is none of the particles.
pub(crate) const NO_LABEL: u32 = 0x7fff_ffff;

impl Rule {
    /// The radius of a pair.
    #[inline(always)]
    pub(crate) fn combine<R: Float>(self, target: R, source: R) -> R {
        match self {
            Self::Target => target,
            Self::Source => source,
            Self::Mean => (target + source) / (R::one() + R::one()),
            Self::Max => target.max(source),
            Self::Sum => target + source,
        }
    }
}

pub(crate) fn is_valid_radius<R: Float>(radius: R) -> bool {
    radius >= R::zero() && radius.is_finite()
}

/// The labels that a target leaves out of the image with this shift, as the first and their number.
#[inline(always)]
pub(crate) fn exclusion(form: &Form, label: u32, shift: [i32; 3]) -> (u32, u32) {
    let keeps_self = if shift == [0; 3] { form.with_self } else { !form.half || shift > [0; 3] };
    if form.half { (0, label + u32::from(!keeps_self)) } else { (label, u32::from(!keeps_self)) }
}
