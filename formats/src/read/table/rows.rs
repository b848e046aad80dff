//! Splits a table into rows and fields.

use csv_core::ReadRecordResult;

use crate::error::{Cause, Result, bail, ensure, error};
use crate::text::words::words;
use crate::text::{LONGEST_LINE, Lines, Location};

/// What stands between two fields.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Separator {
    /// One such byte, with the quoting of CSV.
    Byte(u8),
    /// Any run of spaces and tabs, outside of quotes.
    Spaces,
}

impl Separator {
    /// All of them, the likeliest first among those that split a line equally well. A comma may be a decimal mark.
    pub const ALL: [Self; 5] = [Self::Byte(b';'), Self::Byte(b'|'), Self::Byte(b'\t'), Self::Spaces, Self::Byte(b',')];

    /// The fields of one line.
    pub fn split(self, line: &str) -> Vec<String> {
        let Self::Byte(byte) = self else { return words(line).map(|word| word.trim().into()).collect() };
        let reader = csv::ReaderBuilder::new().delimiter(byte).has_headers(false).from_reader(line.as_bytes());
        reader.into_records().flatten().next().iter().flatten().map(|field| bare(field).into()).collect()
    }

    /// The line that `fields` came from, near enough for a message.
    pub fn join(self, fields: &[&str]) -> String {
        let between = if let Self::Byte(byte) = self { char::from(byte) } else { ' ' };
        fields.join(&between.to_string())
    }

    /// Calls `visit` with the fields of each row, which spans several lines if a quote does.
    pub fn for_each_row(self, mut lines: Lines, mut visit: impl FnMut(&[&str], Location) -> Result<()>) -> Result<()> {
        let Self::Byte(byte) = self else {
            while let Some(line) = lines.next_filled()? {
                visit(&words(&line.text).map(str::trim).collect::<Vec<_>>(), line.location)?;
            }
            return Ok(());
        };
        let mut csv = csv_core::ReaderBuilder::new().delimiter(byte).build();
        // Of the row so far: its first line, its fields one after another, and where each starts and ends.
        let (mut first_line, mut row, mut bounds) = (None, Vec::new(), vec![0]);
        let mut text = String::new();
        while let Some(line) = lines.next_filled()? {
            let location = Location { number: *first_line.get_or_insert(line.location.number), ..line.location };
            let (length, count) = (row.len(), bounds.len());
            text.clear();
            text.extend([&line.text, "\n"]);
            ensure!(
                length <= LONGEST_LINE,
                Cause::OverLimit.in_line(location.number),
                "no row ends within {LONGEST_LINE} bytes, the limit; close the quote"
            );
            row.resize(length + text.len(), 0);
            bounds.resize(count + text.bytes().filter(|&other| other == byte).count() + 1, 0);
            let (state, _, bytes, fields) = csv.read_record(text.as_bytes(), &mut row[length..], &mut bounds[count..]);
            row.truncate(length + bytes);
            bounds.truncate(count + fields);
            if state == ReadRecordResult::Record {
                let row_text = str::from_utf8(&row).map_err(|error| error!(location, "{error}"))?;
                visit(&bounds.windows(2).map(|ends| bare(&row_text[ends[0]..ends[1]])).collect::<Vec<_>>(), location)?;
                first_line = None;
                row.clear();
                bounds.truncate(1);
            }
        }
        let Some(number) = first_line else { return Ok(()) };
        bail!(Location { number, ended: false }, "a quote opens and never closes")
    }
}

/// A field without the spaces and quotes around it.
fn bare(field: &str) -> &str {
    let field = field.trim();
    field.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).map_or(field, str::trim)
}

/// The number of fields up to the last one that is not empty.
pub fn filled(fields: &[impl AsRef<str>]) -> usize {
    fields.iter().rposition(|field| !field.as_ref().is_empty()).map_or(0, |last| last + 1)
}

/// Whether a line that starts with `text` is a comment, and not a row that starts with a spreadsheet's error value.
pub fn is_comment(text: &str) -> bool {
    const ERRORS: [&str; 7] = ["#N/A", "#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"];
    without_comment_mark(text).len() < text.len() && !ERRORS.iter().any(|error| text.starts_with(error))
}

/// `text` without the `#`, `%` or `//` that it starts with.
pub fn without_comment_mark(text: &str) -> &str {
    text.strip_prefix("//").unwrap_or_else(|| text.trim_start_matches(['#', '%']))
}

/// Whether these are a printed table's rule, or the words below it, as in `[40 rows x 3 columns]`.
pub fn is_decoration(fields: &[&str]) -> bool {
    let is_rule = fields.iter().all(|field| field.chars().all(|letter| "-=+:| ".contains(letter)));
    (is_rule && fields.iter().any(|field| field.len() > 2)) || matches!(fields, [_, "rows", _, _, "columns]"])
}

/// Whether the first fields count up from 0 or from 1.
pub fn is_numbered(rows: &[Vec<String>]) -> bool {
    (0..2).any(|first| rows.iter().zip(first..).all(|(row, count)| row.first() == Some(&count.to_string())))
}
