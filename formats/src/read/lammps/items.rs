//! The lines that start with `ITEM:`, and the values below them.

use std::io::Read;

use crate::error::{Cause, Result, error, quoted};
use crate::text::ids;
use crate::text::lines::{Line, Lines};

pub const ITEM: &str = "ITEM:";

/// The words after `ITEM:` in lower case, if the line starts an item.
pub fn item(line: &Line) -> Option<Vec<String>> {
    let (start, rest) = line.text.trim_start().split_at_checked(ITEM.len())?;
    start.eq_ignore_ascii_case(ITEM).then(|| rest.split_whitespace().map(str::to_ascii_lowercase).collect())
}

/// The next line of the item `name`.
pub fn line_of(lines: &mut Lines<impl Read>, name: &str) -> Result<Line> {
    lines
        .next_filled()?
        .ok_or_else(|| error!(Cause::Truncated, "the file is truncated: it stops in ITEM: {name}; get the whole file"))
}

/// What `parse` makes of the first word of the item `name`. Some programs write more after it.
pub fn value<V>(lines: &mut Lines<impl Read>, name: &str, parse: impl Fn(&str) -> Option<V>) -> Result<V> {
    let line = line_of(lines, name)?;
    line.text.split_whitespace().next().filter(|_| item(&line).is_none()).and_then(parse).ok_or_else(|| {
        line.location.malformed(format!("{} is no value for ITEM: {name}; correct the line", quoted(&line.text)))
    })
}

/// A count or an id.
pub fn whole_number(text: &str) -> Option<u64> {
    ids::whole_number(text)?.try_into().ok()
}
