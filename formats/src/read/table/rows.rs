//! Splits a table into rows and fields.

use crate::error::{Cause, Result, error};
use crate::text::lines::Location;

/// What stands between two fields.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Separator {
    /// One such byte, with the quoting of CSV.
    Byte(u8),
    /// Any run of spaces and tabs.
    Spaces,
}

impl Separator {
    /// All of them, the likeliest first among those that split a line equally well. A comma may be a decimal mark.
    pub const ALL: [Self; 5] = [Self::Byte(b';'), Self::Byte(b'|'), Self::Byte(b'\t'), Self::Spaces, Self::Byte(b',')];

    /// The fields of one line.
    pub fn split(self, line: &str) -> Vec<String> {
        match self {
            Self::Spaces => line.split_whitespace().map(|field| bare(field).into()).collect(),
            Self::Byte(byte) => {
                let record = csv_reader(byte, line).into_records().flatten().next().unwrap_or_default();
                record.iter().map(|field| bare(field).into()).collect()
            }
        }
    }

    /// The line that `fields` came from, near enough for a message.
    pub fn join(self, fields: &[&str]) -> String {
        let between = if let Self::Byte(byte) = self { char::from(byte) } else { ' ' };
        fields.join(&between.to_string())
    }

    /// Calls `visit` with the fields of each row of `text`, which starts at line `first_line` of its file. Returns the
    /// bytes used: all but those of a row whose quote may close in the text to come, unless this text `is_last`.
    pub fn for_each_row(
        self,
        text: &str,
        first_line: usize,
        is_last: bool,
        mut visit: impl FnMut(&[&str], Location) -> Result<()>,
    ) -> Result<usize> {
        let Self::Byte(byte) = self else {
            for (line, number) in text.split_inclusive('\n').zip(first_line..) {
                let fields: Vec<&str> = line.split_whitespace().map(bare).collect();
                visit(&fields, Location { number, ended: line.ends_with('\n') })?;
            }
            return Ok(text.len());
        };
        let mut reader = csv_reader(byte, text);
        let mut record = csv::StringRecord::new();
        let mut start = reader.position().clone();
        while reader.read_record(&mut record).map_err(|error| error!(Cause::Malformed, "{error}"))? {
            let end = reader.position().clone();
            let with_blanks = text.get(start.byte() as usize..end.byte() as usize).unwrap_or_default();
            let row = with_blanks.trim_start_matches('\n');
            let number = first_line + (start.line() as usize - 1) + (with_blanks.len() - row.len());
            let location = Location { number, ended: row.ends_with('\n') };
            // The reader lets an open quote run to the end of the file.
            if end.byte() as usize == text.len() && has_open_quote(row, byte) {
                if !is_last {
                    return Ok(start.byte() as usize);
                }
                return Err(Location { ended: false, ..location }.malformed("a quote opens and never closes"));
            }
            visit(&record.iter().map(bare).collect::<Vec<_>>(), location)?;
            start = end;
        }
        Ok(text.len())
    }
}

fn csv_reader(separator: u8, text: &str) -> csv::Reader<&[u8]> {
    csv::ReaderBuilder::new().delimiter(separator).has_headers(false).flexible(true).from_reader(text.as_bytes())
}

fn has_open_quote(row: &str, separator: u8) -> bool {
    row.matches('"').count() % 2 == 1 && row.split(char::from(separator)).any(|field| field.starts_with('"'))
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

/// Whether these are the words below a printed frame, as in `[40 rows x 3 columns]`.
pub fn is_frame_size(fields: &[impl AsRef<str>]) -> bool {
    matches!(fields, [_, rows, _, _, columns] if rows.as_ref() == "rows" && columns.as_ref() == "columns]")
}
