//! The bytes of a file or of standard input, unpacked if they are gzip.

use std::fs::File;
use std::io::{self, Cursor, ErrorKind, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use flate2::read::MultiGzDecoder;

use crate::bytes::{Seekable, is_stdin, read_up_to, skip};
use crate::error::{Cause, Context, Result, ensure};

/// A Tipsy header, which is also enough for a dump's first item.
const START_BYTES: u64 = 32;

pub struct Source {
    bytes: Box<dyn Read>,
    /// A second handle, which shares its position with the first. A pipe has none.
    file: Option<File>,
    is_gzip: bool,
    progress: Option<fn(f64)>,
    /// Where the file lies, unless it is standard input.
    pub folder: Option<PathBuf>,
}

impl Source {
    /// Also gives a copy of the first bytes, from which some formats are recognized.
    pub fn open(path: &Path, is_gzip: bool, progress: Option<fn(f64)>) -> Result<(Self, Vec<u8>)> {
        let (mut bytes, file): (Box<dyn Read>, _) = if is_stdin(path) {
            (Box::new(io::stdin()), None)
        } else {
            ensure!(!path.is_dir(), Cause::Io(ErrorKind::IsADirectory), "this is a folder; name a particle file");
            let file = File::open(path).context("cannot open the file")?;
            let second = file.metadata()?.is_file().then(|| file.try_clone()).transpose()?;
            (Box::new(Metered::new(file, progress)?), second)
        };
        if is_gzip {
            bytes = Box::new(Gzip(MultiGzDecoder::new(bytes)));
        }
        let start = read_up_to(&mut bytes, START_BYTES)?;
        let folder = file.as_ref().and_then(|_| Some(path.canonicalize().ok()?.parent()?.into()));
        let bytes = Box::new(Cursor::new(start.clone()).chain(bytes));
        Ok((Self { bytes, file, is_gzip, progress, folder }, start))
    }

    /// Whether opening the path again gives the same bytes.
    pub fn can_repeat(&self) -> bool {
        self.file.is_some()
    }

    /// A handle whose position shows how much has been read. A pipe has none.
    pub fn handle(&self) -> io::Result<Option<File>> {
        self.file.as_ref().map(File::try_clone).transpose()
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
            ErrorKind::UnexpectedEof => {
                io::Error::new(ErrorKind::UnexpectedEof, "its gzip stream is truncated; get the whole file")
            }
            ErrorKind::InvalidInput | ErrorKind::InvalidData => io::Error::new(
                ErrorKind::InvalidData,
                format!(
                    "it is damaged or not gzip ({error}); get it again, or take .gz off its name if it is not packed"
                ),
            ),
            _ => error,
        })
    }
}
