//! Tells rows that were commented out from rows whose name starts as a comment does, such as `#ff0000` or `#12`.

use super::rows::without_comment_mark;
use crate::error::{Cause, Result, bail, quoted};
use crate::text::{Location, number};

/// A row that was commented out starts as the other rows do, once its mark is taken away.
#[derive(Default)]
pub struct RowLikeComments {
    /// For each kind of field, whether a row starts with one.
    in_rows: [bool; KINDS],
    /// For each kind, the first comment that starts with one, and its line.
    in_comments: [Option<(String, usize)>; KINDS],
}

const KINDS: usize = 3;

/// Whether a field is a number, a word, or neither.
fn kind(field: &str) -> usize {
    if field.chars().all(char::is_alphabetic) { 0 } else { 1 + usize::from(number(field).is_some()) }
}

impl RowLikeComments {
    pub fn see_row(&mut self, first: &str) {
        self.in_rows[kind(first)] = true;
    }

    /// Takes in a comment that would fit as a row, by its `first` field.
    pub fn see_comment(&mut self, first: &str, location: Location) {
        let name = without_comment_mark(first);
        if !name.is_empty() && !name.starts_with(' ') {
            self.in_comments[kind(name)].get_or_insert_with(|| (quoted(first), location.number));
        }
    }

    pub fn verdict(self) -> Result<()> {
        let mut unlike_rows = self.in_comments.into_iter().zip(self.in_rows).filter(|&(_, is_usual)| !is_usual);
        let Some((first, line)) = unlike_rows.find_map(|(comment, _)| comment) else { return Ok(()) };
        bail!(
            Cause::Ambiguous.in_line(line),
            "{first} may start a comment or be a particle's label; put a space after the mark, or take the mark away"
        )
    }
}
