//! Tipsy snapshots in either byte order: a header, then gas, dark and star records of 32-bit floats.

use std::fs::File;
use std::io::{BufReader, Read};

use anyhow::{Context, Result, ensure};

use super::read_up_to;
use crate::particles::{Numbers, Particles};

/// The time, five counts and four bytes of padding.
pub const HEADER_BYTES: usize = 32;

/// The sizes of a gas, a dark and a star record. Each starts with the mass and the position.
const RECORD_BYTES: [usize; 3] = [48, 36, 44];

pub struct Header {
    /// Decodes four bytes in the file's order.
    word: fn([u8; 4]) -> u32,
    dimensions: usize,
    /// Gas, dark and star particles.
    counts: [u64; 3],
}

impl Header {
    /// The header in the byte order in which its numbers agree, if there is one.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let words: &[[u8; 4]; 5] = bytes.get(8..)?.as_chunks().0.first_chunk()?;
        [u32::from_be_bytes, u32::from_le_bytes].into_iter().find_map(|word| {
            let [total, dimensions, gas, dark, stars] = words.map(|bytes| u64::from(word(bytes)));
            let agrees = (1..=3).contains(&dimensions) && total == gas + dark + stars;
            agrees.then_some(Self { word, dimensions: dimensions as usize, counts: [gas, dark, stars] })
        })
    }
}

pub fn read(file: File) -> Result<Particles> {
    let length = file.metadata()?.len();
    let mut source = BufReader::new(file);
    let header = read_up_to(&mut source, HEADER_BYTES as u64)?;
    ensure!(header.len() == HEADER_BYTES, "the file is truncated: it stops inside the header; get the whole file");
    let Header { word, dimensions, counts } = Header::parse(&header).context(
        "this is not a binary Tipsy file: in neither byte order does its header give 1 to 3 dimensions \
         and counts of gas, dark and star particles that add up to its total",
    )?;
    let count: u64 = counts.iter().sum();
    let needed = HEADER_BYTES as u64 + counts.iter().zip(RECORD_BYTES).map(|(n, size)| n * size as u64).sum::<u64>();
    ensure!(
        length >= needed,
        "the file is truncated: its header declares {count} particles, which take {needed} bytes, \
         but it has {length}; get the whole file"
    );

    let mut coordinates = Vec::new();
    for (count, size) in counts.into_iter().zip(RECORD_BYTES) {
        let mut record = vec![0; size];
        for _ in 0..count {
            source.read_exact(&mut record).context("cannot read the file")?;
            let position = &record.as_chunks().0[1..=dimensions];
            coordinates.extend(position.iter().map(|&bytes| f32::from_bits(word(bytes))));
        }
    }
    ensure!(
        length == needed || Header::parse(&read_up_to(&mut source, HEADER_BYTES as u64)?).is_some(),
        "the file has {length} bytes, but its {count} particles take {needed} and no further snapshot follows them; \
         if it holds doubles, save it in single precision"
    );
    Particles::new(Numbers::F32(coordinates), dimensions)
}
