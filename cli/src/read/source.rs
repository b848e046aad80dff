//! The bytes of a file or of standard input, unpacked if they are gzip, and the format that they are in.

use std::fs::File;
use std::io::{self, Cursor, ErrorKind, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use flate2::read::MultiGzDecoder;
use nearkin_kernels::host::reserve;

use super::format::{Ending, Format, known_endings};
use super::{Choices, lammps, tipsy};
use crate::tipsy::HEADER_BYTES;

/// Whether `path` stands for standard input.
pub fn is_stdin(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// What a message calls the input at `path`.
pub fn shown(path: &Path) -> String {
    if is_stdin(path) { "standard input".into() } else { path.display().to_string() }
}

pub(super) struct Source {
    pub format: Format,
    bytes: Box<dyn Read>,
    /// A second handle, which shares its position with the first. A pipe has none.
    file: Option<File>,
    is_gzip: bool,
    progress: Option<fn(f64)>,
    /// Where the file lies, unless it is standard input.
    pub folder: Option<PathBuf>,
}

/// Bytes that can be read in any order.
pub(super) trait Seekable: Read + Seek {}

impl<T: Read + Seek> Seekable for T {}

impl Source {
    pub fn open(path: &Path, choices: &Choices) -> Result<Self> {
        let (mut bytes, file): (Box<dyn Read>, _) = if is_stdin(path) {
            (Box::new(io::stdin()), None)
        } else {
            ensure!(!path.is_dir(), "this is a folder; name a particle file");
            let file = File::open(path).context("cannot open the file")?;
            let second = file.metadata()?.is_file().then(|| file.try_clone()).transpose()?;
            (Box::new(Metered::new(file, choices.progress)?), second)
        };
        let Ending { format, is_gzip } = Ending::new(path, choices.format);
        if is_gzip {
            bytes = Box::new(Gzip(MultiGzDecoder::new(bytes)));
        }
        let start = read_up_to(&mut bytes, HEADER_BYTES as u64)?;
        // Simulations name their snapshots by step, and their dumps anything at all.
        let format = match format {
            None | Some(Format::Table) if choices.format.is_none() && lammps::starts(&start) => Format::Lammps,
            Some(format) => format,
            None if choices.columns.is_some() => Format::Table,
            None if tipsy::starts(&start) => Format::Tipsy,
            None => {
                let fault = if is_stdin(path) { "there is no ending to name the" } else { "its ending names no known" };
                bail!("{fault} format; pass --format with one of {}", known_endings())
            }
        };
        ensure!(
            choices.columns.is_none() || matches!(format, Format::Table | Format::Npy | Format::Lammps),
            "--columns is for tables, LAMMPS dumps and .npy files; leave it out, or pass --format txt if this is a table"
        );
        let folder = file.as_ref().and_then(|_| Some(path.canonicalize().ok()?.parent()?.into()));
        let (bytes, progress) = (Box::new(Cursor::new(start).chain(bytes)), choices.progress);
        Ok(Self { format, bytes, file, is_gzip, progress, folder })
    }

    /// Whether opening the path again gives the same bytes.
    pub fn can_repeat(&self) -> bool {
        self.file.is_some()
    }

    /// A function that tells which fraction has been read, as a pipe cannot.
    pub fn gauge(&self) -> Result<impl FnMut() -> Option<f64> + use<>> {
        let file = self.file.as_ref().map(File::try_clone).transpose()?;
        Ok(move || {
            let mut file = file.as_ref()?;
            let length = file.metadata().ok().map(|about| about.len()).filter(|&length| length > 0)?;
            Some(file.stream_position().ok()? as f64 / length as f64)
        })
    }

    /// All bytes from the start, which are held in memory unless they lie in a file as they are.
    pub fn into_seekable(mut self) -> Result<Box<dyn Seekable>> {
        match self.file.filter(|_| !self.is_gzip) {
            Some(mut file) => {
                file.rewind()?;
                Ok(Box::new(Metered::new(file, self.progress)?))
            }
            None => Ok(Box::new(Cursor::new(read_up_to(&mut self.bytes, u64::MAX)?))),
        }
    }

    /// Reads gzip on to its end, where the checksum is.
    pub fn finish(mut self) -> Result<()> {
        skip(&mut self.bytes, if self.is_gzip { u64::MAX } else { 0 }).map(drop)
    }
}

impl Read for Source {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.bytes.read(buffer)
    }
}

/// A file that reports the share of its bytes that has been read.
struct Metered {
    file: File,
    length: u64,
    done: u64,
    progress: Option<fn(f64)>,
}

impl Metered {
    fn new(file: File, progress: Option<fn(f64)>) -> io::Result<Self> {
        let length = file.metadata()?.len();
        Ok(Self { file, length, done: 0, progress: progress.filter(|_| length > 0) })
    }
}

impl Read for Metered {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read(buffer)?;
        self.done += count as u64;
        self.progress.inspect(|report| report(self.done as f64 / self.length as f64));
        Ok(count)
    }
}

impl Seek for Metered {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.file.seek(to)
    }
}

/// Unpacks gzip, and says of its faults what they mean.
struct Gzip<R>(MultiGzDecoder<R>);

impl<R: Read> Read for Gzip<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).map_err(|error| match error.kind() {
            ErrorKind::UnexpectedEof => io::Error::other("its gzip stream is truncated; get the whole file"),
            ErrorKind::InvalidInput | ErrorKind::InvalidData => io::Error::other(format!(
                "it is damaged or not gzip ({error}); get it again, or take .gz off its name if it is not packed"
            )),
            _ => error,
        })
    }
}

/// The next `limit` bytes, or all that are left. Memory grows with the bytes found, so a false `limit` costs nothing.
pub(super) fn read_up_to(source: &mut impl Read, limit: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    append_up_to(source, limit, &mut bytes)?;
    Ok(bytes)
}

/// As [`read_up_to`], onto the end of `bytes`. Returns the number found.
pub(super) fn append_up_to(source: &mut impl Read, limit: u64, bytes: &mut Vec<u8>) -> Result<usize> {
    const PIECE: u64 = 1 << 20;
    let start = bytes.len();
    loop {
        let piece = PIECE.min(limit - (bytes.len() - start) as u64);
        reserve(bytes, piece as usize)?;
        if (source.take(piece).read_to_end(bytes).context("cannot read the file")? as u64) < PIECE {
            return Ok(bytes.len() - start);
        }
    }
}

/// Passes over the next `limit` bytes, or all that are left, and returns their number.
pub(super) fn skip(source: &mut impl Read, limit: u64) -> Result<u64> {
    io::copy(&mut source.take(limit), &mut io::sink()).context("cannot read the file")
}

/// The bits of a number that up to eight `bytes` hold.
pub(super) fn bits(bytes: &[u8], is_big_endian: bool) -> u64 {
    let push = |bits: u64, &byte: &u8| bits << 8 | u64::from(byte);
    if is_big_endian { bytes.iter().fold(0, push) } else { bytes.iter().rfold(0, push) }
}
