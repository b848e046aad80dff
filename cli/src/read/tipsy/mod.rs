//! Tipsy snapshots in either byte order, with positions and velocities in single or double precision.
//!
//! The header does not give the precision. It shows in where the snapshot ends: with the file, or at another header.

mod widths;

use std::io::Read;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};

use super::beside::tipsy_parameters;
use super::source::{append_up_to, bits};
use super::{Needs, check_count};
use crate::grow;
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
#[derive(Clone, Copy, PartialEq)]
struct Widths {
    position: usize,
    velocity: usize,
}

impl Widths {
    const DOUBLE_POSITIONS: Self = Self { position: 8, velocity: 4 };
    const DOUBLE_VELOCITIES: Self = Self { position: 4, velocity: 8 };
    /// One of each size, rising.
    const ALL: [Self; 3] =
        [Self { position: 4, velocity: 4 }, Self::DOUBLE_POSITIONS, Self { position: 8, velocity: 8 }];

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
    /// Where to look for parameter files.
    folder: Option<PathBuf>,
    /// What has been read, from the start of the next snapshot on.
    ahead: Vec<u8>,
    /// Those of the snapshot before.
    widths: Option<Widths>,
}

impl<R: Read> Frames<R> {
    pub fn new(folder: Option<PathBuf>, source: R) -> Self {
        Self { source, folder, ahead: Vec::new(), widths: None }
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
        let size = header.size(widths) as usize;
        let mut records = Records { header: &header, widths, data: &self.ahead[HEADER_BYTES..size] };
        records.check_masses()?;
        if widths == Widths::DOUBLE_POSITIONS {
            let files = self.folder.iter().flat_map(|folder| tipsy_parameters(folder));
            records.widths = widths::choose(records, || files.map(|(_, doubles)| doubles).collect())?;
        }
        let particles = records.particles(needs)?;
        self.ahead = self.ahead.split_off(size);
        Ok(Some(particles))
    }

    /// Reads until `length` bytes are at hand or the file ends, and returns how many are.
    fn look_ahead(&mut self, length: u64) -> Result<u64> {
        append_up_to(&mut self.source, length.saturating_sub(self.ahead.len() as u64), &mut self.ahead)?;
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
            "its header declares {count} particles, which take {single} bytes, or {mixed} with double positions \
             or velocities, or {double} with both"
        );
        ensure!(
            length > double,
            "the file is truncated: {sizes}, but it has {length}; get the whole file, or correct the header"
        );
        bail!("the file is too long: {sizes}, and no further snapshot follows them; correct the header")
    }
}

/// The bytes after a header, in some layout.
#[derive(Clone, Copy)]
struct Records<'a> {
    header: &'a Header,
    widths: Widths,
    data: &'a [u8],
}

impl<'a> Records<'a> {
    /// Each record, with the slots of its kind.
    fn each(self) -> impl Iterator<Item = (&'a [u8], &'static [Slot])> {
        let mut rest = self.data;
        SLOTS.into_iter().zip(self.header.counts).flat_map(move |(slots, count)| {
            let (size, records) = (self.widths.slot(slots.len()), rest);
            rest = &rest[count as usize * size..];
            records.chunks(size).take(count as usize).map(move |record| (record, slots))
        })
    }

    fn single(self, bytes: &[u8]) -> f32 {
        f32::from_bits(bits(&bytes[..4], self.header.is_big_endian) as u32)
    }

    fn in_slot(self, (record, slots): (&[u8], &[Slot]), slot: Slot) -> f32 {
        slots
            .iter()
            .position(|&other| other == slot)
            .map_or(0.0, |index| self.single(&record[self.widths.slot(index)..]))
    }

    /// The components of the vectors that start at the byte `start` of each record.
    fn vectors(self, start: usize, width: usize, components: usize) -> impl Iterator<Item = f64> {
        let number = move |bytes: &[u8]| match width {
            4 => self.single(bytes).into(),
            _ => f64::from_bits(bits(&bytes[..width], self.header.is_big_endian)),
        };
        self.each().flat_map(move |(record, _)| {
            (0..components).map(move |axis| {
                if axis < self.header.dimensions { number(&record[start + axis * width..]) } else { 0.0 }
            })
        })
    }

    fn positions(self, components: usize) -> impl Iterator<Item = f64> {
        self.vectors(Widths::POSITION, self.widths.position, components)
    }

    fn velocities(self) -> impl Iterator<Item = f64> {
        self.vectors(self.widths.velocity_start(), self.widths.velocity, 3)
    }

    /// A cut or a wrong count can give a snapshot the size of another layout, whose masses then fall on other fields.
    fn check_masses(self) -> Result<()> {
        for (at, (record, _)) in self.each().enumerate() {
            let fault = "the file is truncated at the size of one with fewer doubles, or a mass is wrong";
            Property::Mass.check(self.single(record).into(), at).context(fault)?;
        }
        Ok(())
    }

    fn particles(self, needs: Needs) -> Result<Particles> {
        fn numbers(values: impl Iterator<Item = f64>, width: usize) -> Result<Numbers> {
            Ok(match width {
                4 => Numbers::F32(grow::collect(values.map(|value| value as f32))?),
                _ => Numbers::F64(grow::collect(values)?),
            })
        }
        let Header { time, dimensions, counts, .. } = *self.header;
        let mut particles = Particles::new(numbers(self.positions(dimensions), self.widths.position)?, dimensions)?;
        for &property in needs.properties {
            let numbers = match property {
                Property::Radius => continue,
                Property::Mass => Numbers::F32(grow::collect(self.each().map(|(record, _)| self.single(record)))?),
                Property::Softening => {
                    Numbers::F32(grow::collect(self.each().map(|record| self.in_slot(record, Slot::Softening)))?)
                }
                Property::Velocity => numbers(self.velocities(), self.widths.velocity)?,
            };
            numbers.check(|value, at| property.check(value, at))?;
            particles.properties.insert(property, numbers);
        }
        particles.history.has_eps = needs.has(Property::Softening);
        if needs.history {
            let fields =
                |record| std::array::from_fn::<_, EXTRA_FIELDS, _>(|column| self.in_slot(record, Slot::Extra(column)));
            particles.history.time = Some(time);
            particles.history.tipsy = Some(Extras { counts, fields: grow::collect(self.each().map(fields))? });
        }
        Ok(particles)
    }
}
