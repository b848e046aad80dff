//! Finds a table's columns, its first row and its separator.
//!
//! What stands above the header is a title. Without a header the rows start at the first line that holds a number.

use anyhow::{Context, Result, bail};

use super::header::Header;
use super::rows::{Separator, filled};
use super::top::{TopLine, top_lines};
use crate::columns::Columns;
use crate::read::text::quoted;
use crate::read::{Needs, names};

pub struct Layout {
    pub separator: Separator,
    pub columns: Columns,
    /// What gave the columns, as a message calls it.
    pub source: String,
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
            bail!("line {}: the print left rows out here; save the frame with to_csv", line.place.number);
        }
        let mut header = Header::find(&lines, given.is_some())?;
        if let Some(header) = &mut header {
            header.take_second_line(&lines);
            header.allow_for_labels(&lines);
        }
        let below = header.as_ref().map_or(0, |header| header.index + 1);
        let mut content = lines[below..].iter().filter(|line| !line.is_comment());
        let first_row = if header.is_some() { content.next() } else { content.find(|line| line.has_number()) };
        let Some(first_row) = first_row else { return Self::without_rows(&lines, header, given, text.len()) };

        let width = given.map(Columns::width).or(header.as_ref().map(|header| filled(&header.names)));
        let (separator, fields) = first_row.best_split(width, header.as_ref());
        // A comment that merely mentions x does not have a word for each column.
        let comment = header.take_if(|header| header.is_comment && !header.fits(&fields));
        let (columns, fewest, source) = if let Some(columns) = given {
            (columns.clone(), columns.width(), "--columns".into())
        } else if let Some(header) = &header {
            let columns = header.columns()?;
            if !header.is_numbered {
                names::check(&header.names, &columns, needs).map_err(|fault| header.place.malformed(fault))?;
            }
            (columns, filled(&header.names), format!("the header in line {}", header.place.number))
        } else {
            let above = lines.iter().rfind(|line| line.place.number < first_row.place.number && !line.is_comment());
            if let Some(line) = above.filter(|line| filled(&separator.split(line.text)) == filled(&fields)) {
                return Err(names_no_x(line));
            }
            if let Some(comment) = comment.filter(|comment| comment.contradicts(filled(&fields))) {
                bail!(
                    "line {} names coordinates, but has {} words for {} columns; \
                     give each column a role with --columns",
                    comment.place.number,
                    filled(&comment.names),
                    filled(&fields)
                );
            }
            let source = format!("line {}", first_row.place.number);
            (Columns::unnamed(filled(&fields)).context(source.clone())?, filled(&fields), source)
        };
        let title = skipped_title(&lines, first_row, given.is_some()).filter(|_| header.is_none());
        let start = header.as_ref().and_then(|header| lines.get(header.index + 1)).unwrap_or(first_row);
        let (start, first_line) = (start.offset, start.place.number);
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
        let (start, first_line) = next.map_or((end, 1), |line| (line.offset, line.place.number));
        let separator = header.as_ref().map_or(Separator::Spaces, |header| header.separator);
        let columns = match (last, given, header) {
            (None, ..) => return Ok(None),
            (Some(line), ..) if !line.place.ended && lines.len() > 1 => {
                return Err(line.place.malformed(format!("no rows follow {}", quoted(line.text))));
            }
            (_, _, Some(header)) if given.is_none() => header.columns()?,
            (_, Some(columns), header) if header.is_some() || lines.len() == 1 => columns.clone(),
            (Some(line), ..) => bail!(line.place.malformed(format!(
                "found neither a header that names x nor a row of numbers, only text such as {}",
                quoted(line.text)
            ))),
        };
        let (source, warnings, names) = (String::new(), Vec::new(), Vec::new());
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

fn names_no_x(line: &TopLine) -> anyhow::Error {
    line.place.malformed(format!(
        "the header {} names no column x; give each column a role with --columns, or start a title with #",
        quoted(line.text)
    ))
}

/// A warning on text that is skipped at the top of a table without a header.
fn skipped_title(lines: &[TopLine], first_row: &TopLine, has_roles: bool) -> Option<String> {
    let mut above = lines.iter().filter(|line| line.offset < first_row.offset && !line.is_comment());
    // With --columns, one line of names is expected.
    let title = above.nth_back(usize::from(has_roles))?;
    Some(format!("line {} is skipped as a title: {}", title.place.number, quoted(title.text)))
}
