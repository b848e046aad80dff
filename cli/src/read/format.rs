//! The formats, and the endings that name them.

use std::path::Path;
use std::str::FromStr;

use anyhow::{Context, Error, Result};

/// A kind of particle file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Format {
    Xyz,
    Gro,
    Pdb,
    Lammps,
    Tipsy,
    Npy,
    Npz,
    Table,
}

const ENDINGS: [(&str, Format); 16] = [
    ("xyz", Format::Xyz),
    ("extxyz", Format::Xyz),
    ("gro", Format::Gro),
    ("pdb", Format::Pdb),
    ("ent", Format::Pdb),
    ("lammpstrj", Format::Lammps),
    ("lammps", Format::Lammps),
    ("dump", Format::Lammps),
    ("tipsy", Format::Tipsy),
    ("std", Format::Tipsy),
    ("npy", Format::Npy),
    ("npz", Format::Npz),
    ("csv", Format::Table),
    ("tsv", Format::Table),
    ("txt", Format::Table),
    ("dat", Format::Table),
];

/// What the end of a file's name says, or `--format` in its place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ending {
    pub(super) format: Option<Format>,
    pub(super) is_gzip: bool,
}

impl Ending {
    /// That of `path`, with the format that was `given`. Either can say that the file is packed.
    pub(super) fn new(path: &Path, given: Option<Self>) -> Self {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
        let unpacked = name.strip_suffix(".gz");
        let ending = unpacked.unwrap_or(&name).rsplit_once('.').map(|(_, ending)| ending);
        Self {
            format: given.map_or(ending.and_then(named), |given| given.format),
            is_gzip: unpacked.is_some() || given.is_some_and(|given| given.is_gzip),
        }
    }
}

impl FromStr for Ending {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim_start_matches('.').to_ascii_lowercase();
        let unpacked = text.strip_suffix(".gz");
        let format = named(unpacked.unwrap_or(&text))
            .with_context(|| format!("give one of {}, with .gz after it for gzip", known_endings()))?;
        Ok(Self { format: Some(format), is_gzip: unpacked.is_some() })
    }
}

fn named(ending: &str) -> Option<Format> {
    ENDINGS.into_iter().find_map(|(known, format)| (known == ending).then_some(format))
}

/// All endings, as a message lists them.
pub(super) fn known_endings() -> String {
    ENDINGS.map(|(ending, _)| ending).join(", ")
}
