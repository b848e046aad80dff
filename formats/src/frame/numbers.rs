//! Numbers in either precision.

use super::property::Property;
use super::settings::Named;
use crate::bytes::grow;
use crate::error::{Cause, Result, Setting, ensure, error};

/// The names of the coordinates.
pub const AXES: [&str; 3] = ["x", "y", "z"];

/// `f64` holds every integer up to this.
pub const EXACT_INTEGERS: u64 = 1 << 53;

/// Numbers in the precision that the file stores. Text and integers become `f64`.
#[derive(Clone, Debug, PartialEq)]
pub enum Numbers {
    /// Single precision.
    F32(Vec<f32>),
    /// Double precision.
    F64(Vec<f64>),
}

/// A type of number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    /// Single precision.
    F32,
    /// Double precision.
    F64,
}

impl Named for Precision {
    const NAMES: &[(Self, &str)] = &[(Self::F32, "f32"), (Self::F64, "f64")];
}

impl Numbers {
    /// The `values` in this precision, or an error if they do not fit in memory.
    pub fn of(precision: Precision, values: impl Iterator<Item = f64>) -> Result<Self> {
        Ok(match precision {
            Precision::F32 => Self::F32(grow::collect(values.map(|value| value as f32))?),
            Precision::F64 => Self::F64(grow::collect(values)?),
        })
    }

    /// Their type.
    pub fn precision(&self) -> Precision {
        if matches!(self, Self::F32(_)) { Precision::F32 } else { Precision::F64 }
    }

    /// How many there are.
    pub fn len(&self) -> usize {
        match self {
            Self::F32(values) => values.len(),
            Self::F64(values) => values.len(),
        }
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The number with this index. It panics if there is none, as a slice does.
    #[inline]
    pub fn get(&self, at: usize) -> f64 {
        match self {
            Self::F32(values) => values[at].into(),
            Self::F64(values) => values[at],
        }
    }

    /// Calls `check` with each number and its index.
    pub(crate) fn check(&self, check: impl Fn(f64, usize) -> Result<f64>) -> Result<()> {
        match self {
            Self::F32(values) => values.iter().zip(0..).try_for_each(|(&value, at)| check(value.into(), at).map(drop)),
            Self::F64(values) => values.iter().zip(0..).try_for_each(|(&value, at)| check(value, at).map(drop)),
        }
    }

    /// Widens or rounds the numbers, of which each particle has one for each of `names`.
    pub(crate) fn convert(&mut self, precision: Precision, names: &[&str]) -> Result<()> {
        let narrow = |(at, &value): (usize, &f64)| {
            let is_lost = names == Property::Mass.roles() && value != 0.0 && !(value as f32).is_normal();
            if (value as f32).is_finite() && !is_lost {
                return Ok(value as f32);
            }
            let (particle, name) = (at / names.len(), names[at % names.len()]);
            let fate = if (value as f32).is_finite() { "vanishes in" } else { "overflows" };
            let error = error!(Cause::Inexact.particle(particle), "particle {particle} has {name} = {value:e}");
            Err(error.and(&format!(", which {fate} f32; use ")).naming(Setting::Precision, " f64"))
        };
        *self = match (&*self, precision) {
            (Self::F32(values), Precision::F64) => Self::F64(grow::collect(values.iter().map(|&value| value.into()))?),
            (Self::F64(values), Precision::F32) => Self::F32(grow::try_collect(values.iter().enumerate().map(narrow))?),
            _ => return Ok(()),
        };
        Ok(())
    }
}

/// Whether `f64` may round an integer of this size.
pub(crate) fn is_inexact_integer(size: u128) -> bool {
    size > EXACT_INTEGERS.into()
}

/// Passes on `value`, which is at index `at` among all coordinates, unless it is NaN or infinite.
pub(crate) fn finite(value: f64, at: usize, dimensions: usize) -> Result<f64> {
    ensure!(
        value.is_finite(),
        Cause::OutOfRange.particle(at / dimensions),
        "particle {} has {} = {value}; coordinates must be finite, so correct or remove it",
        at / dimensions,
        AXES[at % dimensions]
    );
    Ok(value)
}
