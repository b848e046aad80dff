//! The built-in forces, as users describe them, and their energies.

/// Lennard-Jones and Coulomb terms for [`PairList::set_force_field`](crate::PairList::set_force_field), in any
/// consistent units. Both end at the list's cutoff, with no switching and no correction for the tail.
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct ForceField<'a> {
    pub(crate) lennard_jones: Option<LennardJones<'a>>,
    pub(crate) coulomb: Option<Coulomb<'a>>,
}

impl<'a> ForceField<'a> {
    /// No terms yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the Lennard-Jones term.
    pub fn lennard_jones(self, term: LennardJones<'a>) -> Self {
        Self { lennard_jones: Some(term), ..self }
    }

    /// Sets the Coulomb term.
    pub fn coulomb(self, term: Coulomb<'a>) -> Self {
        Self { coulomb: Some(term), ..self }
    }
}

/// How two atoms' sigmas make their pair's. Epsilons always mix by their geometric mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mixing {
    /// The arithmetic mean, as in AMBER and CHARMM.
    LorentzBerthelot,
    /// The geometric mean, as in OPLS.
    Geometric,
}

/// The energy `4 epsilon ((sigma / r)^12 - (sigma / r)^6)` of each pair that is not excluded.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct LennardJones<'a> {
    pub(crate) coefficients: Coefficients<'a>,
    pub(crate) is_shifted: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Coefficients<'a> {
    Mixed { rule: Mixing, sigmas: &'a [f64], epsilons: &'a [f64] },
    ByType { types: &'a [u32], table: &'a [[f64; 2]] },
}

impl<'a> LennardJones<'a> {
    /// A sigma and an epsilon for each atom, mixed by `rule`.
    pub fn mixed(rule: Mixing, sigmas: &'a [f64], epsilons: &'a [f64]) -> Self {
        Self { coefficients: Coefficients::Mixed { rule, sigmas, epsilons }, is_shifted: false }
    }

    /// A type for each atom, and a symmetric table of n by n types: `table[a * n + b]` is `[sigma, epsilon]`.
    pub fn by_type(types: &'a [u32], table: &'a [[f64; 2]]) -> Self {
        Self { coefficients: Coefficients::ByType { types, table }, is_shifted: false }
    }

    /// Subtracts each pair's energy at the cutoff. The forces stay the same.
    pub fn shifted(self) -> Self {
        Self { is_shifted: true, ..self }
    }
}

/// The energy `constant * qi * qj * law(r)` of each pair. For an excluded pair it has `law(r) - 1 / r`: under
/// Ewald's law at any distance. Under the reaction field, two excluded charges beyond the cutoff are an error.
///
/// `constant` is 1 / (4 pi eps0 eps_r): in a vacuum, 138.93545764438198 for nm, kJ/mol and elementary charges.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Coulomb<'a> {
    pub(crate) charges: &'a [f64],
    pub(crate) constant: f64,
    pub(crate) law: CoulombLaw,
    pub(crate) has_excluded_terms: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum CoulombLaw {
    ReactionField { permittivity: f64 },
    Ewald { beta: f64 },
}

impl<'a> Coulomb<'a> {
    /// The law `1 / r + k r^2 - c`, which is zero at the cutoff `rc`, with `k = (e - 1) / ((2 e + 1) rc^3)`.
    /// `permittivity` is e: that beyond the cutoff over that within it. It is positive, and may be infinite.
    pub fn reaction_field(charges: &'a [f64], constant: f64, permittivity: f64) -> Self {
        Self { charges, constant, law: CoulombLaw::ReactionField { permittivity }, has_excluded_terms: true }
    }

    /// The real-space part of an Ewald sum: the law `erfc(beta r) / r`, not shifted.
    pub fn ewald(charges: &'a [f64], constant: f64, beta: f64) -> Self {
        Self { charges, constant, law: CoulombLaw::Ewald { beta }, has_excluded_terms: true }
    }

    /// Leaves out the terms of excluded pairs and each atom's self energy, as OpenMM's reaction field does.
    pub fn without_excluded_terms(self) -> Self {
        Self { has_excluded_terms: false, ..self }
    }
}

/// The energies and the virial of a [`ForceField`], summed in float64.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Energies {
    /// That of the Lennard-Jones term.
    pub lennard_jones: f64,
    /// The Coulomb energy of the pairs that are not excluded.
    pub coulomb_pairs: f64,
    /// That of the excluded pairs.
    pub coulomb_excluded: f64,
    /// That of each atom with itself: half of an excluded pair's at no distance.
    pub coulomb_self: f64,
    /// The sum over all pairs of the outer product of `r[i] - r[j]` and the force on i. GROMACS reports -1/2 of it.
    pub virial: [[f64; 3]; 3],
}

impl Energies {
    /// The sum of the four energies.
    pub fn total(&self) -> f64 {
        self.lennard_jones + self.coulomb_pairs + self.coulomb_excluded + self.coulomb_self
    }
}
