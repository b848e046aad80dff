//! `--frame`: one frame among those of a file.

use std::collections::VecDeque;
use std::str::FromStr;

use anyhow::{Context, Error, Result, anyhow};

use crate::particles::Particles;

/// A frame's number from 0 or, if it is negative, from the end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Frame(i64);

impl FromStr for Frame {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let number = if text.eq_ignore_ascii_case("last") { Some(-1) } else { text.parse().ok() };
        number.map(Self).context("give a number from 0, a negative one to count from the end, or last")
    }
}

impl Frame {
    pub(super) const FIRST: Self = Self(0);

    /// The frames that [`Frame::pick`] holds at once.
    pub(super) fn held(self) -> u64 {
        self.0.min(-1).unsigned_abs()
    }

    /// The same frame, counted from the start of a file that has `count`.
    pub(super) fn among(self, count: u64) -> Result<Self> {
        Ok(Self(self.index(count)?.try_into()?))
    }

    /// Its number from 0 in a file of `count` frames.
    pub(super) fn index(self, count: u64) -> Result<u64> {
        let index = if self.0 < 0 { count.checked_add_signed(self.0) } else { Some(self.0.unsigned_abs()) };
        index.filter(|&index| index < count).ok_or_else(|| self.absent(count))
    }

    /// The error for a file of `count` frames, which this is not among.
    pub(super) fn absent(self, count: u64) -> Error {
        let rest = match count {
            0 => "no frames; choose another file".into(),
            1 => "1 frame; leave --frame out".into(),
            _ => format!("{count} frames; give --frame from 0 to {}, or from -{count} to -1", count - 1),
        };
        anyhow!("there is no frame {}: the file holds {rest}", self.0)
    }

    /// This frame if it is there, and the number of frames read, which are no more than it takes to tell.
    pub(super) fn pick(self, frames: impl Iterator<Item = Result<Particles>>) -> Result<(Option<Particles>, u64)> {
        let (mut latest, mut count) = (VecDeque::new(), 0);
        for frame in frames {
            let frame = frame.map_err(|error| in_frame(error, count))?;
            count += 1;
            if u64::try_from(self.0) == Ok(count - 1) {
                return Ok((Some(frame), count));
            }
            if self.0 < 0 {
                latest.push_back(frame);
                latest.drain(..usize::from(count > self.held()));
            }
        }
        Ok((latest.pop_front().filter(|_| count >= self.held()), count))
    }
}

/// Names the frame that an error is in, unless that is the first.
pub(super) fn in_frame(error: Error, index: u64) -> Error {
    if index == 0 { error } else { error.context(format!("frame {index}")) }
}
