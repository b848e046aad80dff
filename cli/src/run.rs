//! What an `.npz` snapshot says about its run: the names and the meaning of its single numbers.

use anyhow::{Result, bail, ensure};

use crate::gravity::settings::{Accuracy, Law, MethodChoice, Settings};

/// It rises whenever an older program would misread a snapshot.
const VERSION: i64 = 1;
pub const VERSION_NAME: &str = "snapshot_version";

/// The arrays that carry [`Extras`](crate::tipsy::Extras).
pub const TIPSY_COUNTS: &str = "tipsy_counts";
pub const TIPSY_FIELDS: &str = "tipsy_fields";

/// A choice is saved as its index here, so these lists may only grow at the end.
const LAWS: [Law; 2] = [Law::Plummer, Law::Spline];
const METHODS: [MethodChoice; 3] = [MethodChoice::Auto, MethodChoice::Direct, MethodChoice::Tree];

/// All that a run needs to continue, besides the particles.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Run {
    pub time: f64,
    pub step: u64,
    pub dt: f64,
    pub initial_energy: f64,
    /// The length for all, if there is one.
    pub softening: Option<f64>,
    pub settings: Settings,
}

/// Refuses a snapshot that this program may misread.
pub fn check_version(version: f64) -> Result<()> {
    ensure!(
        version <= VERSION as f64 || version.is_nan(),
        "this snapshot has format version {version}, and this nearkin reads version {VERSION}; use a newer nearkin"
    );
    ensure!(version == VERSION as f64, "{VERSION_NAME} is {version}, which no nearkin writes; restore the snapshot");
    Ok(())
}

impl Run {
    pub fn integers(&self) -> [(&'static str, i64); 5] {
        fn index<C: PartialEq>(choices: &[C], choice: C) -> i64 {
            choices.iter().take_while(|&other| *other != choice).count() as i64
        }
        [
            (VERSION_NAME, VERSION),
            ("step", self.step as i64),
            ("law", index(&LAWS, self.settings.law)),
            ("method", index(&METHODS, self.settings.method)),
            ("reproducible", self.settings.is_reproducible.into()),
        ]
    }

    pub fn floats(&self) -> Vec<(&'static str, f64)> {
        let always = [
            ("time", self.time),
            ("dt", self.dt),
            ("initial_energy", self.initial_energy),
            ("G", self.settings.constant),
            self.settings.accuracy.named(),
        ];
        always.into_iter().chain(self.softening.map(|length| ("softening", length))).collect()
    }

    /// `optional` gives the single number of a name, if the snapshot has one.
    pub fn read(mut optional: impl FnMut(&str) -> Result<Option<f64>>) -> Result<Self> {
        let (angle, softening) = (optional("opening_angle")?, optional("softening")?);
        let mut number = |name: &str, limit: Option<usize>| {
            let way_out = format!("restore the snapshot, or remove {VERSION_NAME} to use the particles alone");
            let Some(value) = optional(name)? else { bail!("the snapshot has no number {name}; {way_out}") };
            let is_in_range = limit.is_none_or(|limit| value.fract() == 0.0 && (0.0..limit as f64).contains(&value));
            ensure!(
                value.is_finite() && is_in_range,
                "the snapshot's {name} is {value}, which is out of range; {way_out}"
            );
            Ok(value)
        };
        let settings = Settings {
            constant: number("G", None)?,
            law: LAWS[number("law", Some(LAWS.len()))? as usize],
            method: METHODS[number("method", Some(METHODS.len()))? as usize],
            accuracy: match angle {
                Some(angle) => Accuracy::Angle(angle),
                None => Accuracy::Tolerance(number("tolerance", None)?),
            },
            is_reproducible: number("reproducible", Some(2))? == 1.0,
        };
        Ok(Self {
            time: number("time", None)?,
            step: number("step", Some(usize::MAX))? as u64,
            dt: number("dt", None)?,
            initial_energy: number("initial_energy", None)?,
            softening,
            settings,
        })
    }
}
