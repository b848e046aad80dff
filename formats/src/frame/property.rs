//! What a particle may have besides a position.

use crate::error::{Cause, Result, ensure};

/// A number or a vector for each particle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Property {
    /// Finite and not negative, as a mass and a softening are.
    Radius,
    /// The mass.
    Mass,
    /// The softening length.
    Softening,
    /// Three finite components in any dimension. Those that a file leaves out are zero.
    Velocity,
}

impl Property {
    /// Its name in messages and in an `.npz` file.
    pub fn name(self) -> &'static str {
        if self == Self::Velocity { "velocity" } else { self.roles()[0] }
    }

    /// The role of each of its columns.
    pub(crate) fn roles(self) -> &'static [&'static str] {
        match self {
            Self::Radius => &["radius"],
            Self::Mass => &["mass"],
            Self::Softening => &["softening"],
            Self::Velocity => &["vx", "vy", "vz"],
        }
    }

    /// Passes on `value`, which is at index `at` among the numbers of all particles, unless it breaks the rule.
    pub(crate) fn check(self, value: f64, at: usize) -> Result<f64> {
        let (roles, has_sign) = (self.roles(), self == Self::Velocity);
        ensure!(
            value.is_finite() && (has_sign || value >= 0.0),
            Cause::OutOfRange.particle(at / roles.len()),
            "particle {} has {} = {value:?}; a {} must be finite{}, so correct or remove it",
            at / roles.len(),
            roles[at % roles.len()],
            self.name(),
            if has_sign { "" } else { " and not negative" }
        );
        Ok(value)
    }
}

/// A property, and the column of each of its components that a file has.
pub(crate) type Assigned = (Property, Vec<Option<usize>>);
