//! Tells a file that was cut inside its last number from one that only lacks the last line end.
//!
//! A cut number is still a number, so the only evidence is how the numbers above it are written. A writer that pads
//! with zeros to a fixed number of decimals never writes a shorter one. Without such evidence the file is accepted
//! with a warning.

use std::cmp::Ordering;

use super::lines::Location;
use super::numbers::number;
use crate::error::{Error, Result, error, quoted};

/// How the last column has been written so far.
#[derive(Default)]
pub struct LastColumn {
    /// The number of characters after the decimal mark in each field of the first row.
    first_row: Vec<usize>,
    varies: bool,
    padded: bool,
}

impl LastColumn {
    /// Takes in the next row. If it is the file's last and has no line end, returns the verdict on it.
    pub fn check(&mut self, fields: &[&str], location: Location) -> Result<Option<String>> {
        let Some((last, others)) = fields.split_last() else { return Ok(None) };
        let length = decimals(last).len();
        if self.first_row.is_empty() {
            self.first_row = fields.iter().map(|field| decimals(field).len()).collect();
        }
        let usual = self.first_row.last().copied().unwrap_or(length);
        if location.ended {
            self.varies |= length != usual;
            if !self.padded && !self.varies && length > 1 {
                self.padded = fields.iter().any(|field| decimals(field).len() == length && is_padded(field));
            }
            return Ok(None);
        }
        // A row whose other numbers are short too was typed that way.
        let is_typed =
            others.iter().zip(&self.first_row).any(|(field, &above)| above == usual && decimals(field).len() < above);
        match (self.padded && !self.varies && !is_typed, length.cmp(&usual)) {
            (true, Ordering::Less) => Err(too_short(last, location)),
            (true, Ordering::Equal) => Ok(None),
            _ => Ok(Some(doubt(last, location))),
        }
    }
}

/// What follows the decimal mark, the exponent included.
pub fn decimals(field: &str) -> &str {
    field.bytes().rposition(|byte| byte == b'.' || byte == b',').map_or("", |mark| &field[mark + 1..])
}

/// Whether `field` is a number with a trailing zero that the shortest spelling would not have.
fn is_padded(field: &str) -> bool {
    let digits = decimals(field).split(char::is_alphabetic).next().unwrap_or_default();
    digits.len() > 1 && digits.ends_with('0') && number(field).is_some()
}

/// The error for a last value that is shorter than those before it.
pub fn too_short(last: &str, location: Location) -> Error {
    let advice = "get the whole file, or add a line end if it is complete";
    error!(location, "{} has fewer digits than the values before it; {advice}", quoted(last))
}

/// The warning for a last line that may or may not be whole.
pub fn doubt(last: &str, location: Location) -> String {
    format!("line {} has no line end; the file is taken as complete, ending in {}", location.number, quoted(last))
}
