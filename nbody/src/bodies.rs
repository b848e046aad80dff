//! The masses that attract, and how they are softened.

use nearkin_kernels::{Positions, Real, Values};

/// Borrowed particles: a position and a mass for each, and their softening.
///
/// A mass may be zero. Such a tracer feels the field, and costs nothing as a source.
#[derive(Clone, Copy, Debug)]
pub struct Bodies<'a, T> {
    pub(crate) positions: Positions<'a, T, 3>,
    pub(crate) masses: Values<'a, T>,
    pub(crate) softening: Softening<'a, T>,
}

impl<'a, T: Real> Bodies<'a, T> {
    /// Particles from buffers or host slices. The call that uses them checks them.
    pub fn new(
        positions: impl Into<Positions<'a, T, 3>>,
        masses: impl Into<Values<'a, T>>,
        softening: Softening<'a, T>,
    ) -> Self {
        Self { positions: positions.into(), masses: masses.into(), softening }
    }
}

/// How the force between two close particles is weakened. A length of zero gives Newton's law.
///
/// Where each particle has its own length, a pair uses the larger unless [`Softening::combine`] says otherwise, and a
/// separate target point uses the particle's.
#[derive(Clone, Copy, Debug)]
pub struct Softening<'a, T> {
    pub(crate) is_spline: bool,
    /// The length for all, or zero beside one for `each`.
    pub(crate) length: f64,
    pub(crate) each: Option<Values<'a, T>>,
    pub(crate) combine: Combine,
}

/// Which length a pair uses when its two particles have their own. Under either, forces are equal and opposite.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Combine {
    /// The larger of the two.
    #[default]
    Larger,
    /// Half their sum. With splines of twice `eps`, this is the softening of ChaNGa and Gasoline.
    Mean,
}

impl<'a, T: Real> Softening<'a, T> {
    /// Plummer's law, whose potential is `-G m / sqrt(r^2 + length^2)`.
    pub fn plummer(length: f64) -> Self {
        Self { is_spline: false, length, each: None, combine: Combine::Larger }
    }

    /// Plummer's law, with a length for each particle.
    pub fn plummer_each(lengths: impl Into<Values<'a, T>>) -> Self {
        Self { each: Some(lengths.into()), ..Self::plummer(0.0) }
    }

    /// The cubic spline of Monaghan and Lattanzio (1985), which is exactly Newton's law from `length` on.
    ///
    /// Its potential at zero distance is that of Plummer's law with `length / 2.8`.
    pub fn spline(length: f64) -> Self {
        Self { is_spline: true, ..Self::plummer(length) }
    }

    /// The cubic spline, with a length for each particle.
    pub fn spline_each(lengths: impl Into<Values<'a, T>>) -> Self {
        Self { is_spline: true, ..Self::plummer_each(lengths) }
    }

    /// Sets how a pair combines its two lengths. It makes no difference where one length serves all.
    #[must_use]
    pub fn combine(self, combine: Combine) -> Self {
        Self { combine, ..self }
    }
}
