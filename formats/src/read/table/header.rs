//! Finds a table's header: the last line above the rows that names a column x, or else one that numbers the columns.

use super::rows::{Separator, filled, without_comment_mark};
use super::top::{TopLine, count_numbers};
use crate::error::{Cause, Result, error, quoted};
use crate::frame::numbers::AXES;
use crate::options::columns::Columns;
use crate::text::lines::{Location, number};
use crate::text::names::roles;

pub struct Header {
    /// Its index among the top lines.
    pub index: usize,
    pub location: Location,
    pub separator: Separator,
    pub names: Vec<String>,
    /// The spaces that its line starts with.
    indent: usize,
    pub is_comment: bool,
    /// Whether the names only count the columns, as pandas' `0,1,2` and R's `V1,V2,V3` do.
    pub is_numbered: bool,
}

impl Header {
    pub fn find(lines: &[TopLine], has_roles: bool) -> Result<Option<Self>> {
        let mut found: Option<Self> = None;
        for (index, line) in lines.iter().enumerate() {
            if let Some(header) = Self::named(index, line) {
                if !header.is_comment || found.as_ref().is_none_or(|found| found.is_comment) {
                    found = Some(header);
                }
            } else if !line.is_comment() {
                if found.is_none()
                    && let Some(header) = Self::numbered(index, lines, has_roles)?
                {
                    return Ok(Some(header));
                }
                let (width, separator) = found.as_ref().map(|header| (filled(&header.names), header.separator)).unzip();
                let (_, fields) = line.best_split(width, separator);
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
        Ok(found)
    }

    fn named(index: usize, line: &TopLine) -> Option<Self> {
        let (is_comment, mut text) = (line.is_comment(), line.text);
        if is_comment {
            text = without_comment_mark(text.trim_start());
            // As in `# columns: id x y z`.
            text = text.split_once(": ").map_or(text, |(_, names)| names).trim_start_matches(' ');
        }
        // Many comments may be rows, whose only letters are exponents.
        if !text.contains(|letter: char| letter.is_alphabetic() && !"eEdD".contains(letter)) {
            return None;
        }
        let count_roles = |names: &[String]| roles(names).into_iter().flatten().count();
        // Spaces come last, because names may hold them.
        let order =
            Separator::ALL.into_iter().filter(|&separator| separator != Separator::Spaces).chain([Separator::Spaces]);
        let separator = order.rev().max_by_key(|&separator| count_roles(&split_names(separator, text)))?;
        let names = split_names(separator, text);
        let has = |axis| roles(&names).contains(&Some(axis));
        // One x proves little in prose, or in a row whose species is X.
        let is_plain = if is_comment { count_roles(&names) == names.len() } else { count_numbers(&names) == 0 };
        let is_header = has("x") && (has("y") || is_plain);
        is_header.then_some(Self {
            index,
            location: line.location,
            separator,
            names,
            indent: indent(line.text),
            is_comment,
            is_numbered: false,
        })
    }

    /// The line `index`, if it counts the columns. Bare numbers may be a particle too, so the rows below them decide.
    fn numbered(index: usize, lines: &[TopLine], has_roles: bool) -> Result<Option<Self>> {
        let (line, is_first_row) =
            (&lines[index], !lines[..index].iter().any(|line| !line.is_comment() && line.has_number()));
        let mut splits = Separator::ALL.into_iter().map(|separator| (separator, separator.split(line.text)));
        let Some((separator, names)) = splits.find(|(_, names)| is_first_row && counts_up(names)) else {
            return Ok(None);
        };
        let below = || lines[index + 1..].iter().filter(|line| !line.is_comment());
        let rows: Vec<_> = below().map(|line| separator.split(line.text)).collect();
        let width = filled(&names);
        let has_row_names = !rows.is_empty() && rows.iter().all(|row| filled(row) == width + 1);
        let header = Self {
            index,
            location: line.location,
            separator,
            names,
            indent: indent(line.text),
            is_comment: false,
            is_numbered: true,
        };
        if has_row_names || header.names[0] != "0" {
            return Ok(Some(header));
        }
        // A program writes a column of floats with a decimal mark in every row.
        let floats = |column: usize| {
            let is_float = |field: &&String| number(field).is_some() && field.parse::<i64>().is_err();
            rows.iter().filter_map(|row| row.get(column)).filter(is_float).count()
        };
        let is_uniform = (0..width).all(|column| [0, rows.len()].contains(&floats(column)));
        let has_floats = (0..width).any(|column| floats(column) > 0);
        match (width, is_uniform && has_floats) {
            (2.., true) => Ok(Some(header)),
            _ if has_roles || rows.is_empty() => Ok(None),
            (1, false) => Ok(None),
            (_, false) if separator == Separator::Spaces => Ok(None),
            _ => {
                let error = error!(Cause::Ambiguous, "{} may be a header that numbers the columns", quoted(line.text))
                    .and(", or a particle; start a header with #, or ");
                Err(line.location.locate(error.with_columns("give the roles", " to read it as a particle")))
            }
        }
    }

    /// Takes a second line with one word for a part of the header: the name of a printed frame's index, or the number
    /// of points that CloudCompare may write.
    pub fn take_second_line(&mut self, lines: &[TopLine]) {
        let (own, Some(next)) = (lines[self.index].text, lines.get(self.index + 1)) else { return };
        let is_count = own.starts_with("//") && next.text.trim().parse::<u64>().is_ok();
        let is_name = self.indent > 0
            && self.separator == Separator::Spaces
            && matches!(&self.separator.split(next.text)[..], [word] if word.starts_with(char::is_alphabetic));
        self.index += usize::from((is_count || is_name) && self.names.len() > 1 && lines.len() > self.index + 2);
    }

    /// Adds a nameless first column if the rows start with a name, as those of R and of a printed frame do.
    pub fn allow_for_row_names(&mut self, lines: &[TopLine]) {
        let rows: Vec<_> = lines[self.index + 1..].iter().filter(|line| !line.is_comment()).collect();
        let split: Vec<_> = rows.iter().map(|row| self.separator.split(row.text)).collect();
        if split.first().is_none_or(|row| filled(row) != self.names.len() + 1) {
            return;
        }
        let counts_from = |first: usize| split.iter().zip(first..).all(|(row, count)| row[0] == count.to_string());
        let is_integer = |field: &String| field.parse::<i64>().is_ok();
        let is_column_of_integers = split.iter().all(|row| is_integer(&row[0]));
        // A printed frame leaves the room above its row names blank.
        let is_printed = self.separator == Separator::Spaces && self.indent > indent(rows[0].text) + split[0][0].len();
        let precedes_floats = split.iter().all(|row| row.get(1).is_some_and(|field| field.contains('.')));
        let is_index = !self.is_comment && is_column_of_integers && (is_printed || precedes_floats && rows.len() > 1);
        let is_text = rows[0].text.starts_with('"') != rows[0].text.ends_with('"') || number(&split[0][0]).is_none();
        if is_index || is_text || (rows.len() > 1 && (counts_from(0) || counts_from(1))) {
            self.names.insert(0, String::new());
        }
    }

    pub fn fits(&self, fields: &[String]) -> bool {
        fields.len() >= filled(&self.names) && filled(fields) <= self.names.len()
    }

    /// Whether a comment that does not fit the rows still lists coordinates, and not just those that `width` columns
    /// without names would be.
    pub fn contradicts(&self, width: usize) -> bool {
        let roles = roles(&self.names);
        let axes: Vec<&str> = roles.iter().flatten().copied().filter(|role| AXES.contains(role)).collect();
        roles.windows(2).any(|pair| pair.iter().all(|role| role.is_some_and(|role| AXES.contains(&role))))
            && AXES.get(..width) != Some(&axes[..])
    }

    pub fn columns(&self) -> Result<Columns> {
        if self.names.iter().any(|name| name == "...") {
            return Err(self.location.malformed("the print left columns out at \"...\"; save the frame with to_csv"));
        }
        if self.is_numbered {
            let row_names = usize::from(self.names[0].is_empty());
            let columns =
                Columns::unnamed(filled(&self.names) - row_names).map_err(|error| self.location.locate(error))?;
            return Ok(columns.after_skipping(row_names));
        }
        Columns::new(roles(&self.names))
            .map_err(|error| self.location.locate(error.with_columns("; correct the header, or give the roles", "")))
    }
}

fn indent(text: &str) -> usize {
    text.len() - text.trim_start().len()
}

/// Whether the names are 0, 1, 2 and so on, or V1, V2 or X1, X2. The first may be empty, above the rows' names.
fn counts_up(names: &[String]) -> bool {
    let names = &names[..filled(names)];
    let names = &names[usize::from(names.first().is_some_and(String::is_empty))..];
    let follows = |(prefix, first): (&str, usize)| {
        names.iter().zip(first..).all(|(name, count)| name.eq_ignore_ascii_case(&format!("{prefix}{count}")))
    };
    !names.is_empty() && [("", 0), ("v", 1), ("x", 1)].into_iter().any(follows)
}

/// The names in a line. Where spaces separate them, a unit stays with its name, as in `x [m]`, `x / nm` or `T @ t=0`.
fn split_names(separator: Separator, text: &str) -> Vec<String> {
    let mut names: Vec<String> = Vec::new();
    for word in separator.split(text) {
        let is_open = |name: &str| name.matches(['(', '[']).count() > name.matches([')', ']']).count();
        let continues =
            |name: &str| word.starts_with(['(', '[', '/', '@']) || name.ends_with(['/', '@']) || is_open(name);
        match names.last_mut() {
            Some(name) if separator == Separator::Spaces && continues(name) => *name = format!("{name} {word}"),
            _ => names.push(word),
        }
    }
    names
}
