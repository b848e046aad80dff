//! A table's text, a block of whole lines at a time.

use std::io::Read;

use encoding_rs_io::DecodeReaderBytes;

use crate::bytes::append_up_to;
use crate::error::{Cause, Result, ensure};
use crate::text::lines::not_text;

const BLOCK_BYTES: usize = 1 << 18;
/// Far beyond any real row, or any real top of a table.
const MOST_BYTES: usize = 1 << 26;

pub struct Blocks<R> {
    source: DecodeReaderBytes<R, Vec<u8>>,
    /// The lines that have been read and not used, with LF for every line end.
    pub text: String,
    /// What has been read beyond them.
    rest: Vec<u8>,
    /// Whether `text` reaches the end of the file.
    pub is_last: bool,
}

impl<R: Read> Blocks<R> {
    /// Reads the first block.
    pub fn new(source: R) -> Result<Self> {
        let source = DecodeReaderBytes::new(source);
        let mut blocks = Self { source, text: String::new(), rest: Vec::new(), is_last: false };
        blocks.extend()?;
        ensure!(!blocks.text.lines().next().is_some_and(|line| line.contains('\0')), not_text());
        Ok(blocks)
    }

    /// Adds to the text. It reads as much as it holds, so that a row across many blocks is split few times.
    pub fn extend(&mut self) -> Result<()> {
        let held = self.text.len() + self.rest.len();
        ensure!(
            held <= MOST_BYTES,
            Cause::OverLimit,
            "no row ends within {MOST_BYTES} bytes, the limit; give each particle a line of its own, \
             and close any quote"
        );
        let wanted = held.max(BLOCK_BYTES);
        self.is_last = append_up_to(&mut self.source, wanted as u64, &mut self.rest)? < wanted;
        // A CR at the very end may have its LF in the next block.
        let settled = self.rest.strip_suffix(b"\r").unwrap_or(&self.rest);
        let whole_lines = settled.iter().rposition(|byte| matches!(byte, b'\n' | b'\r')).map_or(0, |end| end + 1);
        let length = if self.is_last { self.rest.len() } else { whole_lines };
        match String::from_utf8_lossy(&self.rest[..length]) {
            lines if lines.contains('\r') => self.text += &lines.replace("\r\n", "\n").replace('\r', "\n"),
            lines => self.text += &lines,
        }
        self.rest.drain(..length);
        Ok(())
    }
}
