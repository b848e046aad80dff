//! How gravity is computed: the options that `gravity` and `simulate` share, and what they come to.

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};
use nearkin_nbody::{Device, Gravity, Method, Real};

#[derive(Args)]
pub struct GravityOptions {
    /// One softening length for all, which may be 0 [default: the file's own]
    #[arg(long, value_name = "LENGTH", allow_hyphen_values = true)]
    softening: Option<f64>,

    /// The softening law; the cubic spline is Newton's law from the softening length on [default: plummer;
    /// ChaNGa's spline for a Tipsy file's own lengths]
    #[arg(long, value_enum, ignore_case = true)]
    law: Option<Law>,

    /// A pair's softening length, from the two of its particles [default: larger; mean with ChaNGa's spline]
    #[arg(long, value_enum, ignore_case = true)]
    combine: Option<Combine>,

    /// The gravitational constant, in the file's units [default: 1]
    #[arg(short = 'G', long = "G", value_name = "G", allow_hyphen_values = true)]
    constant: Option<f64>,

    /// How to sum the pulls; auto takes the faster [default: auto]
    #[arg(long, value_enum, ignore_case = true)]
    method: Option<MethodChoice>,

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

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Law {
    Plummer,
    Spline,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Combine {
    Larger,
    Mean,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum MethodChoice {
    Auto,
    Direct,
    Tree,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Accuracy {
    Tolerance(f64),
    Angle(f64),
}

impl Accuracy {
    /// Its name in the summary and in a snapshot, and its value.
    pub fn named(self) -> (&'static str, f64) {
        match self {
            Self::Tolerance(tolerance) => ("tolerance", tolerance),
            Self::Angle(angle) => ("opening_angle", angle),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Settings {
    pub constant: f64,
    pub law: Law,
    pub combine: Combine,
    pub method: MethodChoice,
    pub accuracy: Accuracy,
    pub is_reproducible: bool,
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
        let (saved, angle) = (saved.unwrap_or(Settings::DEFAULT), self.opening_angle.map(Accuracy::Angle));
        Settings {
            constant: self.constant.unwrap_or(saved.constant),
            law: self.law.unwrap_or(saved.law),
            combine: self.combine.unwrap_or(saved.combine),
            method: self.method.unwrap_or(saved.method),
            accuracy: self.tolerance.map(Accuracy::Tolerance).or(angle).unwrap_or(saved.accuracy),
            is_reproducible: self.reproducible.unwrap_or(saved.is_reproducible),
        }
    }
}

impl Settings {
    pub const DEFAULT: Self = Self {
        constant: 1.0,
        law: Law::Plummer,
        combine: Combine::Larger,
        method: MethodChoice::Auto,
        accuracy: Accuracy::Tolerance(1e-3),
        is_reproducible: false,
    };
    /// Those under which ChaNGa and Gasoline take a Tipsy file.
    pub const TIPSY: Self = Self { law: Law::Spline, combine: Combine::Mean, ..Self::DEFAULT };

    /// Those that change the energy.
    pub fn physics(&self) -> (f64, Law, Combine) {
        (self.constant, self.law, self.combine)
    }

    pub fn solver<T: Real>(&self, device: &Device) -> Result<Gravity<T>> {
        let method = match self.method {
            MethodChoice::Auto => Method::Auto,
            MethodChoice::Direct => Method::Direct,
            MethodChoice::Tree => Method::Tree,
        };
        let builder =
            Gravity::builder(device).method(method).constant(self.constant).reproducible(self.is_reproducible);
        let builder = match self.accuracy {
            Accuracy::Tolerance(tolerance) => builder.tolerance(tolerance),
            Accuracy::Angle(angle) => builder.opening_angle(angle),
        };
        Ok(builder.build()?)
    }
}
