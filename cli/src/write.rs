//! Writes arrays as `.npz` or `.csv`.

use std::fmt::Write as _;
use std::io::{self, BufWriter, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use ndarray::ArrayViewD;
use ndarray_npy::{NpzWriter, WritableElement};
use zip::CompressionMethod;
use zip::write::SimpleFileOptions;

use crate::destination::Destination;
use crate::progress;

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
    pub(crate) file: Destination,
    format: Format,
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
        let file = Destination { path, keeps_old: false };
        let format = match &*file.ending() {
            "npz" => Format::Npz,
            "csv" => Format::Csv,
            "tipsy" | "std" => Format::Tipsy,
            _ => bail!("the output must end in .npz, .tipsy, .std or .csv"),
        };
        Ok(Self { file, format })
    }

    /// An output of the same format at `path`, which fails to replace a file if `keeps_old`.
    pub(crate) fn at(&self, path: PathBuf, keeps_old: bool) -> Self {
        Self { file: Destination { path, keeps_old }, format: self.format }
    }

    pub(crate) fn format(&self) -> Format {
        self.format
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
    pub fn write(&self, rows: usize, arrays: &[Array]) -> Result<()> {
        self.write_with(rows, arrays, &[], || Ok(()))
    }

    /// The file gets its name only if `finish` succeeds too.
    pub(crate) fn write_with(
        &self,
        rows: usize,
        arrays: &[Array],
        attachments: &[Attachment],
        finish: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        self.file.fill(|file| {
            for array in arrays {
                let length = with_slice!(array.values, values => values.len());
                ensure!(length == rows * array.columns().len(), "the array {} does not have {rows} rows", array.name);
            }
            match self.format {
                Format::Npz => {
                    let values =
                        arrays.iter().map(|array| array.values).chain(attachments.iter().map(|other| other.values));
                    let size = values.map(|values| with_slice!(values, values => size_of_val(values))).sum();
                    let mut file = LateFailure { file, error: None, written: 0, size };
                    let written = write_npz(BufWriter::new(&mut file), rows, arrays, attachments);
                    file.error.map_or(written, |error| Err(error.into()))
                }
                Format::Csv => write_csv(file, rows, arrays),
                Format::Tipsy => bail!("a Tipsy file holds only snapshots; write .npz or .csv"),
            }?;
            finish()
        })
    }
}

/// Keeps the first failure of a write for the end, and skips over the rest. A zip writer that met it would try again
/// when it is dropped, and print its own complaint.
struct LateFailure<F> {
    file: F,
    error: Option<io::Error>,
    /// The bytes so far, and about those of the whole file, for the progress.
    written: usize,
    size: usize,
}

impl<F: Write + Seek> Write for LateFailure<F> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        const PIECE: usize = 1 << 24;
        let bytes = &bytes[..bytes.len().min(PIECE)];
        self.written += bytes.len();
        progress::share(self.written as f64 / self.size.max(1) as f64);
        if self.error.is_none() {
            match self.file.write(bytes) {
                Err(error) if error.kind() != io::ErrorKind::Interrupted => self.error = Some(error),
                result => return result,
            }
        }
        self.file.seek_relative(bytes.len() as i64).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

impl<F: Seek> Seek for LateFailure<F> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.file.seek(to)
    }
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
    // The crate's error does not give the system's as its source.
    let cause = |error: csv::Error| match error.into_kind() {
        csv::ErrorKind::Io(error) => error.into(),
        other => anyhow!("{other:?}"),
    };
    let mut csv = csv::Writer::from_writer(file);
    csv.write_record(arrays.iter().flat_map(Array::columns)).map_err(cause)?;
    let mut field = String::new();
    for row in 0..rows {
        if row % 4096 == 0 {
            progress::share(row as f64 / rows as f64);
        }
        for array in arrays {
            let width = array.columns().len();
            for at in row * width..(row + 1) * width {
                field.clear();
                // `Debug` gives the shortest text that reads back the same, with an exponent where that helps.
                with_slice!(array.values, values => write!(field, "{:?}", values[at]))?;
                csv.write_field(&field).map_err(cause)?;
            }
        }
        csv.write_record(None::<&[u8]>).map_err(cause)?;
    }
    Ok(csv.flush()?)
}
