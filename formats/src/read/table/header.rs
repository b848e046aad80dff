//! Finds a table's header: the last line above the rows that names a column x, or else one that numbers the columns.

use super::rows::{Separator, filled, is_numbered, without_comment_mark};
use super::top::{best_split, content, count_numbers, has_number, is_comment};
use crate::error::{COLUMNS, Cause, Result, bail, ensure, error};
use crate::frame::AXES;
use crate::options::Columns;
use crate::text::names::roles;
use crate::text::{Line, is_float, number};

pub struct Header<'a> {
    pub line: &'a Line,
    /// The top lines that follow it.
    pub below: &'a [&'a Line],
    pub separator: Separator,
    pub names: Vec<String>,
    /// Whether the names only count the columns, as pandas' `0,1,2` and R's `V1,V2,V3` do.
    pub is_numbered: bool,
}

impl<'a> Header<'a> {
    pub fn find(lines: &'a [&'a Line], has_roles: bool) -> Result<Option<Self>> {
        let mut found: Option<Self> = None;
        for (index, &line) in lines.iter().enumerate() {
            let (above, below) = (&lines[..index], &lines[index + 1..]);
            if let Some(header) = Self::named(line, below) {
                if !is_comment(line) || found.as_ref().is_none_or(|found| is_comment(found.line)) {
                    found = Some(header);
                }
            } else if !is_comment(line) {
                if found.is_none()
                    && !content(above).any(has_number)
                    && let Some(header) = Self::numbered(line, below, has_roles)?
                {
                    found = Some(header);
                    break;
                }
                let (width, separator) = found.as_ref().map(|header| (filled(&header.names), header.separator)).unzip();
                let (_, fields) = best_split(line, width, separator);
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
        if let Some(header) = &mut found {
            header.take_second_line();
            header.allow_for_row_names();
        }
        Ok(found)
    }

    fn named(line: &'a Line, below: &'a [&'a Line]) -> Option<Self> {
        let (is_comment, mut text) = (is_comment(line), &line.text[..]);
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
        (has("x") && (has("y") || is_plain)).then_some(Self { line, below, separator, names, is_numbered: false })
    }

    /// The `line`, if it counts the columns. Bare numbers may be a particle too, so the rows below them decide.
    fn numbered(line: &'a Line, below: &'a [&'a Line], has_roles: bool) -> Result<Option<Self>> {
        let mut splits = Separator::ALL.into_iter().map(|separator| (separator, separator.split(&line.text)));
        let Some((separator, names)) = splits.find(|(_, names)| counts_up(names)) else { return Ok(None) };
        let (width, header) = (filled(&names), Self { line, below, separator, names, is_numbered: true });
        let rows = header.rows();
        let has_row_names = !rows.is_empty() && rows.iter().all(|row| filled(row) == width + 1);
        if has_row_names || header.names[0] != "0" {
            return Ok(Some(header));
        }
        // A program writes a column of floats with a decimal mark in every row.
        let floats =
            |column: usize| rows.iter().filter(|row| row.get(column).is_some_and(|field| is_float(field))).count();
        let is_uniform = (0..width).all(|column| [0, rows.len()].contains(&floats(column)));
        let has_floats = (0..width).any(|column| floats(column) > 0);
        match (width, is_uniform && has_floats) {
            (2.., true) => Ok(Some(header)),
            _ if has_roles || rows.is_empty() => Ok(None),
            (1, false) => Ok(None),
            (_, false) if separator == Separator::Spaces => Ok(None),
            _ => bail!(
                line.location.locate(Cause::Ambiguous),
                "{} may be a header that numbers the columns, or a particle; start a header with #, or give the roles \
                 with {COLUMNS} to read it as a particle",
                line.quoted()
            ),
        }
    }

    /// The fields of the rows among the top lines.
    pub fn rows(&self) -> Vec<Vec<String>> {
        content(self.below).map(|row| self.separator.split(&row.text)).collect()
    }

    /// Takes a second line with one word for a part of the header: the name of a printed frame's index, or the number
    /// of points that CloudCompare may write.
    fn take_second_line(&mut self) {
        let [next, _, ..] = self.below else { return };
        let is_count = self.line.text.starts_with("//") && next.text.trim().parse::<u64>().is_ok();
        let is_name = indent(self.line) > 0
            && self.separator == Separator::Spaces
            && matches!(&self.separator.split(&next.text)[..], [word] if word.starts_with(char::is_alphabetic));
        if (is_count || is_name) && self.names.len() > 1 {
            self.below = &self.below[1..];
        }
    }

    /// Adds a nameless first column if the rows start with a name, as those of R and of a printed frame do.
    fn allow_for_row_names(&mut self) {
        let rows = self.rows();
        let Some(first) = content(self.below).next().filter(|_| filled(&rows[0]) == self.names.len() + 1) else {
            return;
        };
        let is_column_of_integers = rows.iter().all(|row| row[0].parse::<i64>().is_ok());
        // A printed frame leaves the room above its row names blank.
        let is_printed = self.separator == Separator::Spaces && indent(self.line) > indent(first) + rows[0][0].len();
        let precedes_floats =
            rows.len() > 1 && rows.iter().all(|row| row.get(1).is_some_and(|field| field.contains('.')));
        let is_index = !is_comment(self.line) && is_column_of_integers && (is_printed || precedes_floats);
        let is_text = first.text.starts_with('"') != first.text.ends_with('"') || number(&rows[0][0]).is_none();
        if is_index || is_text || (rows.len() > 1 && is_numbered(&rows)) {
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
        let (location, is_whole) = (self.line.location, !self.names.iter().any(|name| name == "..."));
        ensure!(is_whole, location, "the print left columns out at \"...\"; save the frame with to_csv");
        if self.is_numbered {
            let row_names = usize::from(self.names[0].is_empty());
            return Columns::unnamed(row_names, filled(&self.names) - row_names)
                .map_err(|error| location.locate(error));
        }
        let advise = |error| error!(location.locate(error), "; correct the header, or give the roles with {COLUMNS}");
        Columns::new(&roles(&self.names)).map_err(advise)
    }
}

fn indent(Line { text, .. }: &Line) -> usize {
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
