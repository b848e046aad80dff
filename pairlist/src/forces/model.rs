//! A force field, checked and scaled for the inner loops.
//!
//! With `s = (sigma / r)^6` for the scaled sigma, which is 2^(1/6) times the user's, and the scaled epsilon, which is 12
//! times the user's, a pair has the energy `epsilon s (s - 2) / 12`, and its force times r is `epsilon s (s - 1)`.

use std::f64::consts::FRAC_2_SQRT_PI;

use nearkin_kernels::host::{collect, filled};
use nearkin_kernels::source::shared;
use nearkin_kernels::{Buffer, Cause, Device, Real, Result, scratch};
use nearkin_octree::layout::Point;

use super::force_field::{Coefficients, Coulomb, CoulombLaw, ForceField, Mixing};
use crate::state::layout::QuadRow;

/// The float32 terms divide by the cube of a distance, which overflows not far below this.
const LEAST_FLOAT32_CUTOFF: f64 = 1e-11;
/// Two types make a 32-bit index.
const MAX_TYPES: usize = (1 << 16) - 1;

shared! {
    pub(super) header MODEL_HEADER = "nearkin-pairlist/forces/model.rs", [];

    /// How a pair gets its sigma and epsilon from its atoms' [`AtomParameters`]. Mixed epsilons are multiplied.
    pub(crate) enum Dispersion {
        None,
        /// The sigmas' sum is the pair's.
        Arithmetic,
        /// Their product is the square of the pair's.
        Geometric,
        /// Their types pick a [`TableEntry`].
        Table,
    }

    pub(crate) enum Electrostatics {
        None,
        ReactionField,
        Ewald,
    }

    /// An atom's charge times the root of the constant, its sigma and its epsilon.
    #[derive(Default)]
    #[repr(align(16))]
    pub(crate) struct AtomParameters<T> {
        pub charge: T,
        pub sigma: T,
        pub epsilon: T,
        /// Its type is in the first four bytes.
        pub type_bits: T,
    }

    /// The square of a pair's scaled sigma, and its scaled epsilon.
    pub(crate) fields TableEntry<T> {
        pub sigma2: T,
        pub epsilon: T,
    }

    #[derive(Default)]
    pub(crate) struct ForceConstants {
        /// One over the squared cutoff if the Lennard-Jones energy is shifted, and otherwise zero.
        pub shift: f64,
        /// Those of the reaction field.
        pub k: f64,
        pub c: f64,
        pub beta: f64,
        pub types: u32,
        /// 1 or 0.
        pub has_excluded_terms: u32,
    }

    /// The indices of [`ForceTotals`].
    pub(super) const LENNARD_JONES: usize = 0;
    pub(super) const COULOMB: usize = 1;
    /// The first of six, which have the excluded pairs' part too.
    pub(super) const VIRIAL: usize = 2;
    pub(super) const EXCLUDED: usize = VIRIAL + 6;
    pub(super) const TOTALS: usize = EXCLUDED + 1;
    /// The blocks of a kernel add to one of this many copies of the totals.
    pub(super) const TOTAL_COPIES: usize = 32;
}

/// The energies and the virial, summed over all pairs.
pub(crate) type ForceTotals = [f64; TOTALS];
/// The axes of each entry of the virial.
pub(super) const VIRIAL_AXES: [[usize; 2]; 6] = [[0, 0], [1, 1], [2, 2], [0, 1], [0, 2], [1, 2]];

/// The rows of a quad's parameters: the charges, *half* of the sigmas, the epsilons, and the types' bits.
/// With a table, an atom's epsilon is one, or zero if it is zero with every type.
pub(crate) type QuadParameters<T> = [QuadRow<T>; 4];

scratch! {
    #[derive(Debug)]
    pub(crate) struct ForceModel<T> {
        pub dispersion: Dispersion = Dispersion::None,
        pub electrostatics: Electrostatics = Electrostatics::None,
        pub constants: ForceConstants = ForceConstants::default(),
        pub self_energy: f64 = 0.0,
        /// Beyond this distance, even the strongest pair of some term underflows in `T`.
        pub longest: f64 = f64::INFINITY,
        pub table: Buffer<TableEntry<T>>,
        /// Whether each type of the table has an epsilon that is not zero.
        pub disperses: Vec<bool> = Vec::new(),
        pub by_atom: Buffer<AtomParameters<T>>,
        /// The words of each slot's [`AtomParameters`], as of the build with this number.
        pub by_slot: Buffer<u32>,
        pub arranged_for: Option<u64> = None,
        /// On the CPU, the same again, as its loops read them.
        pub by_quad: Buffer<QuadParameters<T>>,
        /// On a GPU, the copies of the totals.
        pub totals: Buffer<ForceTotals>,
    }
}

/// Fails for the first of `values` that is not finite, in `T` too, or that is negative unless it `may_be_negative`.
fn check_values<T: Real>(
    argument: &'static str,
    what: &str,
    values: impl Iterator<Item = f64>,
    may_be_negative: bool,
) -> Result<()> {
    let is_bad = |value: f64| !T::from_f64(value).is_finite() || (value < 0.0 && !may_be_negative);
    let Some((index, value)) = values.enumerate().find(|&(_, value)| is_bad(value)) else { return Ok(()) };
    let (name, sign) = (std::any::type_name::<T>(), if may_be_negative { "" } else { ", and not negative" });
    Err(Cause::OutOfRange
        .error(argument, format!("the {what} {index} is {value:?}; it must be finite in {name}{sign}"))
        .at(index as u64))
}

fn check_len(argument: &'static str, len: usize, atoms: usize) -> Result<()> {
    let refuse = || format!("there are {len} {argument} and {atoms} atoms; give one for each");
    if len == atoms { Ok(()) } else { Err(Cause::WrongLength.error(argument, refuse())) }
}

/// Returns the number of types.
fn check_table<T: Real>(types: &[u32], table: &[[f64; 2]]) -> Result<usize> {
    let count = table.len().isqrt();
    if count * count != table.len() || count > MAX_TYPES {
        let cause = if count > MAX_TYPES { Cause::OverLimit } else { Cause::WrongLength };
        let message = format!("the table has {} entries; give n by n, for n types up to {MAX_TYPES}", table.len());
        return Err(cause.error("table", message));
    }
    check_values::<T>("table", "sigma of table entry", table.iter().map(|entry| entry[0]), false)?;
    check_values::<T>("table", "epsilon of table entry", table.iter().map(|entry| entry[1]), false)?;
    let mirror = |index: usize| table[index % count * count + index / count];
    if let Some(index) = (0..table.len()).find(|&index| table[index] != mirror(index)) {
        let (a, b, entry, mirror) = (index / count, index % count, table[index], mirror(index));
        return Err(Cause::Inconsistent.error("table", format!(
            "the table has {entry:?} for the types {a} and {b}, but {mirror:?} for {b} and {a}; make it symmetric"
        )).at(index as u64));
    }
    let Some((atom, kind)) = (0..).zip(types).find(|&(_, &kind)| kind as usize >= count) else { return Ok(count) };
    let message =
        format!("the type of atom {atom} is {kind}, and the table has {count} types; number them from 0 to below that");
    Err(Cause::OutOfRange.error("types", message).at(atom))
}

impl<T: Real> ForceModel<T> {
    pub fn of(device: &Device, field: &ForceField, atoms: usize, cutoff: f64) -> Result<Self> {
        if size_of::<T>() == 4 && cutoff > 0.0 && cutoff < LEAST_FLOAT32_CUTOFF {
            return Err(Cause::Precision.error("cutoff", format!(
                "the cutoff is {cutoff:?}, and f32 forces overflow below {LEAST_FLOAT32_CUTOFF:?}; use a smaller unit \
                 of length, or f64"
            )));
        }
        let mut model = Self::new(device);
        // With a cutoff of zero there are no pairs, and nothing to shift.
        let inverse_cutoff = if cutoff > 0.0 { cutoff.recip() } else { 0.0 };
        let mut by_atom = filled(AtomParameters::default(), atoms)?;
        if let Some(term) = field.lennard_jones {
            model.set_dispersion(term.coefficients, &mut by_atom)?;
            model.constants.shift = if term.is_shifted { inverse_cutoff.powi(2) } else { 0.0 };
        }
        if let Some(term) = field.coulomb {
            model.set_electrostatics(&term, inverse_cutoff, &mut by_atom)?;
        }
        model.by_atom.write(&by_atom)?;
        Ok(model)
    }

    /// Takes a term in which like atoms have a force over r of about `strength / r^power`. The loops hold both factors.
    fn limit_length(&mut self, strengths: impl Iterator<Item = f64>, power: f64) {
        let (most, least): (_, f64) = (strengths.fold(0.0, f64::max), T::min_positive_value().into());
        if most > 0.0 {
            let longest = if most < least { 0.0 } else { (most.min(1.0) / least).powf(power.recip()) };
            self.longest = self.longest.min(longest);
        }
    }

    fn set_dispersion(&mut self, coefficients: Coefficients, by_atom: &mut [AtomParameters<T>]) -> Result<()> {
        let widening = 2_f64.powf(1.0 / 6.0);
        match coefficients {
            Coefficients::Mixed { rule, sigmas, epsilons } => {
                check_len("sigmas", sigmas.len(), by_atom.len())?;
                check_len("epsilons", epsilons.len(), by_atom.len())?;
                check_values::<T>("sigmas", "sigma of atom", sigmas.iter().copied(), false)?;
                check_values::<T>("epsilons", "epsilon of atom", epsilons.iter().copied(), false)?;
                self.limit_length(epsilons.iter().copied(), 2.0);
                let factor;
                (self.dispersion, factor) = match rule {
                    Mixing::LorentzBerthelot => (Dispersion::Arithmetic, widening / 2.0),
                    Mixing::Geometric => (Dispersion::Geometric, widening),
                };
                for ((atom, sigma), epsilon) in by_atom.iter_mut().zip(sigmas).zip(epsilons) {
                    [atom.sigma, atom.epsilon] = [factor * sigma, (12.0 * epsilon).sqrt()].map(T::from_f64);
                }
            }
            Coefficients::ByType { types, table } => {
                check_len("types", types.len(), by_atom.len())?;
                (self.dispersion, self.constants.types) = (Dispersion::Table, check_table::<T>(types, table)? as u32);
                self.limit_length(table.iter().map(|entry| entry[1]), 2.0);
                let scaled = collect(table.iter().map(|[sigma, epsilon]| TableEntry {
                    sigma2: T::from_f64((widening * sigma).powi(2)),
                    epsilon: T::from_f64(12.0 * epsilon),
                }))?;
                let rows = scaled.chunks(table.len().isqrt().max(1));
                self.disperses = collect(rows.map(|row| row.iter().any(|entry| !entry.epsilon.is_zero())))?;
                self.table.write(&scaled)?;
                for (atom, &kind) in by_atom.iter_mut().zip(types) {
                    *atom = bytemuck::cast(Point::new([T::zero(); 3], kind));
                }
            }
        }
        Ok(())
    }

    fn set_electrostatics(
        &mut self,
        term: &Coulomb,
        inverse_cutoff: f64,
        by_atom: &mut [AtomParameters<T>],
    ) -> Result<()> {
        let refuse = |argument, name: &str, value: f64, rule: &str| {
            Err(Cause::OutOfRange.error(argument, format!("{name} is {value:?}; it must be {rule}")))
        };
        check_len("charges", term.charges.len(), by_atom.len())?;
        check_values::<T>("charges", "charge of atom", term.charges.iter().copied(), true)?;
        if !(term.constant.is_finite() && term.constant >= 0.0) {
            return refuse("constant", "the Coulomb constant", term.constant, "finite, and not negative");
        }
        // What an excluded pair of unit charges has at no distance.
        let at_zero = match term.law {
            CoulombLaw::ReactionField { permittivity } if permittivity > 0.0 => {
                let share = 0.5 - 1.5 / (2.0 * permittivity + 1.0);
                (self.constants.k, self.constants.c) = (share * inverse_cutoff.powi(3), (1.0 + share) * inverse_cutoff);
                self.electrostatics = Electrostatics::ReactionField;
                -self.constants.c
            }
            CoulombLaw::ReactionField { permittivity } => {
                return refuse("permittivity", "the permittivity", permittivity, "positive");
            }
            CoulombLaw::Ewald { beta } if T::from_f64(beta).is_finite() && beta >= 0.0 => {
                (self.electrostatics, self.constants.beta) = (Electrostatics::Ewald, beta);
                -FRAC_2_SQRT_PI * beta
            }
            CoulombLaw::Ewald { beta } => return refuse("beta", "Ewald's beta", beta, "finite, and not negative"),
        };
        if term.has_excluded_terms {
            self.constants.has_excluded_terms = 1;
            self.self_energy = 0.5 * at_zero * term.constant * term.charges.iter().map(|q| q * q).sum::<f64>();
        }
        self.limit_length(term.charges.iter().map(|q| term.constant * q * q), 3.0);
        let factor = term.constant.sqrt();
        by_atom.iter_mut().zip(term.charges).for_each(|(atom, charge)| atom.charge = T::from_f64(factor * charge));
        Ok(())
    }
}
