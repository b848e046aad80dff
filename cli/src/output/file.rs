//! The file that `-o` names.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use nearkin::formats::write::{NamedArray, OutputFormat};

use super::destination::Destination;
use crate::progress;

/// A path with an ending that names an output format.
#[derive(Clone, Debug)]
pub struct OutputFile {
    pub(crate) file: Destination,
    pub(crate) format: OutputFormat,
}

impl OutputFile {
    /// Refuses any ending but `.npz` and `.csv`, in any letter case.
    pub fn new(path: PathBuf) -> Result<Self> {
        let output = Self::for_snapshots(path).ok().filter(|output| output.format != OutputFormat::Tipsy);
        output.context("the output must end in .npz or .csv")
    }

    /// As [`OutputFile::new`], and also takes Tipsy's endings.
    pub(crate) fn for_snapshots(path: PathBuf) -> Result<Self> {
        let format = OutputFormat::of(&path).context("the output must end in .npz, .tipsy, .std or .csv")?;
        Ok(Self { file: Destination { path, keeps_old: false }, format })
    }

    /// An output of the same format at `path`, which fails to replace a file if `keeps_old`.
    pub(crate) fn at(&self, path: PathBuf, keeps_old: bool) -> Self {
        Self { file: Destination { path, keeps_old }, format: self.format }
    }

    /// The path as it was given.
    pub fn path(&self) -> &Path {
        &self.file.path
    }

    /// Finds out before the work whether the file can be written, and that it is not `input`. Leaves nothing behind.
    pub fn check(&self, input: &Path) -> Result<()> {
        self.file.check(input)
    }

    /// Writes `arrays`, which have `rows` rows each.
    pub fn write(&self, rows: usize, arrays: &[NamedArray]) -> Result<()> {
        self.file.fill(|file| Ok(self.format.write(file, rows, arrays, progress::share)?))
    }
}
