//! What every reader returns.

use std::any::Any;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;

/// The names of the coordinates.
pub const AXES: [&str; 3] = ["x", "y", "z"];

/// The first frame of a file.
#[derive(Clone, Debug, PartialEq)]
pub struct Particles {
    /// The coordinates of one particle after another, all finite.
    pub coordinates: Numbers,
    /// The number of coordinates a particle has: 1, 2 or 3.
    pub dimensions: usize,
    /// The radius of each particle, finite and not negative, if radii were asked for.
    pub radii: Option<Numbers>,
    /// The cell, if there is one. In under three dimensions it is filled up with zeros.
    pub cell: Option<Cell>,
    /// Doubts about the file that the user should hear of.
    pub warnings: Vec<String>,
}

/// Numbers in the precision that the file stores. Text and integers become `f64`.
#[derive(Clone, Debug, PartialEq)]
pub enum Numbers {
    /// Single precision.
    F32(Vec<f32>),
    /// Double precision.
    F64(Vec<f64>),
}

/// A type of number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
#[expect(missing_docs, reason = "clap would print them in the help")]
pub enum Precision {
    F32,
    F64,
}

impl Numbers {
    /// Their type.
    pub fn precision(&self) -> Precision {
        if matches!(self, Self::F32(_)) { Precision::F32 } else { Precision::F64 }
    }

    pub(crate) fn len(&self) -> usize {
        match self {
            Self::F32(values) => values.len(),
            Self::F64(values) => values.len(),
        }
    }

    /// The numbers, which have the type `T`.
    pub(crate) fn as_slice<T: 'static>(&self) -> Result<&[T]> {
        let values: &dyn Any = match self {
            Self::F32(values) => values,
            Self::F64(values) => values,
        };
        Ok(values.downcast_ref::<Vec<T>>().context("the numbers differ in precision")?)
    }

    /// Calls `check` with each number and its index.
    pub(crate) fn check(&self, check: impl Fn(f64, usize) -> Result<f64>) -> Result<()> {
        match self {
            Self::F32(values) => values.iter().zip(0..).try_for_each(|(&value, at)| check(value.into(), at).map(drop)),
            Self::F64(values) => values.iter().zip(0..).try_for_each(|(&value, at)| check(value, at).map(drop)),
        }
    }

    /// Widens or rounds the numbers, of which each particle has one for each of `names`.
    fn convert(&mut self, precision: Precision, names: &[&str]) -> Result<()> {
        let narrow = |(at, &value): (usize, &f64)| {
            ensure!(
                (value as f32).is_finite(),
                "particle {} has {} = {value:e}, which overflows f32; use --precision f64",
                at / names.len(),
                names[at % names.len()]
            );
            Ok(value as f32)
        };
        *self = match (&*self, precision) {
            (Self::F32(values), Precision::F64) => Self::F64(values.iter().map(|&value| value.into()).collect()),
            (Self::F64(values), Precision::F32) => {
                Self::F32(values.iter().enumerate().map(narrow).collect::<Result<_>>()?)
            }
            _ => return Ok(()),
        };
        Ok(())
    }
}

/// A cell as the file gives it. It may be singular.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cell {
    /// The vectors a, b and c.
    pub vectors: [[f64; 3]; 3],
    /// Whether space repeats along each of them.
    pub periodic: [bool; 3],
}

impl Particles {
    /// Particles in open space, or an error that names the first one that is not finite.
    pub(crate) fn new(coordinates: Numbers, dimensions: usize) -> Result<Self> {
        coordinates.check(|value, at| finite(value, at, dimensions))?;
        Ok(Self { coordinates, dimensions, ..Self::none() })
    }

    /// No particles.
    pub(crate) fn none() -> Self {
        Self { coordinates: Numbers::F64(Vec::new()), dimensions: 3, radii: None, cell: None, warnings: Vec::new() }
    }

    /// The number of particles.
    pub fn count(&self) -> usize {
        self.coordinates.len() / self.dimensions
    }

    /// Gives the coordinates and the radii this type, or names the first number that is too large for it.
    pub fn convert(&mut self, precision: Precision) -> Result<()> {
        self.coordinates.convert(precision, &AXES[..self.dimensions])?;
        self.radii.iter_mut().try_for_each(|radii| radii.convert(precision, &["radius"]))
    }
}

/// Passes on the radius of a particle, unless it is negative, NaN or infinite.
pub(crate) fn valid_radius(value: f64, particle: usize) -> Result<f64> {
    ensure!(
        value.is_finite() && value >= 0.0,
        "particle {particle} has radius = {value:?}; a radius must be finite and not negative, so correct or remove it"
    );
    Ok(value)
}

/// Passes on `value`, which is at index `at` among all coordinates, unless it is NaN or infinite.
pub(crate) fn finite(value: f64, at: usize, dimensions: usize) -> Result<f64> {
    ensure!(
        value.is_finite(),
        "particle {} has {} = {value}; coordinates must be finite, so correct or remove it",
        at / dimensions,
        AXES[at % dimensions]
    );
    Ok(value)
}
