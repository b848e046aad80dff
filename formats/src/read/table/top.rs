//! The lines at the top of a table, among which its header and its first row are.

use super::rows::{Separator, filled, is_comment, is_frame_size};
use crate::text::lines::{Location, number};

/// The header and the first row must be among this many lines, not counting blank ones and comments.
const SEARCHED_LINES: usize = 100;

/// A line near the top of the file that holds more than separators.
pub struct TopLine<'a> {
    pub text: &'a str,
    pub offset: usize,
    pub location: Location,
}

/// Whether `text` holds all lines that are searched.
pub fn is_long_enough(text: &str) -> bool {
    top_lines(text).iter().filter(|line| !line.is_comment()).count() == SEARCHED_LINES
}

pub fn top_lines(text: &str) -> Vec<TopLine<'_>> {
    let (mut lines, mut offset, mut counted) = (Vec::new(), 0, 0);
    for (whole, number) in text.split_inclusive('\n').zip(1..) {
        let location = Location { number, ended: whole.ends_with('\n') };
        let line = TopLine { text: whole.trim_end_matches('\n'), offset, location };
        offset += whole.len();
        let is_filled = whole.contains(|letter: char| !letter.is_whitespace() && !",;|\"".contains(letter));
        if is_filled && !is_frame_size(&Vec::from_iter(whole.split_whitespace())) {
            counted += usize::from(!line.is_comment());
            lines.push(line);
        }
        if counted == SEARCHED_LINES {
            break;
        }
    }
    lines
}

pub fn count_numbers(fields: &[String]) -> usize {
    fields.iter().filter(|field| number(field).is_some()).count()
}

impl TopLine<'_> {
    pub fn is_comment(&self) -> bool {
        is_comment(self.text.trim_start())
    }

    /// The split that gives `width` columns, by the header's separator if that does, and else the most numbers.
    pub fn best_split(&self, width: Option<usize>, of_header: Option<Separator>) -> (Separator, Vec<String>) {
        let score = |separator: &Separator| {
            let fields = separator.split(self.text);
            let fits = width.is_some_and(|width| (filled(&fields)..=fields.len()).contains(&width));
            // Tabs that only align columns leave empty fields between them.
            let has_gaps = !fits && *separator == Separator::Byte(b'\t') && fields.iter().any(String::is_empty);
            let numbers = count_numbers(&fields);
            let is_declared = of_header.unwrap_or(Separator::Byte(b'\t')) == *separator;
            (fits && numbers > 0, fits && is_declared, numbers, fits, !has_gaps, is_declared)
        };
        let separator = Separator::ALL.into_iter().rev().max_by_key(score).unwrap_or(Separator::Spaces);
        (separator, separator.split(self.text))
    }

    /// Whether this can be a row. Names such as `Points 0` hold numbers only if spaces are taken as the separator.
    pub fn has_number(&self) -> bool {
        let (separator, fields) = self.best_split(None, None);
        let numbers = count_numbers(&fields);
        let is_names = separator == Separator::Spaces && numbers < fields.len() && self.text.contains([',', ';', '\t']);
        numbers > 0 && !(is_names && numbers * 2 < fields.len())
    }
}
