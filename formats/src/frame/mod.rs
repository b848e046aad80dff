//! What every reader returns.

pub(crate) mod format;
pub(crate) mod lattice;
pub(crate) mod numbers;
pub(crate) mod property;
pub mod run;
pub(crate) mod settings;
pub(crate) mod species;
pub(crate) mod tipsy;

use std::collections::BTreeMap;

use self::format::Format;
use self::numbers::{AXES, Numbers, Precision, finite};
use self::property::Property;
use self::run::SavedRun;
use self::species::Species;
use self::tipsy::Extras;
use crate::bytes::grow;
use crate::error::{Cause, Result, ensure, error};

/// One frame of a file.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Frame {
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
    pub species: Option<Species>,
    /// Other names for the same atoms, for a species that is none of the first.
    pub other_species: Option<Species>,
    /// What a simulation takes from the file, if that was asked for.
    pub history: History,
    /// Decides the advice on what the frame lacks.
    pub(crate) format: Format,
}

/// Why a cell's periodic axes may not be those of the run that wrote it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum CellDoubt {
    /// The file does not say. The cell has all axes periodic.
    NoFlags,
    /// Every z is equal, in a format that gives a run of two dimensions a periodic z too.
    Flat,
}

/// What a simulation takes from a file besides the particles.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct History {
    /// What a snapshot says of the run that wrote it.
    pub run: Option<SavedRun>,
    /// A whole number for each particle.
    pub ids: Option<Vec<i64>>,
    /// Whether the softenings are Tipsy's `eps`, whose meaning the file does not give.
    pub has_eps: bool,
    /// The time in a Tipsy header or a LAMMPS dump.
    pub time: Option<f64>,
    /// The kinds and the other fields of a Tipsy file.
    pub tipsy: Option<Extras>,
    /// The parts of the file that no snapshot will hold, as a message calls them.
    pub unread: Vec<String>,
}

impl History {
    /// Takes the ids of a file that has some, or records that they cannot be kept.
    pub(crate) fn set_ids(&mut self, ids: Option<Vec<i64>>) {
        self.unread.extend(ids.is_none().then(|| "ids, which are not a whole number for each particle".into()));
        self.ids = ids;
    }
}

/// A cell as the file gives it. It may be singular.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Cell {
    /// The vectors a, b and c.
    pub vectors: [[f64; 3]; 3],
    /// Whether space repeats along each of them.
    pub periodic: [bool; 3],
}

impl Cell {
    /// The cell of these vectors.
    pub fn new(vectors: [[f64; 3]; 3], periodic: [bool; 3]) -> Self {
        Self { vectors, periodic }
    }
}

impl Frame {
    /// Particles in open space, or an error that names the first one that is not finite.
    pub fn new(coordinates: Numbers, dimensions: usize) -> Result<Self> {
        ensure!(
            (1..=3).contains(&dimensions) && coordinates.len().is_multiple_of(dimensions),
            Cause::Conflict,
            "{} coordinates do not make particles of {dimensions} dimensions; give 1, 2 or 3 for each",
            coordinates.len()
        );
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
            format: Format::Table,
        }
    }

    /// The number of particles.
    pub fn count(&self) -> usize {
        self.coordinates.len() / self.dimensions
    }

    /// Refuses particles without `property`, and says how their format would give it. `user` is what needs it.
    pub fn require(&self, property: Property, user: &str) -> Result<()> {
        let name = property.name();
        if self.count() == 0 || self.properties.contains_key(&property) {
            return Ok(());
        }
        let error = error!(Cause::Missing, "{user} needs a {name} for each particle, but the file gives none; ");
        Err(self.format.advise_on_property(property, error))
    }

    /// As [`Frame::require`], for the species.
    pub fn require_species(&self, user: &str) -> Result<()> {
        if self.count() == 0 || self.species.is_some() {
            return Ok(());
        }
        let error = error!(Cause::Missing, "{user} needs a species for each particle, but the file gives none; ");
        Err(self.format.advise_on_species(error))
    }

    /// Whether all particles have the same coordinate along `axis`.
    pub fn is_flat_along(&self, axis: usize) -> bool {
        let along = |i: usize| self.coordinates.get(i * self.dimensions + axis);
        axis >= self.dimensions || (1..self.count()).all(|i| along(i) == along(0))
    }

    /// Gives the particles three coordinates, with zero for those that they lack.
    pub fn pad(&mut self) -> Result<()> {
        if self.dimensions < 3 { self.take_axes(&[0, 1, 2]) } else { Ok(()) }
    }

    /// Makes these axes the coordinates, with zero for one that the particles lack. The cell stays as it is.
    pub fn take_axes(&mut self, axes: &[usize]) -> Result<()> {
        fn taken<T: Copy + Default>(values: &[T], dimensions: usize, axes: &[usize]) -> Result<Vec<T>> {
            let rows = values.chunks(dimensions);
            grow::collect(rows.flat_map(|row| axes.iter().map(|&axis| row.get(axis).copied().unwrap_or_default())))
        }
        ensure!((1..=3).contains(&axes.len()), Cause::Conflict, "{} axes are chosen; choose 1 to 3", axes.len());
        self.coordinates = match &self.coordinates {
            Numbers::F32(values) => Numbers::F32(taken(values, self.dimensions, axes)?),
            Numbers::F64(values) => Numbers::F64(taken(values, self.dimensions, axes)?),
        };
        self.dimensions = axes.len();
        Ok(())
    }

    /// Whether any coordinate or property is `f64`.
    pub fn has_doubles(&self) -> bool {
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

/// Refuses a count that no search takes, before any memory is spent on it.
pub(crate) fn check_count(count: u64) -> Result<u64> {
    const MOST: u64 = (1 << 31) - 1;
    ensure!(
        count <= MOST,
        Cause::OverLimit,
        "the file declares {count} particles, and the limit is {MOST}; \
         if it is damaged or truncated, get it again, and otherwise split it"
    );
    Ok(count)
}
