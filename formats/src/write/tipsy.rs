//! Writes the records of a Tipsy snapshot.

use std::io::{BufWriter, Write};

use crate::error::{Cause, Result, ensure};
use crate::frame::check_count;
use crate::frame::numbers::Precision;
use crate::frame::tipsy::{Extras, PHI, SLOTS, Slot};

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
    let (mut file, total) = (BufWriter::new(file), check_count(records.len() as u64)?);
    let counts = extras.map_or([0, total, 0], |extras| extras.counts);
    ensure!(
        counts.iter().sum::<u64>() == total && extras.is_none_or(|extras| extras.fields.len() as u64 == total),
        Cause::Conflict,
        "the Tipsy kinds and fields are not those of {total} particles; correct or remove them"
    );
    let keeps_phi = extras.is_some_and(Extras::phi_is_taken);
    file.write_all(&time.to_be_bytes())?;
    for word in [total, 3, counts[0], counts[1], counts[2], 0] {
        file.write_all(&(word as u32).to_be_bytes())?;
    }
    let kinds = SLOTS.into_iter().zip(counts).flat_map(|(slots, count)| std::iter::repeat_n(slots, count as usize));
    for (particle, (slots, record)) in kinds.zip(&mut records).enumerate() {
        let narrow = |name: &str, value: f64| {
            let is_lost = name == "mass" && value > 0.0 && !(value as f32).is_normal();
            ensure!(
                (value as f32).is_finite() && !is_lost,
                Cause::Inexact.particle(particle),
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
