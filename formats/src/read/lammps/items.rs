//! The lines that start with `ITEM:`, and the values below them.

use crate::error::{Result, error, truncated};
use crate::text::{Line, Lines, whole_number};

pub const ITEM: &str = "ITEM:";

/// The words after `ITEM:` in lower case, if the line starts an item.
pub fn item(line: &Line) -> Option<Vec<String>> {
    let (start, rest) = line.text.trim_start().split_at_checked(ITEM.len())?;
    start.eq_ignore_ascii_case(ITEM).then(|| rest.split_whitespace().map(str::to_ascii_lowercase).collect())
}

/// The next line of the item `name`.
pub fn line_of(lines: &mut Lines, name: &str) -> Result<Line> {
    lines.next_filled()?.ok_or_else(|| truncated(format!("it stops in ITEM: {name}")))
}

/// What `parse` makes of the first word of the item `name`. Some programs write more after it.
pub fn value<V>(lines: &mut Lines, name: &str, parse: impl Fn(&str) -> Option<V>) -> Result<V> {
    let line = line_of(lines, name)?;
    let value = line.text.split_whitespace().next().filter(|_| item(&line).is_none()).and_then(parse);
    value.ok_or_else(|| error!(line.location, "{} is no value for ITEM: {name}; correct the line", line.quoted()))
}

/// A count or an id.
pub fn unsigned(text: &str) -> Option<u64> {
    whole_number(text)?.try_into().ok()
}
