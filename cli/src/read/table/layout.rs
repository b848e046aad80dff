//! Finds a table's header, its first row and its separator.
//!
//! The header is the last line above the rows that names a column x. What stands above it is a title. Without such a
//! line the rows start at the first line that holds a number.

use anyhow::{Context, Result, bail};

use super::rows::{Separator, filled, is_comment};
use crate::columns::{Columns, role};
use crate::read::text::{Place, number, quoted};

/// The header and the first row must be among this many lines, not counting blank ones and comments.
const SEARCHED_LINES: usize = 100;

pub struct Layout<'a> {
    pub separator: Separator,
    pub columns: Columns,
    /// What gave the columns, as a message calls it.
    pub source: String,
    /// The text below the header, or from the first row on.
    pub body: &'a str,
    /// The line at which `body` starts.
    pub first_line: usize,
    pub warnings: Vec<String>,
    /// The fields that a row needs: those of `columns` but for nameless ones at the end.
    fewest: usize,
    /// The names in the header, if there is one.
    names: Vec<String>,
}

impl<'a> Layout<'a> {
    /// The layout of `text`, or `None` if it holds only blank lines and comments. `given` overrides a header.
    pub fn find(text: &'a str, given: Option<&Columns>) -> Result<Option<Self>> {
        let lines = top_lines(text);
        let header = Header::find(&lines);
        let below = header.as_ref().map_or(0, |header| header.index + 1);
        let mut content = lines[below..].iter().filter(|line| !line.is_comment());
        let first_row = if header.is_some() { content.next() } else { content.find(|line| line.has_number()) };
        let Some(first_row) = first_row else { return Self::without_rows(&lines, header, given) };

        let width = given.map(Columns::width).or(header.as_ref().map(|header| filled(&header.names)));
        let (separator, fields) = first_row.best_split(width, header.as_ref());
        // A comment that merely mentions x does not have a word for each column.
        let header = header.filter(|header| !header.is_comment || header.fits(&fields));
        let mut warnings = Vec::new();
        let (columns, fewest, source) = if let Some(columns) = given {
            (columns.clone(), columns.width(), "--columns".into())
        } else if let Some(header) = &header {
            (header.columns()?, filled(&header.names), format!("the header in line {}", header.place.number))
        } else {
            let above = lines.iter().rfind(|line| line.place.number < first_row.place.number && !line.is_comment());
            if let Some(line) = above.filter(|line| filled(&separator.split(line.text)) == filled(&fields)) {
                return Err(names_no_x(line));
            }
            let source = format!("line {}", first_row.place.number);
            (Columns::unnamed(filled(&fields)).context(source.clone())?, filled(&fields), source)
        };
        if header.is_none() {
            warnings.extend(passed_over(&lines, first_row, &fields, given.is_some()));
        }
        let names = header.as_ref().map(|header| header.names.clone()).unwrap_or_default();
        let start = header.and_then(|header| lines.get(header.index + 1)).unwrap_or(first_row);
        let (body, first_line) = (&text[start.offset..], start.place.number);
        Ok(Some(Self { separator, columns, source, body, first_line, warnings, fewest, names }))
    }

    fn without_rows(lines: &[TopLine], header: Option<Header>, given: Option<&Columns>) -> Result<Option<Self>> {
        let last = lines.iter().rfind(|line| !line.is_comment());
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
        let (separator, source, warnings) = (Separator::Spaces, String::new(), Vec::new());
        Ok(Some(Self {
            separator,
            fewest: columns.width(),
            columns,
            source,
            body: "",
            first_line: 1,
            warnings,
            names: Vec::new(),
        }))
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

/// A warning on the top of a table without a header: on text that is skipped, or on a row that may be no particle.
fn passed_over(lines: &[TopLine], first_row: &TopLine, fields: &[String], has_roles: bool) -> Option<String> {
    let names = fields.iter().skip_while(|field| field.is_empty());
    let counts_up = filled(fields) > 1 && names.enumerate().all(|(index, field)| *field == index.to_string());
    if counts_up && lines.iter().any(|line| line.text.contains('.')) {
        let line = first_row.place.number;
        return Some(format!("line {line} is taken as a particle; if it numbers the columns, start it with #"));
    }
    let mut above = lines.iter().filter(|line| line.offset < first_row.offset && !line.is_comment());
    // With --columns, one line of names is expected.
    let title = above.nth_back(usize::from(has_roles))?;
    Some(format!("line {} is skipped as a title: {}", title.place.number, quoted(title.text)))
}

/// A line near the top of the file that holds more than separators.
struct TopLine<'a> {
    text: &'a str,
    offset: usize,
    place: Place,
}

fn top_lines(text: &str) -> Vec<TopLine<'_>> {
    let (mut lines, mut offset, mut counted) = (Vec::new(), 0, 0);
    for (whole, number) in text.split_inclusive('\n').zip(1..) {
        let place = Place { number, ended: whole.ends_with('\n') };
        let line = TopLine { text: whole.trim_end_matches('\n'), offset, place };
        offset += whole.len();
        if whole.contains(|letter: char| !letter.is_whitespace() && !",;|\"".contains(letter)) {
            counted += usize::from(!line.is_comment());
            lines.push(line);
        }
        if counted == SEARCHED_LINES {
            break;
        }
    }
    lines
}

fn count_numbers(fields: &[String]) -> usize {
    fields.iter().filter(|field| number(field).is_some()).count()
}

impl TopLine<'_> {
    fn is_comment(&self) -> bool {
        is_comment(self.text.trim_start())
    }

    /// The split that gives `width` columns, by the header's separator if that does, and else the most numbers.
    fn best_split(&self, width: Option<usize>, header: Option<&Header>) -> (Separator, Vec<String>) {
        let score = |separator: &Separator| {
            let fields = separator.split(self.text);
            let fits = width.is_some_and(|width| (filled(&fields)..=fields.len()).contains(&width));
            // Tabs that only align columns leave empty fields between them.
            let has_gaps = !fits && *separator == Separator::Byte(b'\t') && fields.iter().any(String::is_empty);
            let numbers = count_numbers(&fields);
            let is_declared = header.map_or(Separator::Byte(b'\t'), |header| header.separator) == *separator;
            (fits && numbers > 0, fits && is_declared, numbers, fits, !has_gaps, is_declared)
        };
        let separator = Separator::ALL.into_iter().rev().max_by_key(score).unwrap_or(Separator::Spaces);
        (separator, separator.split(self.text))
    }

    /// Whether this can be a row. Names such as `Points 0` hold numbers only if spaces are taken as the separator.
    fn has_number(&self) -> bool {
        let (separator, fields) = self.best_split(None, None);
        let numbers = count_numbers(&fields);
        let is_names = separator == Separator::Spaces && numbers < fields.len() && self.text.contains([',', ';', '\t']);
        numbers > 0 && !(is_names && numbers * 2 < fields.len())
    }
}

/// A line that names a column x.
struct Header {
    /// Its place among the top lines.
    index: usize,
    place: Place,
    separator: Separator,
    names: Vec<String>,
    is_comment: bool,
}

impl Header {
    fn find(lines: &[TopLine]) -> Option<Self> {
        let mut found: Option<Self> = None;
        for (index, line) in lines.iter().enumerate() {
            if let Some(header) = Self::parse(index, line) {
                if !header.is_comment || found.as_ref().is_none_or(|found| found.is_comment) {
                    found = Some(header);
                }
            } else if !line.is_comment() {
                let (_, fields) = line.best_split(found.as_ref().map(|header| filled(&header.names)), found.as_ref());
                let numbers = count_numbers(&fields);
                // A title may hold a number or two, but a row has the header's width or little besides numbers.
                let is_row = match &found {
                    Some(header) if header.fits(&fields) => numbers > 0,
                    _ => numbers >= 2 && numbers * 2 > filled(&fields),
                };
                if is_row {
                    break;
                }
            }
        }
        found
    }

    fn parse(index: usize, line: &TopLine) -> Option<Self> {
        let is_comment = line.is_comment();
        let mut text = line.text;
        if is_comment {
            text = text.trim_start().trim_start_matches('#');
            // As in `# columns: id x y z`.
            text = text.split_once(": ").map_or(text, |(_, names)| names).trim_start_matches(' ');
        }
        if !text.contains(['x', 'X']) {
            return None;
        }
        let roles = |names: &Vec<String>| names.iter().filter_map(|name| role_of(name)).count();
        // Spaces come last, because names may hold them.
        let order =
            Separator::ALL.into_iter().filter(|&separator| separator != Separator::Spaces).chain([Separator::Spaces]);
        let separator = order.rev().max_by_key(|separator| roles(&separator.split(text)))?;
        let names = separator.split(text);
        let has = |axis| names.iter().any(|name| role_of(name) == Some(axis));
        // One x proves little in prose, or in a row whose species is X.
        let is_plain = if is_comment { roles(&names) == names.len() } else { count_numbers(&names) == 0 };
        (has("x") && (has("y") || is_plain)).then_some(Self { index, place: line.place, separator, names, is_comment })
    }

    fn fits(&self, fields: &[String]) -> bool {
        fields.len() >= filled(&self.names) && filled(fields) <= self.names.len()
    }

    fn columns(&self) -> Result<Columns> {
        Columns::new(self.names.iter().map(|name| role_of(name)).collect()).map_err(|fault| {
            self.place.malformed(format!("{fault}; correct the header, or give the roles with --columns"))
        })
    }
}

/// The role that a column's name spells, before a unit as in `x (nm)` or `x[m]`.
fn role_of(name: &str) -> Option<&'static str> {
    let without_unit = name.strip_suffix([')', ']']).and_then(|name| name.split_once(['(', '[']));
    role(without_unit.filter(|(_, unit)| !unit.contains([')', ']'])).map_or(name, |(name, _)| name.trim_end()))
}
