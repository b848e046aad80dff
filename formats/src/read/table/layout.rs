//! Finds a table's columns, its first row and its separator.
//!
//! What stands above the header is a title. Without a header the rows start at the first line that holds a number.

use super::header::Header;
use super::rows::{Separator, filled};
use super::top::{TopLine, top_lines};
use crate::error::{Cause, Error, Result, bail, error, quoted};
use crate::options::Needs;
use crate::options::columns::Columns;
use crate::text::names;

pub struct Layout {
    pub separator: Separator,
    pub columns: Columns,
    /// What gave the columns, as a message calls it, unless the caller did.
    pub source: Option<String>,
    /// The offset and the number of the line below the header, or else of the first row.
    pub start: usize,
    pub first_line: usize,
    pub warnings: Vec<String>,
    /// The fields that a row needs: those of `columns` but for nameless ones at the end.
    fewest: usize,
    /// The names in the header, if there is one.
    names: Vec<String>,
}

impl Layout {
    /// The layout of `text`, or `None` if it holds only blank lines and comments. `given` overrides a header.
    pub fn find(text: &str, given: Option<&Columns>, needs: Needs) -> Result<Option<Self>> {
        let lines = top_lines(text);
        if let Some(line) =
            lines.iter().find(|line| line.text.split_whitespace().all(|word| ["..", "..."].contains(&word)))
        {
            bail!(
                Cause::Truncated.in_line(line.location.number),
                "the print left rows out here; save the frame with to_csv"
            );
        }
        let mut header = Header::find(&lines, given.is_some())?;
        if let Some(header) = &mut header {
            header.take_second_line(&lines);
            header.allow_for_row_names(&lines);
        }
        let below = header.as_ref().map_or(0, |header| header.index + 1);
        let mut content = lines[below..].iter().filter(|line| !line.is_comment());
        let first_row = if header.is_some() { content.next() } else { content.find(|line| line.has_number()) };
        let Some(first_row) = first_row else { return Self::without_rows(&lines, header, given, text.len()) };

        let width = given.map(Columns::width).or(header.as_ref().map(|header| filled(&header.names)));
        let (separator, fields) = first_row.best_split(width, header.as_ref().map(|header| header.separator));
        // A comment that merely mentions x does not have a word for each column.
        let comment = header.take_if(|header| header.is_comment && !header.fits(&fields));
        let (columns, fewest, source) = if let Some(columns) = given {
            (columns.clone(), columns.width(), None)
        } else if let Some(header) = &header {
            let columns = header.columns()?;
            if !header.is_numbered {
                names::check(&header.names, &columns, needs).map_err(|error| header.location.locate(error))?;
            }
            (columns, filled(&header.names), Some(format!("the header in line {}", header.location.number)))
        } else {
            let above =
                lines.iter().rfind(|line| line.location.number < first_row.location.number && !line.is_comment());
            if let Some(line) = above.filter(|line| filled(&separator.split(line.text)) == filled(&fields)) {
                return Err(names_no_x(line));
            }
            if let Some(comment) = comment.filter(|comment| comment.contradicts(filled(&fields))) {
                let (line, words, width) = (comment.location.number, filled(&comment.names), filled(&fields));
                let error = error!(
                    Cause::Ambiguous.line(line),
                    "line {line} names coordinates, but has {words} words for {width} columns"
                );
                return Err(error.with_columns("; give each column a role", ""));
            }
            let (line, width) = (first_row.location.number, filled(&fields));
            (Columns::unnamed(width).map_err(|error| error.in_line(line))?, width, Some(format!("line {line}")))
        };
        let title = skipped_title(&lines, first_row, given.is_some()).filter(|_| header.is_none());
        let start = header.as_ref().and_then(|header| lines.get(header.index + 1)).unwrap_or(first_row);
        let (start, first_line) = (start.offset, start.location.number);
        let (names, warnings) = (header.map(|header| header.names).unwrap_or_default(), Vec::from_iter(title));
        Ok(Some(Self { separator, columns, source, start, first_line, warnings, fewest, names }))
    }

    fn without_rows(
        lines: &[TopLine],
        header: Option<Header>,
        given: Option<&Columns>,
        end: usize,
    ) -> Result<Option<Self>> {
        let last = lines.iter().rfind(|line| !line.is_comment());
        // Only comments follow, which may be rows after all.
        let next = header.as_ref().and_then(|header| lines.get(header.index + 1));
        let (start, first_line) = next.map_or((end, 1), |line| (line.offset, line.location.number));
        let separator = header.as_ref().map_or(Separator::Spaces, |header| header.separator);
        let columns = match (last, given, header) {
            (None, ..) => return Ok(None),
            (Some(line), ..) if !line.location.ended && lines.len() > 1 => {
                return Err(line.location.malformed(format!("no rows follow {}", quoted(line.text))));
            }
            (_, _, Some(header)) if given.is_none() => header.columns()?,
            (_, Some(columns), header) if header.is_some() || lines.len() == 1 => columns.clone(),
            (Some(line), ..) => {
                return Err(line.location.malformed(format!(
                    "found neither a header that names x nor a row of numbers, only text such as {}",
                    quoted(line.text)
                )));
            }
        };
        let (source, warnings, names) = (None, Vec::new(), Vec::new());
        Ok(Some(Self { separator, fewest: columns.width(), columns, source, start, first_line, warnings, names }))
    }

    /// The columns that a snapshot does not hold, as a message calls them. It gets new potentials.
    pub fn unused_by_gravity(&self) -> Vec<String> {
        let call = |column: usize| match self.names.get(column).filter(|name| !name.is_empty()) {
            Some(name) => (name != "potential").then(|| format!("column {}", quoted(name))),
            None => (column < self.fewest).then(|| format!("column {}", column + 1)),
        };
        self.columns.unused_by_gravity().filter_map(call).collect()
    }

    /// Whether a row has a field for each column, and no value beyond them.
    pub fn fits(&self, fields: &[&str]) -> bool {
        fields.len() >= self.fewest && filled(fields) <= self.columns.width()
    }
}

fn names_no_x(line: &TopLine) -> Error {
    let error = error!(Cause::Ambiguous, "the header {} names no column x", quoted(line.text));
    line.location.locate(error.with_columns("; give each column a role", ", or start a title with #"))
}

/// A warning on text that is skipped at the top of a table without a header.
fn skipped_title(lines: &[TopLine], first_row: &TopLine, has_roles: bool) -> Option<String> {
    let mut above = lines.iter().filter(|line| line.offset < first_row.offset && !line.is_comment());
    // With roles given, one line of names is expected.
    let title = above.nth_back(usize::from(has_roles))?;
    Some(format!("line {} is skipped as a title: {}", title.location.number, quoted(title.text)))
}
