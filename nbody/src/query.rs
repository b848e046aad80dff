//! Where the field is wanted, and which parts of it.

use nearkin_kernels::{Positions, Real, Values};

/// The targets of a call, and what to compute at them: by default both accelerations and potentials.
///
/// Row `k` of the [`Field`](crate::Field) belongs to target `k`.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Query<'a, T> {
    pub(crate) targets: Targets<'a, T>,
    pub(crate) wants: Wants,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Targets<'a, T> {
    All,
    Indices(Values<'a, u32>),
    Points(Positions<'a, T, 3>),
}

/// At least one is set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Wants {
    pub accelerations: bool,
    pub potentials: bool,
}

impl<'a, T: Real> Query<'a, T> {
    fn new(targets: Targets<'a, T>) -> Self {
        Self { targets, wants: Wants { accelerations: true, potentials: true } }
    }

    /// At every particle. A particle never acts on itself.
    pub fn all() -> Self {
        Self::new(Targets::All)
    }

    /// At the particles with these indices, such as the active ones of a block time step. An index may repeat.
    pub fn indices(indices: impl Into<Values<'a, u32>>) -> Self {
        Self::new(Targets::Indices(indices.into()))
    }

    /// At separate points, on which every particle acts.
    pub fn points(positions: impl Into<Positions<'a, T, 3>>) -> Self {
        Self::new(Targets::Points(positions.into()))
    }

    /// Leaves the potentials empty.
    pub fn accelerations_only(self) -> Self {
        Self { wants: Wants { accelerations: true, potentials: false }, ..self }
    }

    /// Leaves the accelerations empty. The tolerance is still that of the accelerations.
    pub fn potentials_only(self) -> Self {
        Self { wants: Wants { accelerations: false, potentials: true }, ..self }
    }
}
