//! How a run computes gravity, as a snapshot stores it.

/// A choice among a few that have names. A snapshot stores its index, so the names may only grow at the end.
pub trait Named: Copy + PartialEq + 'static {
    /// Each choice with its name.
    const NAMES: &[(Self, &str)];

    /// The choice of this name, in any letter case.
    fn named(name: &str) -> Option<Self> {
        Self::NAMES.iter().find_map(|&(choice, own)| own.eq_ignore_ascii_case(name).then_some(choice))
    }

    /// Its index among the names.
    fn index(self) -> usize {
        Self::NAMES.iter().take_while(|(other, _)| *other != self).count()
    }

    /// Its name, in lower case.
    fn name(self) -> &'static str {
        Self::NAMES[self.index()].1
    }
}

/// The softening law.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Law {
    /// Plummer's.
    Plummer,
    /// The cubic spline, whose support is the length.
    Spline,
}

impl Named for Law {
    const NAMES: &[(Self, &str)] = &[(Self::Plummer, "plummer"), (Self::Spline, "spline")];
}

/// A pair's softening length, from the two of its particles.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Combine {
    /// The larger one.
    Larger,
    /// Their mean.
    Mean,
}

impl Named for Combine {
    const NAMES: &[(Self, &str)] = &[(Self::Larger, "larger"), (Self::Mean, "mean")];
}

/// How the field is summed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Method {
    /// By the faster of the others.
    Auto,
    /// Every source with every target.
    Direct,
    /// By multipoles.
    Tree,
}

impl Named for Method {
    const NAMES: &[(Self, &str)] = &[(Self::Auto, "auto"), (Self::Direct, "direct"), (Self::Tree, "tree")];
}

/// What bounds the tree's error.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Accuracy {
    /// An audited relative error.
    Tolerance(f64),
    /// An opening angle.
    Angle(f64),
}

impl Accuracy {
    /// Its name in a snapshot, and its value.
    pub fn named(self) -> (&'static str, f64) {
        match self {
            Self::Tolerance(tolerance) => ("tolerance", tolerance),
            Self::Angle(angle) => ("opening_angle", angle),
        }
    }
}

/// All that decides the field, besides the particles.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the types of those without say all")]
pub struct Settings {
    /// G.
    pub constant: f64,
    pub law: Law,
    pub combine: Combine,
    pub method: Method,
    pub accuracy: Accuracy,
    /// Whether every run on one device gives the same bits.
    pub is_reproducible: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self::DEFAULT
    }
}

impl Settings {
    /// Those of a file that gives none.
    pub const DEFAULT: Self = Self {
        constant: 1.0,
        law: Law::Plummer,
        combine: Combine::Larger,
        method: Method::Auto,
        accuracy: Accuracy::Tolerance(1e-3),
        is_reproducible: false,
    };
    /// Those under which ChaNGa and Gasoline take a Tipsy file.
    pub const TIPSY: Self = Self { law: Law::Spline, combine: Combine::Mean, ..Self::DEFAULT };

    /// Those that change the energy.
    pub fn physics(&self) -> (f64, Law, Combine) {
        (self.constant, self.law, self.combine)
    }
}
