//! Refuses a table that shows several frames, whose particles would be each other's neighbors.

use std::collections::BTreeSet;

use super::layout::Layout;
use super::rows::without_comment_mark;
use super::top::is_comment;
use crate::error::{COLUMNS, Cause, Result, bail, quoted};
use crate::text::names::frame_or_time;
use crate::text::{Line, Location};

pub struct OneFrame {
    /// The columns that must not change: one that counts frames, and a time for as long as the id is the same.
    frame: Option<usize>,
    time_and_id: Option<(usize, usize)>,
    /// The [`wording`] of each comment above the rows.
    headings: BTreeSet<String>,
    /// A comment below the first row that repeats one of those, or gives a time as `# t = 0.5` does.
    comment: Option<String>,
}

/// The letters and digits of a comment, if it has letters.
fn wording(text: &str) -> Option<String> {
    text.contains(char::is_alphabetic).then(|| text.matches(char::is_alphanumeric).collect())
}

impl OneFrame {
    pub fn new(Layout { names, columns, .. }: &Layout, above: &[Line]) -> Self {
        let [frame, time] = [0, 1].map(|kind| names.iter().position(|name| frame_or_time(name)[kind]));
        let headings = above.iter().filter(|line| is_comment(line)).filter_map(|line| wording(&line.text)).collect();
        Self { frame, time_and_id: time.zip(columns.find("id")), headings, comment: None }
    }

    pub fn see_comment(&mut self, text: &str) {
        let text = without_comment_mark(text);
        let name = text.split_once(|letter: char| letter.is_ascii_digit()).map_or("", |(name, _)| name);
        if frame_or_time(name).contains(&true) || wording(text).is_some_and(|own| self.headings.contains(&own)) {
            self.comment = Some(format!("the comment {}", quoted(text)));
        }
    }

    pub fn see_row(&mut self, fields: &[&str], first_row: &[String], location: Location) -> Result<()> {
        let changes = |&column: &usize| fields[column] != first_row[column];
        let time = self.time_and_id.filter(|(_, id)| !changes(id)).map(|(time, _)| time);
        let column = self.frame.into_iter().chain(time).find(changes).map(|column| format!("column {}", column + 1));
        let Some(sign) = column.or(self.comment.take()) else { return Ok(()) };
        bail!(
            Cause::Ambiguous.in_line(location.number),
            "by {sign} this row is in another frame than the first; save the rows of one frame, or give the roles with \
             {COLUMNS} to take all rows as one"
        )
    }
}
