//! Named arrays, and how an archive or a table holds them.

use std::fmt::Write as _;
use std::io::{self, BufWriter, Seek, SeekFrom, Write};

use ndarray::ArrayViewD;
use ndarray_npy::NpzWriter;
use zip::CompressionMethod;
use zip::write::SimpleFileOptions;

use crate::error::{Cause, Error, Result, ensure, error};
use crate::frame::Numbers;

/// The numbers of an array, one row after another.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Elements<'a> {
    /// NumPy's `int32`.
    I32(&'a [i32]),
    /// NumPy's `int64`.
    I64(&'a [i64]),
    /// NumPy's `float32`.
    F32(&'a [f32]),
    /// NumPy's `float64`.
    F64(&'a [f64]),
}

impl<'a> From<&'a Numbers> for Elements<'a> {
    fn from(numbers: &'a Numbers) -> Self {
        match numbers {
            Numbers::F32(values) => Self::F32(values),
            Numbers::F64(values) => Self::F64(values),
        }
    }
}

/// Evaluates `$body` with `$slice` bound to the numbers, whatever their type.
macro_rules! with_slice {
    ($values:expr, $slice:ident => $body:expr) => {
        match $values {
            Elements::I32($slice) => $body,
            Elements::I64($slice) => $body,
            Elements::F32($slice) => $body,
            Elements::F64($slice) => $body,
        }
    };
}

/// Numbers with a name, and a row for each particle, pair or bin.
#[derive(Clone, Copy, Debug)]
pub struct NamedArray<'a> {
    name: &'a str,
    /// Empty for scalars.
    components: &'a [&'a str],
    values: Elements<'a>,
}

impl<'a> NamedArray<'a> {
    /// One number in each row. `name` is that of the array in an archive, and of its column in a table.
    pub const fn scalars(name: &'a str, values: Elements<'a>) -> Self {
        Self::vectors(name, &[], values)
    }

    /// A vector in each row. A table has a column for each of its `components`.
    pub const fn vectors(name: &'a str, components: &'a [&'a str], values: Elements<'a>) -> Self {
        Self { name, components, values }
    }

    fn columns(&self) -> &[&str] {
        if self.components.is_empty() { std::slice::from_ref(&self.name) } else { self.components }
    }

    /// The same with its shape, if it has that many `rows`.
    fn shaped(&self, rows: usize) -> Result<Shaped<'a>> {
        let (Self { name, components, values }, length) = (*self, with_slice!(self.values, values => values.len()));
        let fits = Some(length) == rows.checked_mul(self.columns().len());
        ensure!(fits, Cause::Conflict, "the array {name} does not have {rows} rows");
        Ok((name, if components.is_empty() { vec![rows] } else { vec![rows, components.len()] }, values))
    }
}

/// The name, the shape and the numbers of any array in an archive.
pub type Shaped<'a> = (&'a str, Vec<usize>, Elements<'a>);

/// Writes `arrays` of `rows` rows, and then `others`.
pub fn write_npz(
    file: impl Write + Seek,
    rows: usize,
    arrays: &[NamedArray],
    others: Vec<Shaped>,
    progress: fn(f64),
) -> Result<()> {
    let all =
        arrays.iter().map(|array| array.shaped(rows)).chain(others.into_iter().map(Ok)).collect::<Result<Vec<_>>>()?;
    let size = all.iter().map(|&(_, _, values)| with_slice!(values, values => size_of_val(values))).sum();
    let mut file = LateFailure { file, error: None, written: 0, size, progress };
    let written = fill_archive(BufWriter::new(&mut file), all);
    file.error.map_or(written.map_err(|error| error!(Cause::Conflict, "{error}")), |error| Err(error.into()))
}

fn fill_archive(file: impl Write + Seek, arrays: Vec<Shaped>) -> Result<(), Box<dyn std::error::Error>> {
    let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored).large_file(true);
    let mut npz = NpzWriter::new_with_options(file, options);
    for (name, shape, values) in arrays {
        with_slice!(values, values => npz.add_array(name, &ArrayViewD::from_shape(shape, values)?))?;
    }
    Ok(npz.finish()?.flush()?)
}

/// Keeps the first failure of a write for the end, and skips over the rest. A zip writer that met it would try again
/// when it is dropped, and print its own complaint.
struct LateFailure<F> {
    file: F,
    error: Option<io::Error>,
    /// The bytes so far, and about those of the whole file, for the progress.
    written: usize,
    size: usize,
    progress: fn(f64),
}

impl<F: Write + Seek> Write for LateFailure<F> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        const PIECE: usize = 1 << 24;
        let bytes = &bytes[..bytes.len().min(PIECE)];
        self.written += bytes.len();
        (self.progress)(self.written as f64 / self.size.max(1) as f64);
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

pub fn write_csv(file: impl Write, rows: usize, arrays: &[NamedArray], progress: fn(f64)) -> Result<()> {
    arrays.iter().try_for_each(|array| array.shaped(rows).map(drop))?;
    // The crate's error does not give the system's as its source.
    let cause = |error: csv::Error| match error.into_kind() {
        csv::ErrorKind::Io(error) => Error::from(error),
        other => error!(Cause::Conflict, "{other:?}"),
    };
    let mut csv = csv::Writer::from_writer(file);
    csv.write_record(arrays.iter().flat_map(NamedArray::columns)).map_err(cause)?;
    let mut field = String::new();
    for row in 0..rows {
        if row % 4096 == 0 {
            progress(row as f64 / rows as f64);
        }
        for array in arrays {
            let width = array.columns().len();
            for at in row * width..(row + 1) * width {
                field.clear();
                // `Debug` gives the shortest text that reads back the same, with an exponent where that helps.
                with_slice!(array.values, values => write!(field, "{:?}", values[at])).ok();
                csv.write_field(&field).map_err(cause)?;
            }
        }
        csv.write_record(None::<&[u8]>).map_err(cause)?;
    }
    Ok(csv.flush()?)
}
