//! The lines at the top of a table, among which its header and its first row are.

use super::rows::{self, Separator, filled, is_decoration};
use crate::error::{Cause, Result, ensure};
use crate::text::{LONGEST_LINE, Line, Lines, not_text, number};

/// The header and the first row must be among this many lines, not counting blank ones and comments.
const SEARCHED_LINES: usize = 100;

/// Reads the lines that are searched.
pub fn read(lines: &mut Lines) -> Result<Vec<Line>> {
    let (mut top, mut counted, mut bytes) = (Vec::new(), 0, 0);
    while counted < SEARCHED_LINES
        && let Some(line) = lines.next_filled()?
    {
        ensure!(line.location.number > 1 || !line.text.contains('\0'), not_text());
        ensure!(
            bytes <= LONGEST_LINE,
            Cause::OverLimit,
            "the top of the table has over {LONGEST_LINE} bytes, the limit; shorten its comments"
        );
        bytes += line.text.len();
        counted += usize::from(is_filled(&line) && !is_comment(&line));
        top.push(line);
    }
    Ok(top)
}

/// Whether a line holds more than separators and decoration.
pub fn is_filled(Line { text, .. }: &Line) -> bool {
    text.contains(|letter: char| !letter.is_whitespace() && !",;|\"".contains(letter))
        && !is_decoration(&Vec::from_iter(text.split_whitespace()))
}

pub fn is_comment(line: &Line) -> bool {
    rows::is_comment(line.text.trim_start())
}

/// Those of `lines` that are no comments.
pub fn content<'a>(lines: &[&'a Line]) -> impl DoubleEndedIterator<Item = &'a Line> {
    lines.iter().copied().filter(|line| !is_comment(line))
}

pub fn count_numbers(fields: &[String]) -> usize {
    fields.iter().filter(|field| number(field).is_some()).count()
}

/// The split that gives `width` columns, by the header's separator if that does, and else the most numbers.
pub fn best_split(line: &Line, width: Option<usize>, of_header: Option<Separator>) -> (Separator, Vec<String>) {
    let score = |separator: &Separator| {
        let fields = separator.split(&line.text);
        let fits = width.is_some_and(|width| (filled(&fields)..=fields.len()).contains(&width));
        // Tabs that only align columns leave empty fields between them.
        let has_gaps = !fits && *separator == Separator::Byte(b'\t') && fields.iter().any(String::is_empty);
        let numbers = count_numbers(&fields);
        let is_declared = of_header.unwrap_or(Separator::Byte(b'\t')) == *separator;
        (fits && numbers > 0, fits && is_declared, numbers, fits, !has_gaps, is_declared)
    };
    let separator = Separator::ALL.into_iter().rev().max_by_key(score).unwrap_or(Separator::Spaces);
    (separator, separator.split(&line.text))
}

/// Whether a line can be a row. Names such as `Points 0` hold numbers only if spaces are taken as the separator.
pub fn has_number(line: &Line) -> bool {
    let (separator, fields) = best_split(line, None, None);
    let numbers = count_numbers(&fields);
    let is_names = separator == Separator::Spaces && numbers < fields.len() && line.text.contains([',', ';', '\t']);
    numbers > 0 && !(is_names && numbers * 2 < fields.len())
}
