//! How gravity is computed: the options that `gravity` and `simulate` share, and what they come to.

use anyhow::{Result, bail, ensure};
use clap::Args;
use nearkin::formats::run;
use nearkin::formats::run::{Accuracy, Combine, Law, Settings};
use nearkin::{dynamic, nbody};

use crate::input::flags::choice;

#[derive(Args)]
pub struct GravityOptions {
    /// One softening length for all, which may be 0 [default: the file's own]
    #[arg(long, value_name = "LENGTH", allow_hyphen_values = true)]
    softening: Option<f64>,

    /// The softening law; the cubic spline is Newton's law from the softening length on [default: plummer;
    /// ChaNGa's spline for a Tipsy file's own lengths]
    #[arg(long, value_parser = choice::<Law>(), ignore_case = true)]
    law: Option<Law>,

    /// A pair's softening length, from the two of its particles [default: larger; mean with ChaNGa's spline]
    #[arg(long, value_parser = choice::<Combine>(), ignore_case = true)]
    combine: Option<Combine>,

    /// The gravitational constant, in the file's units [default: 1]
    #[arg(short = 'G', long = "G", value_name = "G", allow_hyphen_values = true)]
    constant: Option<f64>,

    /// How to sum the pulls; auto takes the faster [default: auto]
    #[arg(long, value_parser = choice::<run::Method>(), ignore_case = true)]
    method: Option<run::Method>,

    /// The bound on the 99th percentile of the relative error in acceleration [default: 1e-3]
    #[arg(long, value_name = "ERROR", allow_hyphen_values = true)]
    tolerance: Option<f64>,

    /// A classic opening angle for the tree, in place of a tolerance
    #[arg(long, value_name = "ANGLE", allow_hyphen_values = true, conflicts_with = "tolerance")]
    opening_angle: Option<f64>,

    /// Give the same bits on every run on one device, which slows direct sums
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    reproducible: Option<bool>,

    /// Ignore the file's periodic cell; gravity is for open space
    #[arg(long, value_name = "AXES", value_parser = ["none"], ignore_case = true)]
    periodic: Option<String>,
}

impl GravityOptions {
    /// The length that `--softening` gives.
    pub fn softening(&self) -> Result<Option<f64>> {
        if let Some(length) = self.softening {
            ensure!(
                length.is_finite() && length >= 0.0,
                "--softening is {length}, but it must be finite and not negative; give a length such as 0.01, or 0"
            );
        }
        Ok(self.softening)
    }

    pub fn has_law(&self) -> bool {
        self.law.is_some()
    }

    pub fn ignores_cell(&self) -> bool {
        self.periodic.is_some()
    }

    /// The options, and for those that are left out the file's settings or else the defaults.
    pub fn settings(&self, saved: Option<Settings>) -> Settings {
        let (mut settings, angle) = (saved.unwrap_or(Settings::DEFAULT), self.opening_angle.map(Accuracy::Angle));
        settings.constant = self.constant.unwrap_or(settings.constant);
        settings.law = self.law.unwrap_or(settings.law);
        settings.combine = self.combine.unwrap_or(settings.combine);
        settings.method = self.method.unwrap_or(settings.method);
        settings.accuracy = self.tolerance.map(Accuracy::Tolerance).or(angle).unwrap_or(settings.accuracy);
        settings.is_reproducible = self.reproducible.unwrap_or(settings.is_reproducible);
        settings
    }
}

/// The library's options for these settings.
pub fn solver_options(settings: &Settings) -> Result<dynamic::GravityOptions> {
    let options = dynamic::GravityOptions::new().constant(settings.constant).reproducible(settings.is_reproducible);
    let options = options.method(match settings.method {
        run::Method::Direct => nbody::Method::Direct,
        run::Method::Tree => nbody::Method::Tree,
        _ => nbody::Method::Auto,
    });
    Ok(match settings.accuracy {
        Accuracy::Tolerance(tolerance) => options.tolerance(tolerance),
        Accuracy::Angle(angle) => options.opening_angle(angle),
        other => bail!("the command cannot compute with {other:?}; use a newer nearkin"),
    })
}
