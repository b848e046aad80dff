//! Tipsy snapshots in either byte order, with positions and velocities in single or double precision.
//!
//! The header does not give the precision. It shows in where the snapshot ends: with the file, or at another header.

use std::io::Read;

use anyhow::{Context, Result, bail, ensure};

use super::source::bits;
use super::{Needs, check_count};
use crate::particles::{Numbers, Particles};
use crate::property::Property;
use crate::tipsy::{EXTRA_FIELDS, Extras, HEADER_BYTES, SLOTS, Slot};

/// Whether `bytes` start with a header.
pub fn starts(bytes: &[u8]) -> bool {
    Header::parse(bytes).is_some()
}

struct Header {
    is_big_endian: bool,
    time: f64,
    dimensions: usize,
    /// Gas, dark and star particles.
    counts: [u64; 3],
}

impl Header {
    /// The header in the byte order in which its numbers agree, if there is one.
    fn parse(bytes: &[u8]) -> Option<Self> {
        let words: &[[u8; 4]; 5] = bytes.get(8..)?.as_chunks().0.first_chunk()?;
        [true, false].into_iter().find_map(|is_big_endian| {
            let [total, dimensions, gas, dark, stars] = words.map(|word| bits(&word, is_big_endian));
            let agrees = (1..=3).contains(&dimensions) && total == gas + dark + stars;
            let time = f64::from_bits(bits(&bytes[..8], is_big_endian));
            agrees.then_some(Self { is_big_endian, time, dimensions: dimensions as usize, counts: [gas, dark, stars] })
        })
    }

    /// The bytes of the snapshot, with the header.
    fn size(&self, widths: Widths) -> u64 {
        let kinds = self.counts.iter().zip(SLOTS).map(|(count, slots)| count * widths.slot(slots.len()) as u64);
        HEADER_BYTES as u64 + kinds.sum::<u64>()
    }
}

/// The bytes in one component of a position and of a velocity. All other numbers have four.
#[derive(Clone, Copy)]
struct Widths {
    position: usize,
    velocity: usize,
}

impl Widths {
    /// Those that codes write, by rising size.
    const ALL: [Self; 3] =
        [Self { position: 4, velocity: 4 }, Self { position: 8, velocity: 4 }, Self { position: 8, velocity: 8 }];

    /// Where a record's position starts, after its mass.
    const POSITION: usize = 4;

    fn velocity_start(self) -> usize {
        Self::POSITION + 3 * self.position
    }

    /// Where the slot `index` starts.
    fn slot(self, index: usize) -> usize {
        self.velocity_start() + 3 * self.velocity + 4 * index
    }
}

/// Reads one snapshot after another.
pub struct Frames<R> {
    source: R,
    /// What has been read, from the start of the next snapshot on.
    ahead: Vec<u8>,
    /// Those of the snapshot before.
    widths: Option<Widths>,
}

impl<R: Read> Frames<R> {
    pub fn new(source: R) -> Self {
        Self { source, ahead: Vec::new(), widths: None }
    }

    /// The next snapshot, or `None` at the end of the file.
    pub fn next_frame(&mut self, needs: Needs) -> Result<Option<Particles>> {
        let length = self.look_ahead(HEADER_BYTES as u64)?;
        if length == 0 && self.widths.is_some() {
            return Ok(None);
        }
        ensure!(length >= HEADER_BYTES as u64, "the file is truncated: it stops inside the header; get the whole file");
        let header = Header::parse(&self.ahead).context(
            "this is not a binary Tipsy file: in neither byte order does its header give 1 to 3 dimensions \
             and counts of gas, dark and star particles that add up to its total",
        )?;
        let widths = self.find_widths(&header)?;
        self.widths = Some(widths);
        let rest = self.ahead.split_off(header.size(widths) as usize);
        let snapshot = std::mem::replace(&mut self.ahead, rest);
        particles(&header, widths, &snapshot[HEADER_BYTES..], needs).map(Some)
    }

    /// Reads until `length` bytes are at hand or the file ends, and returns how many are.
    fn look_ahead(&mut self, length: u64) -> Result<u64> {
        let mut more = self.source.by_ref().take(length.saturating_sub(self.ahead.len() as u64));
        more.read_to_end(&mut self.ahead).context("cannot read the file")?;
        Ok(self.ahead.len() as u64)
    }

    fn find_widths(&mut self, header: &Header) -> Result<Widths> {
        let count = check_count(header.counts.iter().sum())?;
        for widths in Widths::ALL {
            let size = header.size(widths);
            let length = self.look_ahead(size + HEADER_BYTES as u64)?;
            if length == size || (length > size && starts(&self.ahead[size as usize..])) {
                return Ok(widths);
            }
        }
        let length = self.ahead.len() as u64;
        // A header that is cut belongs to the next frame.
        let is_whole =
            |widths: &Widths| length.checked_sub(header.size(*widths)).is_some_and(|rest| rest < HEADER_BYTES as u64);
        if let Some(widths) = self.widths.filter(is_whole) {
            return Ok(widths);
        }
        let [single, mixed, double] = Widths::ALL.map(|widths| header.size(widths));
        let sizes = format!(
            "its header declares {count} particles, which take {single} bytes, or {mixed} with double positions, \
             or {double} with double velocities too"
        );
        ensure!(
            length > double,
            "the file is truncated: {sizes}, but it has {length}; get the whole file, or correct the header"
        );
        bail!("the file is too long: {sizes}, and no further snapshot follows them; correct the header")
    }
}

fn particles(header: &Header, widths: Widths, mut data: &[u8], needs: Needs) -> Result<Particles> {
    let Header { is_big_endian, time, dimensions, counts } = *header;
    let kinds = [0, 1, 2].map(|kind| {
        let (size, records) = (widths.slot(SLOTS[kind].len()), data);
        data = &data[counts[kind] as usize * size..];
        records.chunks(size).take(counts[kind] as usize).map(move |record| (record, SLOTS[kind]))
    });
    let records = || kinds.clone().into_iter().flatten();
    let single = |bytes: &[u8]| f32::from_bits(bits(&bytes[..4], is_big_endian) as u32);
    let in_slot = |(record, slots): (&[u8], &[Slot]), slot| {
        slots.iter().position(|&other| other == slot).map_or(0.0, |index| single(&record[widths.slot(index)..]))
    };
    let vectors = |start: usize, width: usize, components: usize| {
        let words = records().flat_map(|(record, _)| {
            let word = move |axis: usize| bits(&record[start + axis * width..][..width], is_big_endian);
            (0..components).map(move |axis| if axis < dimensions { word(axis) } else { 0 })
        });
        match width {
            4 => Numbers::F32(words.map(|word| f32::from_bits(word as u32)).collect()),
            _ => Numbers::F64(words.map(f64::from_bits).collect()),
        }
    };

    let mut particles = Particles::new(vectors(Widths::POSITION, widths.position, dimensions), dimensions)?;
    for &property in needs.properties {
        let numbers = match property {
            Property::Radius => continue,
            Property::Mass => Numbers::F32(records().map(|(record, _)| single(record)).collect()),
            Property::Softening => Numbers::F32(records().map(|record| in_slot(record, Slot::Softening)).collect()),
            Property::Velocity => vectors(widths.velocity_start(), widths.velocity, 3),
        };
        numbers.check(|value, at| property.check(value, at))?;
        particles.properties.insert(property, numbers);
    }
    // A cut or a wrong count can give a snapshot the size of another layout, whose masses then fall on other fields.
    let mut masses = records().enumerate().map(|(at, (record, _))| Property::Mass.check(single(record).into(), at));
    if let Some(at) = masses.position(|mass| mass.is_err()) {
        particles.warnings.push(format!(
            "particle {at} has a mass that is negative or not finite, so the file may be truncated or its header wrong; \
             by its size, it is read with positions of {} bits",
            8 * widths.position
        ));
    }
    if needs.history {
        let fields = |record| std::array::from_fn::<_, EXTRA_FIELDS, _>(|column| in_slot(record, Slot::Extra(column)));
        particles.history.time = Some(time);
        particles.history.tipsy = Some(Extras { counts, fields: records().map(fields).collect() });
    }
    Ok(particles)
}
