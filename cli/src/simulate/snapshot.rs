//! The state of a run at one step, and how each format holds it.

use std::io::{self, Write};
use std::path::Path;
use std::slice::from_ref;

use anyhow::{Context, Result};
use nearkin_nbody::{Leapfrog, Real};

use super::beside;
use crate::gravity::settings::Law;
use crate::gravity::system::System;
use crate::grow;
use crate::options::{name, warn};
use crate::particles::{AXES, Precision};
use crate::property::Property;
use crate::run::{self, Entry, REMAINDERS, Remainders, Run, TIPSY_COUNTS, TIPSY_FIELDS};
use crate::tipsy::{self, EXTRA_FIELDS, Record};
use crate::write::{Array, Attachment, Format, Output, Values};

/// Rounding counts once it is this share of the spread of the positions or velocities, as it is far from the origin.
const COARSE: f64 = 1e-6;

/// The particles are in the input's order.
pub struct Snapshot<'a, T> {
    system: &'a System,
    pub run: Run,
    /// The precision of a Tipsy file's positions and velocities.
    tipsy_precision: Precision,
    masses: &'a [T],
    positions: Vec<[T; 3]>,
    velocities: Vec<[T; 3]>,
    potentials: Vec<T>,
    remainders: Option<Remainders>,
}

impl<'s, T: Real> Snapshot<'s, T>
where
    for<'a> &'a [T]: Into<Values<'a>>,
{
    pub fn take(system: &'s System, run: Run, tipsy_precision: Precision, leapfrog: &mut Leapfrog<T>) -> Result<Self> {
        let (masses, potentials) = (system.particles.property(Property::Mass)?, leapfrog.potentials()?);
        let (positions, velocities) = (leapfrog.positions()?, leapfrog.velocities()?);
        let remainders = match system.particles.coordinates.precision() {
            Precision::F32 => Some([leapfrog.position_remainders()?, leapfrog.velocity_remainders()?]),
            Precision::F64 => None,
        };
        Ok(Self { system, run, tipsy_precision, masses, positions, velocities, potentials, remainders })
    }

    /// Finds out before the run whether the format can hold these numbers, and warns of what it will not hold.
    pub fn prepare(&self, output: &Output, input: &Path) -> Result<()> {
        let (history, format) = (&self.system.particles.history, output.format());
        let warn = |warning: &str| warn(output.path(), warning);
        if !history.unread.is_empty() {
            let (unread, input) = (history.unread.join(", "), input.display());
            warn(&format!("the output keeps the order of {input}, but not its {unread}"));
        }
        if format == Format::Csv && history.tipsy.is_some() {
            warn("a table holds neither the Tipsy kinds nor their other fields; write .npz or .tipsy to keep them");
        }
        let has_gas = history.tipsy.as_ref().is_some_and(|extras| extras.counts[0] > 0);
        if has_gas && !self.system.particles.properties.contains_key(&Property::Softening) {
            warn("--softening replaces the smoothing lengths of the gas, which are its softenings");
        }
        if format != Format::Tipsy {
            return Ok(());
        }
        if self.system.particles.coordinates.precision() != self.tipsy_precision {
            warn("this f64 run is rounded to float32; pass --precision f64 to write doubles");
        }
        if history.tipsy.as_ref().is_some_and(|extras| extras.phi_is_taken()) {
            warn("the input's phi field holds something other than potentials, such as ids, so it is kept as it is");
        }
        self.write_tipsy(io::sink()).with_context(|| output.file.failure())?;
        beside::declare_precision(output, self.tipsy_precision == Precision::F64)
    }

    /// A snapshot gets its name only once the files beside it are there.
    pub fn write(&self, output: &Output) -> Result<()> {
        let (count, ids) = (self.masses.len(), self.system.particles.history.ids.as_deref());
        let entries = self.run.entries(run::checksum(
            &self.run.settings,
            (0..count).map(|i| {
                let ([x, y, z], [vx, vy, vz]) = (self.positions[i].map(Into::into), self.velocities[i].map(Into::into));
                [x, y, z, vx, vy, vz, self.masses[i].into(), self.system.softening_of(i)]
            }),
        ));
        let precision = name(self.system.particles.coordinates.precision());
        let write_run = |entries| beside::write_run(output, entries, &precision, self.coarse_remainders());
        if output.format() == Format::Tipsy {
            return output.file.fill(|file| {
                self.write_tipsy(file)?;
                beside::write_ids(output, ids)?;
                write_run(entries)
            });
        }

        let mut arrays = vec![
            Array { name: "position", components: &AXES, values: self.positions.as_flattened().into() },
            Array {
                name: "velocity",
                components: Property::Velocity.roles(),
                values: self.velocities.as_flattened().into(),
            },
            Array { name: "mass", components: &[], values: self.masses.into() },
            Array { name: "potential", components: &[], values: self.potentials[..].into() },
        ];
        // In an archive, a length for all is one of the run's numbers.
        let softenings = grow::collect((0..count).map(|i| T::from_f64(self.system.softening_of(i))))?;
        if self.run.softening.is_none() || output.format() == Format::Csv {
            arrays.push(Array { name: "softening", components: &[], values: softenings[..].into() });
        }
        arrays.extend(ids.map(|ids| Array { name: "id", components: &[], values: Values::I64(ids) }));
        if output.format() == Format::Csv {
            return output.write_with(count, &arrays, &[], || write_run(entries));
        }
        self.write_npz(output, &arrays, &entries)
    }

    fn write_npz(&self, output: &Output, arrays: &[Array], entries: &[(&str, Entry)]) -> Result<()> {
        let count = self.masses.len();
        let mut attachments = Vec::new();
        for (name, entry) in entries {
            let values = match entry {
                Entry::Integer(value) | Entry::Choice(value, _) => Values::I64(from_ref(value)),
                Entry::Float(value) => Values::F64(from_ref(value)),
            };
            attachments.push(Attachment { name, shape: vec![], values });
        }
        for (name, rows) in REMAINDERS.into_iter().zip(self.remainders.iter().flatten()) {
            attachments.push(Attachment { name, shape: vec![count, 3], values: Values::F64(rows.as_flattened()) });
        }
        let extras = self.system.particles.history.tipsy.as_ref();
        let extras = extras.map(|extras| (extras.counts.map(|count| count as i64), extras.fields.as_flattened()));
        if let Some((counts, fields)) = &extras {
            attachments.extend([
                Attachment { name: TIPSY_COUNTS, shape: vec![3], values: Values::I64(counts) },
                Attachment { name: TIPSY_FIELDS, shape: vec![count, EXTRA_FIELDS], values: Values::F32(fields) },
            ]);
        }
        output.write_with(count, arrays, &attachments, || Ok(()))
    }

    /// The remainders, if a run could not do without them.
    fn coarse_remainders(&self) -> Option<&Remainders> {
        let is_coarse = |values: &[[T; 3]], remainders: &[[f64; 3]]| {
            let offsets = values.iter().flat_map(|row| (0..3).map(|axis| row[axis].into() - values[0][axis].into()));
            let spread: f64 = offsets.map(f64::abs).sum();
            remainders.as_flattened().iter().map(|remainder| remainder.abs()).sum::<f64>() > COARSE * spread
        };
        let remainders = self.remainders.as_ref()?;
        (is_coarse(&self.positions, &remainders[0]) || is_coarse(&self.velocities, &remainders[1]))
            .then_some(remainders)
    }

    fn write_tipsy(&self, file: impl Write) -> Result<()> {
        let eps_per_length = if self.run.settings.law == Law::Spline { 1.0 / tipsy::SUPPORT_PER_EPS } else { 1.0 };
        let records = (0..self.masses.len()).map(|i| Record {
            mass: self.masses[i].into(),
            position: self.positions[i].map(Into::into),
            velocity: self.velocities[i].map(Into::into),
            softening: eps_per_length * self.system.softening_of(i),
            potential: self.potentials[i].into(),
        });
        tipsy::write(file, self.run.time, records, self.system.particles.history.tipsy.as_ref(), self.tipsy_precision)
    }
}
