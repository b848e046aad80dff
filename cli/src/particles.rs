//! What every reader returns.

use std::any::Any;
use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;

use crate::grow;
use crate::property::Property;
use crate::run::Saved;
use crate::species::Species;
use crate::tipsy::Extras;

/// The names of the coordinates.
pub const AXES: [&str; 3] = ["x", "y", "z"];

/// `f64` holds every integer up to this.
pub(crate) const EXACT_INTEGERS: u64 = 1 << 53;

/// One frame of a file.
#[derive(Clone, Debug, PartialEq)]
pub struct Particles {
    /// The coordinates of one particle after another, all finite.
    pub coordinates: Numbers,
    /// The number of coordinates a particle has: 1, 2 or 3.
    pub dimensions: usize,
    /// Those of the properties asked for that the file has. They keep their rules.
    pub properties: BTreeMap<Property, Numbers>,
    /// The cell, if there is one. In under three dimensions it is filled up with zeros.
    pub cell: Option<Cell>,
    /// What the file leaves open about the periodic axes of its cell.
    pub cell_doubt: Option<CellDoubt>,
    /// The atoms that were left out because they belong to a second conformer.
    pub alternates: usize,
    /// Doubts about the file that the user should hear of.
    pub warnings: Vec<String>,
    /// The species, if they were asked for and the file has them.
    pub(crate) species: Option<Species>,
    /// Other names for the same atoms, for a species that is none of the first.
    pub(crate) other_species: Option<Species>,
    pub(crate) history: History,
}

/// Why a cell's periodic axes may not be those of the run that wrote it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CellDoubt {
    /// The file does not say. The cell has all axes periodic.
    NoFlags,
    /// Every z is equal, in a format that gives a run of two dimensions a periodic z too.
    Flat,
}

/// What a simulation takes from a file besides the particles.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct History {
    /// What a snapshot says of the run that wrote it.
    pub run: Option<Saved>,
    pub ids: Option<Vec<i64>>,
    /// Whether the softenings are Tipsy's `eps`, whose meaning the file does not give.
    pub has_eps: bool,
    /// The time in a Tipsy header or a LAMMPS dump.
    pub time: Option<f64>,
    pub tipsy: Option<Extras>,
    /// The parts of the file that no snapshot will hold, as a message calls them.
    pub unread: Vec<String>,
}

impl History {
    /// Takes the ids of a file that has some, or notes that they cannot be kept.
    pub fn set_ids(&mut self, ids: Option<Vec<i64>>) {
        self.unread.extend(ids.is_none().then(|| "ids, which are not a whole number for each particle".into()));
        self.ids = ids;
    }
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

    pub(crate) fn get(&self, at: usize) -> f64 {
        match self {
            Self::F32(values) => values[at].into(),
            Self::F64(values) => values[at],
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
            ensure!(
                names != Property::Mass.roles() || value == 0.0 || (value as f32).is_normal(),
                "particle {at} has mass = {value:e}, which vanishes in f32; use --precision f64"
            );
            Ok(value as f32)
        };
        *self = match (&*self, precision) {
            (Self::F32(values), Precision::F64) => Self::F64(grow::collect(values.iter().map(|&value| value.into()))?),
            (Self::F64(values), Precision::F32) => Self::F32(grow::try_collect(values.iter().enumerate().map(narrow))?),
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
        Self {
            coordinates: Numbers::F64(Vec::new()),
            dimensions: 3,
            properties: BTreeMap::new(),
            cell: None,
            cell_doubt: None,
            alternates: 0,
            warnings: Vec::new(),
            species: None,
            other_species: None,
            history: History::default(),
        }
    }

    /// The number of particles.
    pub fn count(&self) -> usize {
        self.coordinates.len() / self.dimensions
    }

    /// The numbers of a property, which have the type `T`. Empty if there are none.
    pub(crate) fn property<T: 'static>(&self, property: Property) -> Result<&[T]> {
        self.properties.get(&property).map_or(Ok(&[]), Numbers::as_slice)
    }

    /// Whether all particles have the same coordinate along `axis`.
    pub(crate) fn is_flat_along(&self, axis: usize) -> bool {
        (1..self.count()).all(|i| self.coordinates.get(i * self.dimensions + axis) == self.coordinates.get(axis))
    }

    /// Gives the particles three coordinates, with zero for those that they lack.
    pub(crate) fn pad(&mut self) -> Result<()> {
        if self.dimensions < 3 { self.take_axes(&[0, 1, 2]) } else { Ok(()) }
    }

    /// Makes these axes the coordinates, with zero for one that the particles lack. The cell stays as it is.
    pub(crate) fn take_axes(&mut self, axes: &[usize]) -> Result<()> {
        fn taken<T: Copy + Default>(values: &[T], dimensions: usize, axes: &[usize]) -> Result<Vec<T>> {
            let rows = values.chunks(dimensions);
            grow::collect(rows.flat_map(|row| axes.iter().map(|&axis| row.get(axis).copied().unwrap_or_default())))
        }
        self.coordinates = match &self.coordinates {
            Numbers::F32(values) => Numbers::F32(taken(values, self.dimensions, axes)?),
            Numbers::F64(values) => Numbers::F64(taken(values, self.dimensions, axes)?),
        };
        self.dimensions = axes.len();
        Ok(())
    }

    /// Whether any coordinate or property is `f64`.
    pub(crate) fn has_doubles(&self) -> bool {
        self.properties
            .values()
            .chain([&self.coordinates])
            .any(|numbers| matches!(numbers, Numbers::F64(values) if !values.is_empty()))
    }

    /// Gives the coordinates and the properties this type, or names the first number that is too large for it.
    pub fn convert(&mut self, precision: Precision) -> Result<()> {
        self.coordinates.convert(precision, &AXES[..self.dimensions])?;
        self.properties.iter_mut().try_for_each(|(property, numbers)| numbers.convert(precision, property.roles()))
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
        "particle {} has {} = {value}; coordinates must be finite, so correct or remove it",
        at / dimensions,
        AXES[at % dimensions]
    );
    Ok(value)
}
