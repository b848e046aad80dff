//! Numbers in either precision.

use super::settings::Named;
use crate::bytes::grow;
use crate::error::{Cause, PRECISION, Result, bail};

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

    /// All of them, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = f64> {
        (0..self.len()).map(|at| self.get(at))
    }

    /// The three numbers in this row of three. It panics as [`Numbers::get`] does.
    pub fn vector(&self, row: usize) -> [f64; 3] {
        [0, 1, 2].map(|axis| self.get(3 * row + axis))
    }

    /// The row, the name and the value of the first number that `is_bad`, in rows that have these `names`.
    pub(crate) fn find<'a>(&self, names: &[&'a str], is_bad: impl Fn(f64) -> bool) -> Option<(usize, &'a str, f64)> {
        self.iter().position(is_bad).map(|at| (at / names.len(), names[at % names.len()], self.get(at)))
    }

    /// Widens or rounds the numbers, of which each particle has one for each of `names`.
    pub(crate) fn convert(&mut self, precision: Precision, names: &[&str]) -> Result<()> {
        if precision == self.precision() {
            return Ok(());
        }
        let is_lost = |value| precision == Precision::F32 && !fits_f32(names[0], value);
        if let Some((particle, name, value)) = self.find(names, is_lost) {
            let fate = if (value as f32).is_finite() { "vanishes in" } else { "overflows" };
            bail!(
                Cause::Inexact.particle(particle),
                "particle {particle} has {name} = {value:e}, which {fate} f32; use {PRECISION} f64"
            );
        }
        *self = Self::of(precision, self.iter())?;
        Ok(())
    }
}

/// Whether a number that has the role `name` survives rounding to `f32`. Only a mass must not vanish.
pub(crate) fn fits_f32(name: &str, value: f64) -> bool {
    (value as f32).is_normal() || ((value as f32).is_finite() && (value == 0.0 || name != "mass"))
}
