//! What a snapshot says about its run: the names and the meaning of its single values. An `.npz` snapshot holds them as
//! arrays, and one in another format has them in a JSON file beside it.

use std::path::{Path, PathBuf};

use super::numbers::Precision;
use super::settings::Named;
pub use super::settings::{Accuracy, Combine, Law, Method, Settings};
pub use super::tipsy::{Extras, SUPPORT_PER_EPS};
use crate::error::{Cause, Error, Result, bail, ensure};

/// It rises whenever an older program would misread a snapshot.
const VERSION: i64 = 2;
pub(crate) const VERSION_NAME: &str = "snapshot_version";

/// The arrays that carry [`Extras`].
pub(crate) const TIPSY_COUNTS: &str = "tipsy_counts";
pub(crate) const TIPSY_FIELDS: &str = "tipsy_fields";
/// Those that carry [`Remainders`].
pub(crate) const REMAINDERS: [&str; 2] = ["position_remainder", "velocity_remainder"];

/// What follows a snapshot's name in that of the file with its run.
pub const RUN_ENDING: &str = ".nearkin.json";
/// The same for the ids of a Tipsy file.
pub const IDS_ENDING: &str = ".iord";

/// What rounding to `f32` took from each position, and from each velocity.
pub type Remainders = [Vec<[f64; 3]>; 2];

/// All that a run needs to continue, besides the particles.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Run {
    /// The time reached.
    pub time: f64,
    /// The steps taken.
    pub step: u64,
    /// The time step.
    pub dt: f64,
    /// The energy from which the error counts.
    pub initial_energy: f64,
    /// The length for all, if there is one.
    pub softening: Option<f64>,
    /// How gravity is computed.
    pub settings: Settings,
}

/// What a file has of a [`Run`]. One that was edited may have only a part.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "those without are as in `Run`")]
pub struct SavedRun {
    pub time: Option<f64>,
    pub step: Option<u64>,
    pub dt: Option<f64>,
    pub initial_energy: Option<f64>,
    pub softening: Option<f64>,
    pub settings: Settings,
    /// The [`checksum`] of the particles that were written. Version 1 has none.
    pub checksum: Option<u32>,
    /// That of the run, where the file's numbers do not show it.
    pub precision: Option<Precision>,
    /// Those of an `f32` run.
    pub remainders: Option<Remainders>,
}

/// One value of a run.
pub(crate) enum Entry {
    Integer(i64),
    Float(f64),
    /// Its index and its name.
    Choice(i64, &'static str),
}

/// The path of a file that belongs to the snapshot at `path`.
pub fn beside(path: &Path, ending: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(ending);
    name.into()
}

/// The index of the choice that has this name.
pub(crate) fn choice(key: &str, name: &str) -> Option<usize> {
    match key {
        "law" => Law::named(name).map(Law::index),
        "combine" => Combine::named(name).map(Combine::index),
        "method" => Method::named(name).map(Method::index),
        _ => None,
    }
}

/// Tells whether the particles or their law were edited. It takes each particle's position, velocity, mass and
/// softening as `f32`, so the format that held them does not matter.
pub fn checksum(settings: &Settings, particles: impl Iterator<Item = [f64; 8]>) -> u32 {
    let (mut crc, (constant, law, combine)) = (flate2::Crc::new(), settings.physics());
    crc.update(&constant.to_le_bytes());
    crc.update(&[law as u8, combine as u8]);
    particles.for_each(|numbers| crc.update(numbers.map(|number| (number as f32 + 0.0).to_le_bytes()).as_flattened()));
    crc.sum()
}

/// Refuses a snapshot that this program may misread.
pub(crate) fn check_version(version: f64) -> Result<()> {
    ensure!(
        version <= VERSION as f64 || version.is_nan(),
        Cause::NewerVersion,
        "this snapshot has format version {version}, and this nearkin reads up to version {VERSION}; \
         use a newer nearkin"
    );
    ensure!(
        version >= 1.0 && version.fract() == 0.0,
        Cause::Malformed,
        "{VERSION_NAME} is {version}, which no nearkin writes; restore the snapshot"
    );
    Ok(())
}

impl Run {
    /// A run at step 0 and time 0, whose particles have their own softening lengths.
    pub fn new(settings: Settings, dt: f64, initial_energy: f64) -> Self {
        Self { time: 0.0, step: 0, dt, initial_energy, softening: None, settings }
    }

    pub(crate) fn entries(&self, checksum: u32) -> Vec<(&'static str, Entry)> {
        fn chosen(choice: impl Named) -> Entry {
            Entry::Choice(choice.index() as i64, choice.name())
        }
        let (accuracy, value) = self.settings.accuracy.named();
        let always = [
            (VERSION_NAME, Entry::Integer(VERSION)),
            ("step", Entry::Integer(self.step as i64)),
            ("law", chosen(self.settings.law)),
            ("combine", chosen(self.settings.combine)),
            ("method", chosen(self.settings.method)),
            ("reproducible", Entry::Integer(self.settings.is_reproducible.into())),
            ("checksum", Entry::Integer(checksum.into())),
            ("time", Entry::Float(self.time)),
            ("dt", Entry::Float(self.dt)),
            ("initial_energy", Entry::Float(self.initial_energy)),
            ("G", Entry::Float(self.settings.constant)),
            (accuracy, Entry::Float(value)),
        ];
        always.into_iter().chain(self.softening.map(|length| ("softening", Entry::Float(length)))).collect()
    }
}

impl SavedRun {
    /// `single` gives the single number of a name, if the file has one. A file with a version must have all of them.
    /// One without is taken for an edited snapshot if it has G or the law.
    pub(crate) fn read(mut single: impl FnMut(&str) -> Result<Option<f64>>) -> Result<Option<Self>> {
        let version = single(VERSION_NAME)?;
        version.map(check_version).transpose()?;
        if version.is_none() && single("G")?.is_none() && single("law")?.is_none() {
            return Ok(None);
        }
        let (angle, softening) = (single("opening_angle")?, single("softening")?);
        let mut number = |name: &str, limit: Option<u64>, since_version: f64| {
            let Some(value) = single(name)? else {
                if version >= Some(since_version) {
                    bail!(
                        Cause::Missing,
                        "the snapshot has no number {name}; restore it, or remove {VERSION_NAME} to do without"
                    );
                }
                return Ok(None);
            };
            let is_in_range = limit.is_none_or(|limit| value.fract() == 0.0 && (0.0..limit as f64).contains(&value));
            ensure!(
                value.is_finite() && is_in_range,
                Cause::OutOfRange,
                "the snapshot's {name} is {value}, which is out of range; correct it, or restore the snapshot"
            );
            Ok(Some(value))
        };
        let mut index = |name, count: usize, since| {
            Ok::<_, Error>(number(name, Some(count as u64), since)?.unwrap_or(0.0) as usize)
        };
        let settings = Settings {
            law: Law::NAMES[index("law", Law::NAMES.len(), 1.0)?].0,
            combine: Combine::NAMES[index("combine", Combine::NAMES.len(), 2.0)?].0,
            method: Method::NAMES[index("method", Method::NAMES.len(), 1.0)?].0,
            is_reproducible: index("reproducible", 2, 1.0)? == 1,
            constant: number("G", None, 1.0)?.unwrap_or(Settings::DEFAULT.constant),
            accuracy: match angle {
                Some(angle) => Accuracy::Angle(angle),
                None => number("tolerance", None, 1.0)?.map_or(Settings::DEFAULT.accuracy, Accuracy::Tolerance),
            },
        };
        let checksum = number("checksum", Some(1 << 32), 2.0)?.map(|sum| sum as u32);
        Ok(Some(Self {
            time: number("time", None, 1.0)?,
            step: number("step", Some(u64::MAX), 1.0)?.map(|step| step as u64),
            dt: number("dt", None, 1.0)?,
            // With neither, nothing shows that these are the particles which had that energy.
            initial_energy: number("initial_energy", None, 1.0)?.filter(|_| version.is_some() || checksum.is_some()),
            softening,
            settings,
            checksum,
            precision: None,
            remainders: None,
        }))
    }
}
