//! What every reader returns.

use anyhow::{Result, ensure};

/// The names of the coordinates.
pub const AXES: [&str; 3] = ["x", "y", "z"];

/// The first frame of a file.
#[derive(Clone, Debug, PartialEq)]
pub struct Particles {
    /// The coordinates of one particle after another, all finite.
    pub coordinates: Coordinates,
    /// The number of coordinates a particle has: 1, 2 or 3.
    pub dimensions: usize,
    /// The cell, if any axis is periodic. Only three-dimensional files have one.
    pub cell: Option<Cell>,
    /// Doubts about the file that the user should hear of.
    pub warnings: Vec<String>,
}

/// Numbers in the precision that the file stores. Text and integers become `f64`.
#[derive(Clone, Debug, PartialEq)]
pub enum Coordinates {
    /// Single precision.
    F32(Vec<f32>),
    /// Double precision.
    F64(Vec<f64>),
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
    pub(crate) fn new(coordinates: Coordinates, dimensions: usize) -> Result<Self> {
        match &coordinates {
            Coordinates::F32(values) => check_finite(values, dimensions)?,
            Coordinates::F64(values) => check_finite(values, dimensions)?,
        }
        Ok(Self { coordinates, dimensions, cell: None, warnings: Vec::new() })
    }

    /// No particles.
    pub(crate) fn none() -> Self {
        Self { coordinates: Coordinates::F64(Vec::new()), dimensions: 3, cell: None, warnings: Vec::new() }
    }

    /// The number of particles.
    pub fn count(&self) -> usize {
        let values = match &self.coordinates {
            Coordinates::F32(values) => values.len(),
            Coordinates::F64(values) => values.len(),
        };
        values / self.dimensions
    }

    /// Converts the coordinates to `f64`, which is exact.
    pub fn widen(&mut self) {
        if let Coordinates::F32(values) = &self.coordinates {
            self.coordinates = Coordinates::F64(values.iter().map(|&value| value.into()).collect());
        }
    }

    /// Rounds the coordinates to `f32`, or names the first one that is too large for it.
    pub fn narrow(&mut self) -> Result<()> {
        if let Coordinates::F64(values) = &self.coordinates {
            let narrow = |(at, &value): (usize, &f64)| {
                ensure!(
                    (value as f32).is_finite(),
                    "particle {} has {} = {value:e}, which overflows f32; use --precision f64",
                    at / self.dimensions,
                    AXES[at % self.dimensions]
                );
                Ok(value as f32)
            };
            self.coordinates = Coordinates::F32(values.iter().enumerate().map(narrow).collect::<Result<_>>()?);
        }
        Ok(())
    }
}

fn check_finite<T: Copy + Into<f64>>(values: &[T], dimensions: usize) -> Result<()> {
    let check = |(at, &value): (usize, &T)| finite(value.into(), at, dimensions).map(drop);
    values.iter().enumerate().try_for_each(check)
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
