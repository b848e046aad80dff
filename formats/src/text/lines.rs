//! Lines, fixed columns and numbers.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io::{BufRead, BufReader, Read};
use std::ops::Range;

use encoding_rs_io::DecodeReaderBytes;

use crate::bytes::grow;
use crate::error::{Cause, Context, Error, Result, Setting, ensure, error, quoted};
use crate::frame::numbers::{AXES, Numbers, finite, is_inexact_integer};
use crate::frame::property::{Assigned, Property};

/// The verdict on a file whose first line is binary data.
pub fn not_text() -> Error {
    error!(Cause::UnknownFormat, "the file is not text; if it is gzip, add .gz to its name or to ")
        .naming(Setting::Format, ", and otherwise unpack it or save it as text in UTF-8")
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
    /// The error for a line that breaks its format, which a cut would explain if the file stops in it.
    pub fn malformed(self, fault: impl Display) -> Error {
        self.locate(error!(Cause::Malformed, "{fault}"))
    }

    /// The same for an error that has a cause of its own.
    pub fn locate(self, error: Error) -> Error {
        if self.ended { error.in_line(self.number) } else { error.in_cut_line(self.number) }
    }

    /// Appends the coordinates of one particle, which `fields` spell.
    pub fn push_position(self, fields: &[&str], coordinates: &mut Vec<f64>) -> Result<()> {
        for (field, axis) in fields.iter().zip(AXES) {
            let value = finite(self.parse_coordinate(axis, field)?, coordinates.len(), fields.len());
            grow::push(coordinates, value.map_err(|error| error.in_line(self.number))?)?;
        }
        Ok(())
    }

    /// As [`Location::parse`], and refuses an integer that may not be told from the next.
    pub fn parse_coordinate(self, name: &str, field: &str) -> Result<f64> {
        let value = self.parse(name, field)?;
        let digits = || field.trim_start_matches(['-', '+']);
        ensure!(
            value.abs() < 1e15
                || !digits().bytes().all(|byte| byte.is_ascii_digit())
                || digits().parse().is_ok_and(|integer| !is_inexact_integer(integer)),
            Cause::Inexact.in_line(self.number),
            "{name} is {}, an integer over 2^53, which f64 may not hold exactly; subtract an offset first, \
             or write it with an exponent",
            quoted(field)
        );
        Ok(value)
    }

    /// The number in `field`, which an error calls `name`.
    pub fn parse(self, name: &str, field: &str) -> Result<f64> {
        let value = number(field).ok_or_else(|| {
            let is_grouped = field.replace([',', '.', '\'', '\u{a0}', '\u{202f}'], "").parse::<i64>().is_ok()
                && !field.ends_with(',');
            let advice = if is_grouped { "write it without grouping thousands" } else { "correct or remove the line" };
            let example = if AXES.contains(&name.trim_start_matches('v')) { "-1234.5" } else { "1234.5" };
            self.malformed(format!("{name} is {}, which is not a number like {example}; {advice}", quoted(field)))
        })?;
        let has_digits = || {
            field
                .split(char::is_alphabetic)
                .next()
                .is_some_and(|part| part.contains(|digit| ('1'..='9').contains(&digit)))
        };
        ensure!(
            !((value.is_infinite() || (value == 0.0 && name == "mass")) && has_digits()),
            Cause::Inexact.in_line(self.number),
            "{name} is {}, which is {} in f64; use other units",
            quoted(field),
            if value == 0.0 { "zero" } else { "infinite" }
        );
        Ok(value)
    }
}

/// The properties in some columns of a text, gathered row by row.
pub struct PropertyColumns(Vec<(Assigned, Vec<f64>)>);

impl PropertyColumns {
    pub fn new(assigned: impl IntoIterator<Item = Assigned>) -> Self {
        Self(assigned.into_iter().map(|assigned| (assigned, Vec::new())).collect())
    }

    /// The columns that are read.
    pub fn columns(&self) -> impl Iterator<Item = usize> {
        self.0.iter().flat_map(|((_, columns), _)| columns).flatten().copied()
    }

    /// Appends the properties of one particle, from a row that has all columns.
    pub fn push(&mut self, fields: &[&str], location: Location) -> Result<()> {
        for ((property, columns), values) in &mut self.0 {
            for (role, column) in property.roles().iter().zip(columns) {
                let value = column.map_or(Ok(0.0), |column| location.parse(role, fields[column]))?;
                let value = property.check(value, values.len()).map_err(|error| error.in_line(location.number))?;
                grow::push(values, value)?;
            }
        }
        Ok(())
    }

    pub fn finish(self) -> BTreeMap<Property, Numbers> {
        self.0.into_iter().map(|((property, _), values)| (property, Numbers::F64(values))).collect()
    }
}

/// A line without its end.
pub struct Line {
    pub text: String,
    pub location: Location,
}

impl Line {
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
pub struct Lines<R> {
    source: BufReader<DecodeReaderBytes<R, Vec<u8>>>,
    count: usize,
    put_back: Vec<Line>,
}

impl<R: Read> Lines<R> {
    pub fn new(source: R) -> Self {
        Self { source: BufReader::new(DecodeReaderBytes::new(source)), count: 0, put_back: Vec::new() }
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
        /// Far beyond any real line. A small gzip file can hold one that would fill the memory.
        const LONGEST: usize = 1 << 26;
        if let Some(line) = self.put_back.pop() {
            return Ok(Some(line));
        }
        let mut bytes = Vec::new();
        let end = loop {
            let chunk = self.source.fill_buf().context("cannot read the file")?;
            let length = chunk.iter().position(|byte| matches!(byte, b'\n' | b'\r')).unwrap_or(chunk.len());
            let end = chunk.get(length).copied();
            bytes.extend_from_slice(&chunk[..length]);
            ensure!(
                bytes.len() <= LONGEST,
                Cause::OverLimit.line(self.count + 1),
                "line {} has over {LONGEST} bytes, the limit; give each particle a line of its own",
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
        ensure!(self.count > 0 || !bytes.contains(&0) || str::from_utf8(&bytes).is_ok(), not_text());
        self.count += 1;
        let location = Location { number: self.count, ended: end.is_some() };
        // Files that were joined keep their byte-order marks.
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        Ok(Some(Line { text: String::from_utf8_lossy(bytes).into_owned(), location }))
    }

    /// The next line that is not blank.
    pub fn next_filled(&mut self) -> Result<Option<Line>> {
        while let Some(line) = self.next_line()? {
            if !line.text.trim().is_empty() {
                return Ok(Some(line));
            }
        }
        Ok(None)
    }
}

/// The number that `text` spells, also with Fortran's exponent `D` or Mathematica's `*^`, a decimal comma or a
/// typeset minus sign.
pub fn number(text: &str) -> Option<f64> {
    let respell = |letter| match letter {
        'D' | 'd' => 'e',
        ',' => '.',
        '\u{2212}' => '-',
        other => other,
    };
    // A comma at either end separates values.
    let plain = || text.trim_matches(',').len() == text.len();
    let respelled = || text.replace("*^", "e").chars().map(respell).collect::<String>();
    text.parse().ok().or_else(|| respelled().parse().ok().filter(|_| plain()))
}

/// The error for a file that stops after `found` of the `count` atoms that it declares.
pub fn too_few_atoms(count: u64, found: u64) -> Error {
    error!(
        Cause::Truncated,
        "the file is truncated: it declares {count} atoms but holds {found}; get the whole file, or correct the count"
    )
}

/// The same, where the line at `location` starts the next frame.
pub fn frame_starts_early(count: u64, found: u64, location: Location) -> Error {
    too_few_atoms(count, found).within(format!("line {} starts a frame", location.number)).at_line(location.number)
}

/// The error for an atom at `location` that follows the `count` which the file declares.
pub fn too_many_atoms(count: u64, Location { number, .. }: Location) -> Error {
    let cause = Cause::Malformed.line(number);
    error!(cause, "line {number} holds an atom beyond the {count} that the file declares; correct the count")
}
