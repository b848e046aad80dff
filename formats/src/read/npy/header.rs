//! The header of an array, and the types of number that it can name.

use std::io::Read;

use ndarray_npy::npy::header::Header;

use crate::bytes::{bits, read_up_to};
use crate::error::{Cause, Result, bail, ensure, error, quoted, truncated};

pub const MAGIC: &[u8] = b"\x93NUMPY";
const CONVERT: &str = "save a plain array of float32, float64 or integers";

/// Reads the header, after bounding it: its parser trusts the declared length, and slows down steeply with nesting.
pub fn header(source: &mut impl Read) -> Result<Header> {
    /// The longest header that NumPy itself accepts.
    const LONGEST: u64 = 10_000;
    let cut = || truncated("it stops inside the header");
    let mut bytes = read_up_to(source, MAGIC.len() as u64 + 2)?;
    ensure!(
        bytes.iter().zip(MAGIC).all(|(a, b)| a == b),
        Cause::UnknownFormat,
        "this is not a .npy file; write it with numpy.save"
    );
    let size = if bytes.get(MAGIC.len()) == Some(&1) { 2 } else { 4 };
    let length_bytes = read_up_to(source, size as u64)?;
    ensure!(length_bytes.len() == size, cut());
    let length = bits(&length_bytes, false);
    let text = read_up_to(source, length.min(LONGEST))?;
    ensure!(text.len() as u64 == length.min(LONGEST), cut());
    let brackets = text.iter().filter(|byte| b"([{".contains(byte)).count();
    ensure!(
        length <= LONGEST && brackets <= 2,
        Cause::Malformed,
        "the array has named fields or a damaged header; {CONVERT}"
    );
    bytes.extend(length_bytes.into_iter().chain(text));
    Header::from_reader(&mut &bytes[..])
        .map_err(|_| error!(Cause::Malformed, "the .npy header is damaged; save the file again"))
}

/// A type of number, which NumPy spells like `<f8`.
#[derive(Clone, Copy)]
pub struct Element {
    pub kind: char,
    pub size: usize,
    pub is_big_endian: bool,
}

impl Element {
    pub fn of(Header { type_descriptor, .. }: &Header) -> Result<Self> {
        let name = type_descriptor.as_string().cloned().unwrap_or_else(|| type_descriptor.to_string());
        let is_big_endian = name.starts_with('>') || (!name.starts_with('<') && cfg!(target_endian = "big"));
        let mut letters = name.trim_start_matches(['<', '>', '|', '=']).chars();
        match letters.next().zip(letters.as_str().parse().ok()) {
            Some(known @ (('f', 4 | 8) | ('i' | 'u', 1 | 2 | 4 | 8) | ('b', 1))) => {
                Ok(Self { kind: known.0, size: known.1, is_big_endian })
            }
            _ => bail!(Cause::Malformed, "the array's type is {}; {CONVERT}", quoted(&name)),
        }
    }

    pub fn integer(self, bits: u64) -> i128 {
        let unused = 64 - 8 * self.size;
        if self.kind == 'i' { i128::from((bits << unused) as i64 >> unused) } else { i128::from(bits) }
    }
}
