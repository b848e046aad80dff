//! Writes arrays as `.npz` or `.csv`, and any output so that the file is either complete or untouched.

use std::fmt::Write as _;
use std::fs;
use std::io::{BufWriter, Seek, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use ndarray::ArrayViewD;
use ndarray_npy::{NpzWriter, WritableElement};
use tempfile::NamedTempFile;
use zip::CompressionMethod;
use zip::write::SimpleFileOptions;

/// The numbers of an array, one row after another.
#[derive(Clone, Copy, Debug)]
pub enum Values<'a> {
    /// NumPy's `int32`.
    I32(&'a [i32]),
    /// NumPy's `int64`.
    I64(&'a [i64]),
    /// NumPy's `float32`.
    F32(&'a [f32]),
    /// NumPy's `float64`.
    F64(&'a [f64]),
}

impl<'a> From<&'a [f32]> for Values<'a> {
    fn from(values: &'a [f32]) -> Self {
        Self::F32(values)
    }
}

impl<'a> From<&'a [f64]> for Values<'a> {
    fn from(values: &'a [f64]) -> Self {
        Self::F64(values)
    }
}

/// Evaluates `$body` with `$slice` bound to the numbers, whatever their type.
macro_rules! with_slice {
    ($values:expr, $slice:ident => $body:expr) => {
        match $values {
            Values::I32($slice) => $body,
            Values::I64($slice) => $body,
            Values::F32($slice) => $body,
            Values::F64($slice) => $body,
        }
    };
}

/// One named result.
#[derive(Clone, Copy, Debug)]
pub struct Array<'a> {
    /// Its name in an `.npz` file, and that of its column in a CSV file if it has no `components`.
    pub name: &'a str,
    /// For an array of vectors, the name of each component's CSV column. Empty for an array of scalars.
    pub components: &'a [&'a str],
    /// The numbers.
    pub values: Values<'a>,
}

impl Array<'_> {
    fn columns(&self) -> &[&str] {
        if self.components.is_empty() { std::slice::from_ref(&self.name) } else { self.components }
    }
}

/// An array of any shape, which only an `.npz` file holds.
pub(crate) struct Attachment<'a> {
    pub name: &'a str,
    pub shape: Vec<usize>,
    pub values: Values<'a>,
}

/// A path with an ending that names an output format.
#[derive(Clone, Debug)]
pub struct Output {
    path: PathBuf,
    format: Format,
    /// Whether a file that is already there must stay.
    keeps_old: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    Npz,
    Csv,
    Tipsy,
}

impl Output {
    /// Refuses any ending but `.npz` and `.csv`, in any letter case.
    pub fn new(path: PathBuf) -> Result<Self> {
        let output = Self::for_snapshots(path).ok().filter(|output| output.format != Format::Tipsy);
        output.context("the output must end in .npz or .csv")
    }

    /// As [`Output::new`], and also takes Tipsy's endings.
    pub(crate) fn for_snapshots(path: PathBuf) -> Result<Self> {
        let format = match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("npz") => Format::Npz,
            Some("csv") => Format::Csv,
            Some("tipsy" | "std") => Format::Tipsy,
            _ => bail!("the output must end in .npz, .tipsy, .std or .csv"),
        };
        Ok(Self { path, format, keeps_old: false })
    }

    /// An output of the same format at `path`, which fails to replace a file if `keeps_old`.
    pub(crate) fn at(&self, path: PathBuf, keeps_old: bool) -> Self {
        Self { path, format: self.format, keeps_old }
    }

    pub(crate) fn folder(&self) -> &Path {
        folder_of(&self.path)
    }

    pub(crate) fn format(&self) -> Format {
        self.format
    }

    /// The path as it was given.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Finds out before the work whether the file can be written, and that it is not `input`. Leaves nothing behind.
    pub fn check(&self, input: &Path) -> Result<()> {
        let check = || {
            if let Ok(old) = fs::metadata(&self.path) {
                ensure!(old.is_file(), "it is a folder or a device; choose another name");
                ensure!(
                    !same_file::is_same_file(input, &self.path).unwrap_or(false),
                    "it is the input; choose another name"
                );
                ensure!(!old.permissions().readonly(), "it is read-only; remove it, or choose another name");
                ensure!(!self.keeps_old, "it exists; choose another name, or pass --overwrite to replace it");
            }
            temporary_beside(&self.target()).map(drop)
        };
        check().with_context(|| self.failure())
    }

    /// Writes `arrays`, which have `rows` rows each.
    pub fn write(&self, rows: usize, arrays: &[Array]) -> Result<()> {
        self.write_with(rows, arrays, &[])
    }

    pub(crate) fn write_with(&self, rows: usize, arrays: &[Array], attachments: &[Attachment]) -> Result<()> {
        self.fill(|file| {
            for array in arrays {
                let length = with_slice!(array.values, values => values.len());
                ensure!(length == rows * array.columns().len(), "the array {} does not have {rows} rows", array.name);
            }
            match self.format {
                Format::Npz => write_npz(BufWriter::new(file), rows, arrays, attachments),
                Format::Csv => write_csv(file, rows, arrays),
                Format::Tipsy => bail!("a Tipsy file holds only snapshots; write .npz or .csv"),
            }
        })
    }

    /// Lets `write` fill a temporary file in the same folder, and renames that.
    pub(crate) fn fill(&self, write: impl FnOnce(&mut fs::File) -> Result<()>) -> Result<()> {
        let fill = || -> Result<()> {
            let target = self.target();
            let mut temporary = temporary_beside(&target)?;
            if let Ok(old) = fs::metadata(&target) {
                // Some file systems have no permissions to keep.
                temporary.as_file().set_permissions(old.permissions()).ok();
            }
            write(temporary.as_file_mut())?;
            temporary.as_file().sync_all()?;
            let renamed = if self.keeps_old { temporary.persist_noclobber(target) } else { temporary.persist(target) };
            Ok(renamed.map(drop).map_err(|failure| failure.error)?)
        };
        fill().with_context(|| self.failure())
    }

    /// The file to replace: for a symbolic link, the one that it points to.
    fn target(&self) -> PathBuf {
        fs::canonicalize(&self.path).unwrap_or_else(|_| self.path.clone())
    }

    pub(crate) fn failure(&self) -> String {
        format!("cannot write {}", self.path.display())
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn temporary_beside(target: &Path) -> Result<NamedTempFile> {
    let folder = folder_of(target);
    ensure!(folder.is_dir(), "there is no folder {}; create it first", folder.display());
    // Opened here so that it gets the permissions of any new file, and not the private ones of a temporary file.
    tempfile::Builder::new()
        .prefix(".nearkin-")
        .suffix(".tmp")
        .make_in(folder, |path| fs::File::create_new(path))
        .map_err(|failure| {
            anyhow!("no file can be made in {} ({}); choose another folder", folder.display(), failure.kind())
        })
}

fn write_npz(file: impl Write + Seek, rows: usize, arrays: &[Array], attachments: &[Attachment]) -> Result<()> {
    fn add<T: WritableElement>(
        npz: &mut NpzWriter<impl Write + Seek>,
        name: &str,
        shape: &[usize],
        values: &[T],
    ) -> Result<()> {
        Ok(npz.add_array(name, &ArrayViewD::from_shape(shape, values)?)?)
    }
    let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored).large_file(true);
    let mut npz = NpzWriter::new_with_options(file, options);
    for array in arrays {
        let shape = if array.components.is_empty() { vec![rows] } else { vec![rows, array.components.len()] };
        with_slice!(array.values, values => add(&mut npz, array.name, &shape, values))?;
    }
    for Attachment { name, shape, values } in attachments {
        with_slice!(*values, values => add(&mut npz, name, shape, values))?;
    }
    npz.finish()?.flush()?;
    Ok(())
}

fn write_csv(file: impl Write, rows: usize, arrays: &[Array]) -> Result<()> {
    let mut csv = csv::Writer::from_writer(file);
    csv.write_record(arrays.iter().flat_map(Array::columns))?;
    let mut field = String::new();
    for row in 0..rows {
        for array in arrays {
            let width = array.columns().len();
            for at in row * width..(row + 1) * width {
                field.clear();
                // `Debug` gives the shortest text that reads back the same, with an exponent where that helps.
                with_slice!(array.values, values => write!(field, "{:?}", values[at]))?;
                csv.write_field(&field)?;
            }
        }
        csv.write_record(None::<&[u8]>)?;
    }
    Ok(csv.flush()?)
}
