//! What a particle may have besides a position.

use super::numbers::Numbers;
use crate::error::{Cause, Result, bail};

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
        self.names()[0]
    }

    /// What arrays and the columns of an XYZ file may call it: its name, the plural, and others.
    pub(crate) fn names(self) -> &'static [&'static str] {
        match self {
            Self::Radius => &["radius", "radii"],
            Self::Mass => &["mass", "masses"],
            Self::Softening => &["softening", "softenings"],
            Self::Velocity => &["velocity", "velocities", "vel", "velo"],
        }
    }

    /// The role of each of its columns.
    pub(crate) fn roles(self) -> &'static [&'static str] {
        if self == Self::Velocity { &["vx", "vy", "vz"] } else { &self.names()[..1] }
    }

    /// Refuses the first of these numbers that breaks the rule.
    pub(crate) fn check(self, numbers: &Numbers) -> Result<()> {
        let has_sign = self == Self::Velocity;
        let is_bad = |value: f64| !value.is_finite() || (value < 0.0 && !has_sign);
        let Some((particle, role, value)) = numbers.find(self.roles(), is_bad) else { return Ok(()) };
        let (name, rule) = (self.name(), if has_sign { "finite" } else { "finite and not negative" });
        bail!(
            Cause::OutOfRange.particle(particle),
            "particle {particle} has {role} = {value:?}; a {name} must be {rule}, so correct or remove it"
        )
    }
}
