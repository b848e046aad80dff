//! Checks that the commas in a table's numbers are decimal marks, and do not group thousands.

use super::rows::Separator;
use crate::error::{Cause, Result, bail, ensure, quoted};
use crate::text::Location;

/// The first number seen with each mark, and its line.
#[derive(Default)]
pub struct DecimalMarks {
    point: Option<(String, usize)>,
    comma: Option<(String, usize)>,
    /// Whether some comma stands where no thousands end.
    comma_is_decimal: bool,
}

impl DecimalMarks {
    /// Takes in a number, and refuses a table that uses both marks.
    pub fn see(&mut self, text: &str, location: Location) -> Result<()> {
        if let Some(comma) = text.bytes().position(|byte| byte == b',') {
            let (before, after) = (text[..comma].trim_start_matches(['-', '+']), &text[comma + 1..]);
            self.comma.get_or_insert_with(|| (quoted(text), location.number));
            self.comma_is_decimal |= !(1..=3).contains(&before.len()) || before.starts_with('0') || after.len() != 3;
        } else if self.point.is_none() && text.contains('.') {
            self.point = Some((quoted(text), location.number));
        }
        if let (Some((point, point_line)), Some((comma, comma_line))) = (&self.point, &self.comma) {
            bail!(
                Cause::Ambiguous.line(*point_line.max(comma_line)),
                "{point} in line {point_line} and {comma} in line {comma_line} have different marks, so one may group \
                 thousands; use one decimal mark throughout, and no grouping"
            );
        }
        Ok(())
    }

    /// Judges a table whose commas could all be read either way. Semicolons between fields speak for decimal commas.
    pub fn verdict(self, separator: Separator) -> Result<Option<String>> {
        let Some((comma, line)) = self.comma.filter(|_| !self.comma_is_decimal) else { return Ok(None) };
        ensure!(
            separator == Separator::Byte(b';'),
            Cause::Ambiguous.in_line(line),
            "the comma in {comma} may be a decimal mark or group thousands; \
             write numbers with a decimal point and no grouping"
        );
        Ok(Some(format!("line {line}: the comma in {comma} is taken as a decimal mark")))
    }
}
