//! Lines, and their fixed columns.

use std::io::{BufRead, BufReader};
use std::ops::Range;

use encoding_rs_io::DecodeReaderBytes;

use crate::bytes::Bytes;
use crate::error::{Cause, Context, Error, FORMAT, Result, ensure, error, quoted};

/// Far beyond any real line. A small gzip file can hold one that would fill the memory.
pub const LONGEST_LINE: usize = 1 << 26;

/// The verdict on a file whose first line is binary data.
pub fn not_text() -> Error {
    let otherwise = "and otherwise unpack it or save it as text in UTF-8";
    error!(Cause::UnknownFormat, "the file is not text; if it is gzip, add .gz to its name or to {FORMAT}, {otherwise}")
}

/// Where a line is in its file.
#[derive(Clone, Copy)]
pub struct Location {
    /// Counted from 1.
    pub number: usize,
    /// Whether a line end follows. Only a file's last line can lack one.
    pub ended: bool,
}

impl Location {
    /// Says that `error` is about this line. If the file stops in it, a cut would explain anything.
    pub fn locate(self, error: impl Into<Error>) -> Error {
        if self.ended { error.into().in_line(self.number) } else { error.into().in_cut_line(self.number) }
    }
}

/// The start of the error for a line that breaks its format.
impl From<Location> for Error {
    fn from(location: Location) -> Self {
        location.locate(Cause::Malformed)
    }
}

/// A line without its end.
pub struct Line {
    pub text: String,
    pub location: Location,
}

impl Line {
    /// The line as a message shows it.
    pub fn quoted(&self) -> String {
        quoted(&self.text)
    }

    /// The characters in `columns`, counted from 0, or `None` if the line is too short.
    pub fn columns(&self, columns: Range<usize>) -> Option<&str> {
        if self.text.is_ascii() {
            return self.text.get(columns).map(str::trim);
        }
        let mut starts = self.text.char_indices().map(|(at, _)| at).chain([self.text.len()]);
        let start = starts.nth(columns.start)?;
        let end = starts.nth(columns.len().checked_sub(1)?)?;
        Some(self.text[start..end].trim())
    }
}

/// Reads lines, ended by LF, CR LF or CR, no further than they are asked for.
pub struct Lines<'a> {
    source: BufReader<DecodeReaderBytes<Bytes<'a>, Vec<u8>>>,
    count: usize,
    put_back: Vec<Line>,
    /// Scratch for the line that is being read.
    bytes: Vec<u8>,
}

impl<'a> Lines<'a> {
    pub fn new(source: Bytes<'a>) -> Self {
        Self {
            source: BufReader::new(DecodeReaderBytes::new(source)),
            count: 0,
            put_back: Vec::new(),
            bytes: Vec::new(),
        }
    }

    /// Whether no line has been read.
    pub fn is_at_start(&self) -> bool {
        self.count == 0
    }

    /// Makes `line` the next one again.
    pub fn put_back(&mut self, line: Line) {
        self.put_back.push(line);
    }

    /// The next line, or `None` at the end of the file.
    pub fn next_line(&mut self) -> Result<Option<Line>> {
        if let Some(line) = self.put_back.pop() {
            return Ok(Some(line));
        }
        let bytes = &mut self.bytes;
        bytes.clear();
        let end = loop {
            let chunk = self.source.fill_buf().context("cannot read the file")?;
            let length = memchr::memchr2(b'\n', b'\r', chunk).unwrap_or(chunk.len());
            let end = chunk.get(length).copied();
            bytes.extend_from_slice(&chunk[..length]);
            ensure!(
                bytes.len() <= LONGEST_LINE,
                Cause::OverLimit.line(self.count + 1),
                "line {} has over {LONGEST_LINE} bytes, the limit; give each particle a line of its own",
                self.count + 1
            );
            self.source.consume(length + usize::from(end.is_some()));
            if end.is_some() || length == 0 {
                break end;
            }
        };
        if end == Some(b'\r') && self.source.fill_buf().context("cannot read the file")?.starts_with(b"\n") {
            self.source.consume(1);
        }
        if end.is_none() && bytes.is_empty() {
            return Ok(None);
        }
        // A title may hold a zero byte that a program left in it.
        ensure!(self.count > 0 || !bytes.contains(&0) || str::from_utf8(bytes).is_ok(), not_text());
        self.count += 1;
        let location = Location { number: self.count, ended: end.is_some() };
        // Files that were joined keep their byte-order marks.
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        // The strict check is far faster than the one that mends.
        let text = str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes).into(), String::from);
        Ok(Some(Line { text, location }))
    }

    /// The next line that is not blank.
    pub fn next_filled(&mut self) -> Result<Option<Line>> {
        while let Some(line) = self.next_line()? {
            if !line.text.trim_start().is_empty() {
                return Ok(Some(line));
            }
        }
        Ok(None)
    }
}
