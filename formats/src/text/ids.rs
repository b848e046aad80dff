//! The ids of particles, which a run passes on.

use super::lines::number;
use crate::bytes::grow;
use crate::error::Result;
use crate::frame::History;
use crate::frame::numbers::EXACT_INTEGERS;

/// Gathers ids for as long as all are whole numbers.
pub struct Ids(Option<Vec<i64>>);

impl Ids {
    pub fn new() -> Self {
        Self(Some(Vec::new()))
    }

    pub fn push(&mut self, text: &str) -> Result<()> {
        match (&mut self.0, whole_number(text)) {
            (Some(ids), Some(id)) => grow::push(ids, id)?,
            _ => self.0 = None,
        }
        Ok(())
    }

    /// Gives them to `history`, or records there that they are lost.
    pub fn finish(self, history: &mut History) {
        history.set_ids(self.0);
    }
}

/// Scripts that write every column as a float spell a count or an id so too.
pub fn whole_number(text: &str) -> Option<i64> {
    let float = || number(text).filter(|value| value.fract() == 0.0 && value.abs() < EXACT_INTEGERS as f64);
    text.parse().ok().or_else(|| float().map(|value| value as i64))
}
