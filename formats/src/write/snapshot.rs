//! The state of a run at one step, and how each format holds it.

use std::io::{BufWriter, Seek, Write};
use std::slice::from_ref;

use serde_json::{Map, Value, json};

use super::arrays::{Attachment, Elements, NamedArray, write_csv, write_npz};
use super::format::OutputFormat;
use super::tipsy::Record;
use crate::error::{Cause, Result, ensure};
use crate::frame::Frame;
use crate::frame::numbers::{AXES, Numbers, Precision};
use crate::frame::property::Property;
use crate::frame::run::{Entry, REMAINDERS, Remainders, Run, TIPSY_COUNTS, TIPSY_FIELDS, checksum};
use crate::frame::settings::Law;
use crate::frame::settings::Named;
use crate::frame::tipsy::{EXTRA_FIELDS, SUPPORT_PER_EPS};

/// Rounding counts once it is this share of the spread of the positions or velocities, as it is far from the origin.
const COARSE: f64 = 1e-6;

/// The state of a run at one step, from which it can continue.
///
/// An archive holds all of it. A table needs the file of [`Snapshot::write_run`] beside it, and a Tipsy file also
/// that of [`Snapshot::write_ids`].
#[derive(Clone, Debug)]
pub struct Snapshot<'a> {
    start: &'a Frame,
    run: Run,
    positions: Numbers,
    velocities: Numbers,
    potentials: Numbers,
    remainders: Option<Remainders>,
    tipsy_precision: Precision,
}

impl<'a> Snapshot<'a> {
    /// The particles of `start`, which gives their masses, their history and any softenings of their own, with new
    /// positions and velocities of three components each. `remainders` are those of an `f32` run.
    ///
    /// # Errors
    ///
    /// If `start` lacks one of those properties, or an array has another number of particles.
    pub fn new(
        start: &'a Frame,
        run: Run,
        positions: Numbers,
        velocities: Numbers,
        potentials: Numbers,
        remainders: Option<Remainders>,
    ) -> Result<Self> {
        let count = start.count();
        let has = |property| start.properties.get(&property).map_or(0, Numbers::len) == count;
        ensure!(
            has(Property::Mass) && (run.softening.is_some() || has(Property::Softening)),
            Cause::Missing,
            "a snapshot needs a mass and a softening for each of its {count} particles; read them with the frame"
        );
        ensure!(
            [positions.len(), velocities.len(), 3 * potentials.len()] == [3 * count; 3]
                && remainders.iter().flatten().all(|rows| rows.len() == count),
            Cause::Conflict,
            "the state does not have the {count} particles of its frame; give a row for each"
        );
        Ok(Self { start, run, positions, velocities, potentials, remainders, tipsy_precision: Precision::F32 })
    }

    /// Sets the precision of a Tipsy file's positions and velocities, which is otherwise the standard `f32`.
    #[must_use]
    pub fn tipsy_precision(self, tipsy_precision: Precision) -> Self {
        Self { tipsy_precision, ..self }
    }

    /// Where the run stands.
    pub fn run(&self) -> &Run {
        &self.run
    }

    /// Writes the particles. `progress` hears the share that is done.
    pub fn write(&self, format: OutputFormat, file: impl Write + Seek, progress: fn(f64)) -> Result<()> {
        if format == OutputFormat::Tipsy {
            return self.write_tipsy(file);
        }
        let (count, precision) = (self.start.count(), self.positions.precision());
        let none = Numbers::of(precision, [].into_iter())?;
        let mut arrays = vec![
            NamedArray::vectors("position", &AXES, (&self.positions).into()),
            NamedArray::vectors("velocity", Property::Velocity.roles(), (&self.velocities).into()),
            NamedArray::scalars("mass", self.start.properties.get(&Property::Mass).unwrap_or(&none).into()),
            NamedArray::scalars("potential", (&self.potentials).into()),
        ];
        // In an archive, a length for all is one of the run's numbers.
        let softenings = Numbers::of(precision, (0..count).map(|i| self.softening(i)))?;
        if self.run.softening.is_none() || format == OutputFormat::Csv {
            arrays.push(NamedArray::scalars("softening", (&softenings).into()));
        }
        arrays.extend(self.start.history.ids.as_deref().map(|ids| NamedArray::scalars("id", Elements::I64(ids))));
        match format {
            OutputFormat::Npz => self.write_archive(file, &arrays, progress),
            _ => write_csv(file, count, &arrays, progress),
        }
    }

    /// Writes the run as JSON, for the file with the [`RUN_ENDING`](crate::run::RUN_ENDING).
    pub fn write_run(&self, mut file: impl Write) -> Result<()> {
        let value = |entry| match entry {
            Entry::Integer(value) => json!(value),
            Entry::Float(value) => json!(value),
            Entry::Choice(_, name) => json!(name),
        };
        let mut object: Map<_, _> =
            self.entries().into_iter().map(|(name, entry)| (name.into(), value(entry))).collect();
        object.insert("precision".into(), self.positions.precision().name().into());
        let remainders = REMAINDERS.into_iter().zip(self.coarse_remainders().into_iter().flatten());
        object.extend(remainders.map(|(key, rows)| (key.into(), json!(rows))));
        Ok(file.write_all(format!("{}\n", Value::Object(object)).as_bytes())?)
    }

    /// Whether the particles have ids.
    pub fn has_ids(&self) -> bool {
        self.start.history.ids.is_some()
    }

    /// Writes the ids as Tipsy's text array, for the file with the [`IDS_ENDING`](crate::run::IDS_ENDING).
    pub fn write_ids(&self, file: impl Write) -> Result<()> {
        let (mut file, ids) = (BufWriter::new(file), self.start.history.ids.as_deref().unwrap_or_default());
        [ids.len() as i64].iter().chain(ids).try_for_each(|number| writeln!(file, "{number}"))?;
        Ok(file.flush()?)
    }

    fn softening(&self, particle: usize) -> f64 {
        self.run.softening.unwrap_or_else(|| self.start.properties[&Property::Softening].get(particle))
    }

    fn records(&self) -> impl ExactSizeIterator<Item = Record> {
        (0..self.start.count()).map(|i| Record {
            mass: self.start.properties[&Property::Mass].get(i),
            position: [0, 1, 2].map(|axis| self.positions.get(3 * i + axis)),
            velocity: [0, 1, 2].map(|axis| self.velocities.get(3 * i + axis)),
            softening: self.softening(i),
            potential: self.potentials.get(i),
        })
    }

    fn entries(&self) -> Vec<(&'static str, Entry)> {
        let numbers = |Record { mass, position: [x, y, z], velocity: [vx, vy, vz], softening, .. }| {
            [x, y, z, vx, vy, vz, mass, softening]
        };
        self.run.entries(checksum(&self.run.settings, self.records().map(numbers)))
    }

    fn write_archive(&self, file: impl Write + Seek, arrays: &[NamedArray], progress: fn(f64)) -> Result<()> {
        let (count, entries) = (self.start.count(), self.entries());
        let mut attachments = Vec::new();
        for (name, entry) in &entries {
            let values = match entry {
                Entry::Integer(value) | Entry::Choice(value, _) => Elements::I64(from_ref(value)),
                Entry::Float(value) => Elements::F64(from_ref(value)),
            };
            attachments.push(Attachment { name, shape: vec![], values });
        }
        for (name, rows) in REMAINDERS.into_iter().zip(self.remainders.iter().flatten()) {
            attachments.push(Attachment { name, shape: vec![count, 3], values: Elements::F64(rows.as_flattened()) });
        }
        let extras = self.start.history.tipsy.as_ref();
        let extras = extras.map(|extras| (extras.counts.map(|count| count as i64), extras.fields.as_flattened()));
        if let Some((counts, fields)) = &extras {
            attachments.extend([
                Attachment { name: TIPSY_COUNTS, shape: vec![3], values: Elements::I64(counts) },
                Attachment { name: TIPSY_FIELDS, shape: vec![count, EXTRA_FIELDS], values: Elements::F32(fields) },
            ]);
        }
        write_npz(file, count, arrays, &attachments, progress)
    }

    /// The remainders, if a run could not do without them.
    fn coarse_remainders(&self) -> Option<&Remainders> {
        let is_coarse = |values: &Numbers, remainders: &[[f64; 3]]| {
            let spread: f64 = (0..values.len()).map(|at| (values.get(at) - values.get(at % 3)).abs()).sum();
            remainders.as_flattened().iter().map(|remainder| remainder.abs()).sum::<f64>() > COARSE * spread
        };
        let remainders = self.remainders.as_ref()?;
        (is_coarse(&self.positions, &remainders[0]) || is_coarse(&self.velocities, &remainders[1]))
            .then_some(remainders)
    }

    fn write_tipsy(&self, file: impl Write) -> Result<()> {
        let eps_per_length = if self.run.settings.law == Law::Spline { 1.0 / SUPPORT_PER_EPS } else { 1.0 };
        let records = self.records().map(|record| Record { softening: eps_per_length * record.softening, ..record });
        super::tipsy::write(file, self.run.time, records, self.start.history.tipsy.as_ref(), self.tipsy_precision)
    }
}
