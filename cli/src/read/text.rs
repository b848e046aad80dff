//! What the text formats share: lines, fixed columns and numbers.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io::{BufRead, BufReader, Read};
use std::ops::Range;

use anyhow::{Context, Error, Result, anyhow, ensure};
use encoding_rs_io::DecodeReaderBytes;

use crate::grow;
use crate::particles::{AXES, Numbers, finite, is_inexact_integer};
use crate::property::{Placed, Property};

/// The verdict on a file whose first line is binary data.
pub const NOT_TEXT: &str = "the file is not text; if it is gzip, add .gz to its name or to --format, and otherwise \
                            unpack it or save it as text in UTF-8";

/// A line's place in its file.
#[derive(Clone, Copy)]
pub struct Place {
    /// Counted from 1.
    pub number: usize,
    /// Whether a line end follows. Only a file's last line can lack one.
    pub ended: bool,
}

impl Place {
    /// The error for a line that breaks its format, which a cut would explain if the file stops in it.
    pub fn malformed(self, fault: impl Display) -> Error {
        if self.ended {
            anyhow!("line {}: {fault}", self.number)
        } else {
            anyhow!("the file stops in line {} and looks truncated: {fault}", self.number)
        }
    }

    /// Appends the coordinates of one particle, which `fields` spell.
    pub fn push_position(self, fields: &[&str], coordinates: &mut Vec<f64>) -> Result<()> {
        for (field, axis) in fields.iter().zip(AXES) {
            let value = finite(self.parse_coordinate(axis, field)?, coordinates.len(), fields.len());
            grow::push(coordinates, value.with_context(|| format!("line {}", self.number))?)?;
        }
        Ok(())
    }

    /// As [`Place::parse`], and refuses an integer that may not be told from the next.
    pub fn parse_coordinate(self, name: &str, field: &str) -> Result<f64> {
        let value = self.parse(name, field)?;
        let digits = || field.trim_start_matches(['-', '+']);
        ensure!(
            value.abs() < 1e15
                || !digits().bytes().all(|byte| byte.is_ascii_digit())
                || digits().parse().is_ok_and(|integer| !is_inexact_integer(integer)),
            "line {}: {name} is {}, an integer over 2^53, which f64 may not hold exactly; subtract an offset first, \
             or write it with an exponent",
            self.number,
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
            "line {}: {name} is {}, which is {} in f64; use other units",
            self.number,
            quoted(field),
            if value == 0.0 { "zero" } else { "infinite" }
        );
        Ok(value)
    }
}

/// The properties in some columns of a text, gathered row by row.
pub struct PropertyColumns(Vec<(Placed, Vec<f64>)>);

impl PropertyColumns {
    pub fn new(placed: impl IntoIterator<Item = Placed>) -> Self {
        Self(placed.into_iter().map(|placed| (placed, Vec::new())).collect())
    }

    /// The columns that are read.
    pub fn columns(&self) -> impl Iterator<Item = usize> {
        self.0.iter().flat_map(|((_, columns), _)| columns).flatten().copied()
    }

    /// Appends the properties of one particle, from a row that has all columns.
    pub fn push(&mut self, fields: &[&str], place: Place) -> Result<()> {
        for ((property, columns), values) in &mut self.0 {
            for (role, column) in property.roles().iter().zip(columns) {
                let value = column.map_or(Ok(0.0), |column| place.parse(role, fields[column]))?;
                let value = property.check(value, values.len()).with_context(|| format!("line {}", place.number))?;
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
    pub place: Place,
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
        ensure!(self.count > 0 || !bytes.contains(&0) || str::from_utf8(&bytes).is_ok(), "{NOT_TEXT}");
        self.count += 1;
        let place = Place { number: self.count, ended: end.is_some() };
        // Files that were joined keep their byte-order marks.
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        Ok(Some(Line { text: String::from_utf8_lossy(bytes).into_owned(), place }))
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

/// `text` as a message shows it: in quotes, with control characters escaped, and not too long.
pub fn quoted(text: &str) -> String {
    const LONGEST: usize = 60;
    let text = text.trim();
    match text.char_indices().nth(LONGEST) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}

/// The error for a file that stops after `found` of the `count` atoms that it declares.
pub fn too_few_atoms(count: u64, found: u64) -> Error {
    anyhow!(
        "the file is truncated: it declares {count} atoms but holds {found}; get the whole file, or correct the count"
    )
}
