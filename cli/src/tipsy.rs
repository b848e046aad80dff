//! The layout of a Tipsy snapshot: a header, then gas, dark and star records of floats.

use std::io::{BufWriter, Write};

use anyhow::{Result, ensure};

use crate::particles::Precision;

/// The time, five counts and four bytes of padding.
pub const HEADER_BYTES: usize = 32;

/// ChaNGa and Gasoline soften a pair by a spline whose support is the sum of its two `eps`.
pub const SUPPORT_PER_EPS: f64 = 2.0;

/// What a record holds after its mass, its position and its velocity.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Slot {
    Softening,
    /// A column of [`Extras::fields`].
    Extra(usize),
}

pub const EXTRA_FIELDS: usize = 5;
const DENSITY: Slot = Slot::Extra(0);
const TEMPERATURE: Slot = Slot::Extra(1);
const METALS: Slot = Slot::Extra(2);
const FORMATION_TIME: Slot = Slot::Extra(3);
const PHI_COLUMN: usize = 4;
const PHI: Slot = Slot::Extra(PHI_COLUMN);

/// The slots of a gas, a dark and a star record. The softening of gas is its smoothing length.
pub const SLOTS: [&[Slot]; 3] = [
    &[DENSITY, TEMPERATURE, Slot::Softening, METALS, PHI],
    &[Slot::Softening, PHI],
    &[METALS, FORMATION_TIME, Slot::Softening, PHI],
];

/// What a Tipsy file holds that gravity does not use, kept to be written again.
#[derive(Clone, Debug, PartialEq)]
pub struct Extras {
    /// Gas, dark and star particles, which come in this order.
    pub counts: [u64; 3],
    /// Density, temperature, metals, formation time and phi. Zero where a kind has none.
    pub fields: Vec<[f32; EXTRA_FIELDS]>,
}

impl Extras {
    /// Whether the phi field holds something other than potentials, which are never positive. Some codes keep ids there.
    pub fn phi_is_taken(&self) -> bool {
        self.fields.iter().any(|fields| fields[PHI_COLUMN] > 0.0 || fields[PHI_COLUMN].is_nan())
    }
}

/// The numbers of one particle that a run knows.
pub struct Record {
    pub mass: f64,
    pub position: [f64; 3],
    pub velocity: [f64; 3],
    pub softening: f64,
    pub potential: f64,
}

/// Writes a snapshot in the standard, big-endian order. Without `extras` all particles are dark. `precision` is
/// that of the positions and the velocities; all else is float32.
pub fn write(
    file: impl Write,
    time: f64,
    mut records: impl ExactSizeIterator<Item = Record>,
    extras: Option<&Extras>,
    precision: Precision,
) -> Result<()> {
    let (mut file, total) = (BufWriter::new(file), records.len() as u64);
    let counts = extras.map_or([0, total, 0], |extras| extras.counts);
    let keeps_phi = extras.is_some_and(Extras::phi_is_taken);
    file.write_all(&time.to_be_bytes())?;
    for word in [total, 3, counts[0], counts[1], counts[2], 0] {
        file.write_all(&u32::try_from(word)?.to_be_bytes())?;
    }
    let kinds = SLOTS.into_iter().zip(counts).flat_map(|(slots, count)| std::iter::repeat_n(slots, count as usize));
    for (particle, (slots, record)) in kinds.zip(&mut records).enumerate() {
        let narrow = |name: &str, value: f64| {
            let is_lost = name == "mass" && value > 0.0 && !(value as f32).is_normal();
            ensure!(
                (value as f32).is_finite() && !is_lost,
                "particle {particle} has {name} = {value:e}, which is beyond the float32 of Tipsy; \
                 write .npz, or use other units"
            );
            Ok(value as f32)
        };
        let Record { mass, position: [x, y, z], velocity: [vx, vy, vz], .. } = record;
        for (name, value) in [("mass", mass), ("x", x), ("y", y), ("z", z), ("vx", vx), ("vy", vy), ("vz", vz)] {
            match precision {
                Precision::F64 if name != "mass" => file.write_all(&value.to_be_bytes())?,
                _ => file.write_all(&narrow(name, value)?.to_be_bytes())?,
            }
        }
        for &slot in slots {
            let value = match slot {
                Slot::Softening => narrow("softening", record.softening)?,
                PHI if !keeps_phi => narrow("potential", record.potential)?,
                Slot::Extra(column) => extras.map_or(0.0, |extras| extras.fields[particle][column]),
            };
            file.write_all(&value.to_be_bytes())?;
        }
    }
    Ok(file.flush()?)
}
