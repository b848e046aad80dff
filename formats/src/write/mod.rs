//! Writers of arrays and of snapshots. They fill what the caller has opened, so the caller decides what a failure
//! leaves behind.

mod arrays;
mod snapshot;
mod tipsy;

use std::io::{Seek, Write};
use std::path::Path;

pub use self::arrays::{Elements, NamedArray};
use self::arrays::{write_csv, write_npz};
pub use self::snapshot::Snapshot;
use crate::error::{Cause, Result, bail};

/// A kind of file to write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum OutputFormat {
    /// NumPy's archive, not compressed.
    Npz,
    /// A table with a header, and numbers that read back the same.
    Csv,
    /// Tipsy in the standard byte order. It holds only snapshots.
    Tipsy,
}

impl OutputFormat {
    /// The one that the ending of `path` names, in any letter case: `npz`, `csv`, `tipsy` or `std`.
    pub fn of(path: &Path) -> Option<Self> {
        match &*path.extension()?.to_string_lossy().to_ascii_lowercase() {
            "npz" => Some(Self::Npz),
            "csv" => Some(Self::Csv),
            "tipsy" | "std" => Some(Self::Tipsy),
            _ => None,
        }
    }

    /// Writes `arrays`, which have `rows` rows each. `progress` hears the share that is done.
    pub fn write(self, file: impl Write + Seek, rows: usize, arrays: &[NamedArray], progress: fn(f64)) -> Result<()> {
        match self {
            Self::Npz => write_npz(file, rows, arrays, Vec::new(), progress),
            Self::Csv => write_csv(file, rows, arrays, progress),
            Self::Tipsy => bail!(Cause::Conflict, "a Tipsy file holds only snapshots; write .npz or .csv"),
        }
    }
}

impl Snapshot<'_> {
    /// Writes the particles. `progress` hears the share that is done.
    pub fn write(&self, format: OutputFormat, file: impl Write + Seek, progress: fn(f64)) -> Result<()> {
        match format {
            OutputFormat::Npz => self.write_archive(file, progress),
            OutputFormat::Csv => self.write_table(file, progress),
            OutputFormat::Tipsy => tipsy::write(self, file),
        }
    }
}
