//! Refuses a table that shows several frames, whose particles would be each other's neighbors.

use super::layout::Layout;
use super::rows::without_comment_mark;
use crate::error::{COLUMNS, Cause, Result, bail, quoted};
use crate::text::Location;
use crate::text::names::frame_or_time;

#[derive(Default)]
pub struct OneFrame {
    /// The columns that must not change: one that counts frames, and a time for as long as the id is the same.
    frame: Option<usize>,
    time_and_id: Option<(usize, usize)>,
    /// A comment below the first row that gives a time, such as `# t = 0.5`.
    comment: Option<String>,
}

impl OneFrame {
    pub fn new(Layout { names, columns, .. }: &Layout) -> Self {
        let [frame, time] = [0, 1].map(|kind| names.iter().position(|name| frame_or_time(name)[kind]));
        Self { frame, time_and_id: time.zip(columns.find("id")), comment: None }
    }

    pub fn see_comment(&mut self, text: &str) {
        let text = without_comment_mark(text);
        if text
            .split_once(|letter: char| letter.is_ascii_digit())
            .is_some_and(|(name, _)| frame_or_time(name).contains(&true))
        {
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
