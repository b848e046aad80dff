//! Tipsy snapshots in either byte order.

use std::fs::File;
use std::io::{BufReader, Read, Seek};

use anyhow::{Context, Result, ensure};

use super::{Needs, read_up_to};
use crate::particles::{Numbers, Particles};
use crate::property::Property;
use crate::tipsy::{COMMON_FLOATS, EXTRA_FIELDS, Extras, HEADER_BYTES, SLOTS, Slot};

pub struct Header {
    /// Decodes four bytes in the file's order.
    word: fn([u8; 4]) -> u32,
    time: f64,
    dimensions: usize,
    /// Gas, dark and star particles.
    counts: [u64; 3],
}

impl Header {
    /// The header in the byte order in which its numbers agree, if there is one.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let words: &[[u8; 4]; 5] = bytes.get(8..)?.as_chunks().0.first_chunk()?;
        let time = *bytes.first_chunk()?;
        let times = [f64::from_be_bytes(time), f64::from_le_bytes(time)];
        [u32::from_be_bytes, u32::from_le_bytes].into_iter().zip(times).find_map(|(word, time)| {
            let [total, dimensions, gas, dark, stars] = words.map(|bytes| u64::from(word(bytes)));
            let agrees = (1..=3).contains(&dimensions) && total == gas + dark + stars;
            agrees.then_some(Self { word, time, dimensions: dimensions as usize, counts: [gas, dark, stars] })
        })
    }
}

/// The snapshot that starts where `source` stands. It then stands at the next one, or at the end.
pub fn next_frame(source: &mut BufReader<File>, needs: Needs) -> Result<Particles> {
    let length = source.get_ref().metadata()?.len().saturating_sub(source.stream_position()?);
    let header = read_up_to(source, HEADER_BYTES as u64)?;
    ensure!(header.len() == HEADER_BYTES, "the file is truncated: it stops inside the header; get the whole file");
    let Header { word, time, dimensions, counts } = Header::parse(&header).context(
        "this is not a binary Tipsy file: in neither byte order does its header give 1 to 3 dimensions \
         and counts of gas, dark and star particles that add up to its total",
    )?;
    let count: u64 = counts.iter().sum();
    let sizes = SLOTS.map(|slots| 4 * (COMMON_FLOATS + slots.len()));
    let needed = HEADER_BYTES as u64 + counts.iter().zip(sizes).map(|(n, size)| n * size as u64).sum::<u64>();
    ensure!(
        length >= needed,
        "the file is truncated: its header declares {count} particles, which take {needed} bytes, \
         but it has {length}; get the whole file"
    );

    let (mut coordinates, mut fields) = (Vec::new(), Vec::new());
    let wanted = needs.properties.iter().filter(|&&property| property != Property::Radius);
    let mut properties: Vec<(Property, Vec<f32>)> = wanted.map(|&property| (property, Vec::new())).collect();
    for ((count, size), slots) in counts.into_iter().zip(sizes).zip(SLOTS) {
        let mut record = vec![0; size];
        for _ in 0..count {
            source.read_exact(&mut record).context("cannot read the file")?;
            let float = |at: usize| f32::from_bits(word(record.as_chunks().0[at]));
            let in_slot =
                |slot| slots.iter().position(|&other| other == slot).map_or(0.0, |at| float(COMMON_FLOATS + at));
            coordinates.extend((1..=dimensions).map(float));
            for (property, values) in &mut properties {
                match property {
                    Property::Mass => values.push(float(0)),
                    Property::Softening => values.push(in_slot(Slot::Softening)),
                    _ => values.extend((0..3).map(|axis| if axis < dimensions { float(4 + axis) } else { 0.0 })),
                }
            }
            if needs.history {
                fields.push(std::array::from_fn::<_, EXTRA_FIELDS, _>(|column| in_slot(Slot::Extra(column))));
            }
        }
    }
    let next = read_up_to(source, HEADER_BYTES as u64)?;
    source.seek_relative(-(next.len() as i64))?;
    // A job that goes on finds a cut header in the frame that it belongs to.
    ensure!(
        next.is_empty() || Header::parse(&next).is_some() || (needs.every_frame && next.len() < HEADER_BYTES),
        "the file has {length} bytes, but its {count} particles take {needed} and no further snapshot follows them; \
         if it holds doubles, save it in single precision"
    );
    let mut particles = Particles::new(Numbers::F32(coordinates), dimensions)?;
    for (property, values) in properties {
        let numbers = Numbers::F32(values);
        numbers.check(|value, at| property.check(value, at))?;
        particles.properties.insert(property, numbers);
    }
    if needs.history {
        (particles.history.time, particles.history.tipsy) = (Some(time), Some(Extras { counts, fields }));
    }
    Ok(particles)
}
