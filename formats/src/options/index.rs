//! One frame among those of a file.

use std::collections::VecDeque;
use std::str::FromStr;

use crate::error::{Cause, Error, FRAME, Result, error};
use crate::frame::Frame;

/// A frame's number from 0 or, if it is negative, from the end. It parses from that, and from `last`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FrameIndex(i64);

impl From<i64> for FrameIndex {
    fn from(number: i64) -> Self {
        Self(number)
    }
}

impl FromStr for FrameIndex {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let number = if text.eq_ignore_ascii_case("last") { Some(-1) } else { text.parse().ok() };
        let advice = "give a number from 0, a negative one to count from the end, or last";
        number.map(Self).ok_or_else(|| error!(Cause::Malformed, "{advice}"))
    }
}

impl FrameIndex {
    pub(crate) const FIRST: Self = Self(0);

    /// The frames that [`FrameIndex::pick`] holds at once.
    pub(crate) fn held(self) -> u64 {
        self.0.min(-1).unsigned_abs()
    }

    /// Its number from 0 in a file of `count` frames.
    pub(crate) fn index(self, count: u64) -> Result<u64> {
        let index = if self.0 < 0 { count.checked_add_signed(self.0) } else { Some(self.0.unsigned_abs()) };
        index.filter(|&index| index < count).ok_or_else(|| self.absent(count))
    }

    /// The error for a file of `count` frames, which this is not among.
    pub(crate) fn absent(self, count: u64) -> Error {
        let holds = match count {
            0 => "no frames; choose another file".into(),
            1 => format!("1 frame; leave {FRAME} out"),
            _ => format!("{count} frames; give {FRAME} from 0 to {}, or from -{count} to -1", count - 1),
        };
        error!(Cause::NoSuchFrame { count }, "there is no frame {}: the file holds {holds}", self.0)
    }

    /// This frame if it is there, and the number of frames read, which are no more than it takes to tell.
    pub(crate) fn pick(self, frames: impl Iterator<Item = Result<Frame>>) -> Result<(Option<Frame>, u64)> {
        let (mut latest, mut count) = (VecDeque::new(), 0);
        for frame in frames {
            let frame = frame.map_err(|error| error.in_frame(count))?;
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
