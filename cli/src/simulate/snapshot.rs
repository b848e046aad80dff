//! The state of a run at one step, and how each format holds it.

use std::io::{self, Write};
use std::path::Path;
use std::slice::from_ref;

use anyhow::{Context, Result};
use nearkin_nbody::{Leapfrog, Real};

use crate::gravity::settings::Law;
use crate::gravity::system::System;
use crate::options::warn;
use crate::particles::AXES;
use crate::property::Property;
use crate::run::{Run, TIPSY_COUNTS, TIPSY_FIELDS};
use crate::tipsy::{self, EXTRA_FIELDS, Record};
use crate::write::{Array, Attachment, Format, Output, Values};

/// The particles are in the input's order.
pub struct Snapshot<'a, T> {
    system: &'a System,
    run: Run,
    masses: &'a [T],
    positions: Vec<[T; 3]>,
    velocities: Vec<[T; 3]>,
    potentials: Vec<T>,
}

impl<'s, T: Real> Snapshot<'s, T>
where
    for<'a> &'a [T]: Into<Values<'a>>,
{
    pub fn take(system: &'s System, run: Run, leapfrog: &mut Leapfrog<T>) -> Result<Self> {
        let (masses, potentials) = (system.particles.property(Property::Mass)?, leapfrog.potentials()?);
        Ok(Self {
            system,
            run,
            masses,
            positions: leapfrog.positions()?,
            velocities: leapfrog.velocities()?,
            potentials,
        })
    }

    /// Finds out before the run whether the format can hold these numbers, and warns of what it will not hold.
    pub fn check(&self, output: &Output, input: &Path) -> Result<()> {
        let (history, format) = (&self.system.particles.history, output.format());
        let warn = |warning: &str| warn(output.path(), warning);
        if !history.unread.is_empty() {
            let (unread, input) = (history.unread.join(", "), input.display());
            warn(&format!("the output keeps the order of {input}, but not its {unread}"));
        }
        if format != Format::Npz && (self.run.settings.constant != 1.0 || self.run.settings.law != Law::Plummer) {
            warn("this format holds neither G nor the softening law; give them again to continue, or write .npz");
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
        if size_of::<T>() == 8 {
            warn("Tipsy rounds this f64 run to float32, so a run that continues from it differs; .npz keeps every bit");
        }
        if history.tipsy.as_ref().is_some_and(|extras| extras.phi_is_taken()) {
            warn("the input's phi field holds something other than potentials, such as ids, so it is kept as it is");
        }
        self.write_tipsy(io::sink()).with_context(|| output.file.failure())
    }

    pub fn write(&self, output: &Output) -> Result<()> {
        if output.format() == Format::Tipsy {
            return output.file.fill(|file| self.write_tipsy(file));
        }
        let count = self.masses.len();
        let softenings: Vec<T> = (0..count).map(|i| T::from_f64(self.system.softening_of(i))).collect();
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
        if self.run.softening.is_none() || output.format() == Format::Csv {
            arrays.push(Array { name: "softening", components: &[], values: softenings[..].into() });
        }

        let (integers, floats) = (self.run.integers(), self.run.floats());
        let integers = integers.iter().map(|(name, value)| (name, Values::I64(from_ref(value))));
        let numbers = integers.chain(floats.iter().map(|(name, value)| (name, Values::F64(from_ref(value)))));
        let mut attachments: Vec<_> =
            numbers.map(|(name, values)| Attachment { name, shape: vec![], values }).collect();
        let extras = self.system.particles.history.tipsy.as_ref();
        let extras = extras.map(|extras| (extras.counts.map(|count| count as i64), extras.fields.as_flattened()));
        if let Some((counts, fields)) = &extras {
            attachments.extend([
                Attachment { name: TIPSY_COUNTS, shape: vec![3], values: Values::I64(counts) },
                Attachment { name: TIPSY_FIELDS, shape: vec![count, EXTRA_FIELDS], values: Values::F32(fields) },
            ]);
        }
        output.write_with(count, &arrays, &attachments)
    }

    fn write_tipsy(&self, file: impl Write) -> Result<()> {
        let records = (0..self.masses.len()).map(|i| Record {
            mass: self.masses[i].into(),
            position: self.positions[i].map(Into::into),
            velocity: self.velocities[i].map(Into::into),
            softening: self.system.softening_of(i),
            potential: self.potentials[i].into(),
        });
        tipsy::write(file, self.run.time, records, self.system.particles.history.tipsy.as_ref())
    }
}
