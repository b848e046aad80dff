//! A force field, checked and scaled for the inner loops. Mirrors `force.cu`.
//!
//! With `s = (sigma / r)^6` for the scaled sigma, which is 2^(1/6) times the user's, and the scaled epsilon, which is 12
//! times the user's, a pair has the energy `epsilon s (s - 2) / 12`, and its force times r is `epsilon s (s - 1)`.

use std::f64::consts::FRAC_2_SQRT_PI;

use bytemuck::{Pod, Zeroable};
use nearkin_kernels::host::{collect, filled};
use nearkin_kernels::{Buffer, Device, Real, Result, invalid};
use nearkin_octree::layout::Point;

use crate::force_field::{Coefficients, Law};
use crate::{Coulomb, ForceField, Mixing};

/// The float32 terms divide by the cube of a distance, which overflows not far below this.
const LEAST_FLOAT32_CUTOFF: f64 = 1e-11;
/// Two types make a 32-bit index.
const MAX_TYPES: usize = (1 << 16) - 1;

/// How a pair gets its sigma and epsilon from its atoms' [`Parameters`]. Epsilons that are mixed are multiplied.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Dispersion {
    None,
    /// The sigmas' sum is the pair's.
    Arithmetic,
    /// Their product is the square of the pair's.
    Geometric,
    /// The table has the square of the pair's sigma, and its epsilon.
    Table,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Electrostatics {
    None,
    ReactionField,
    Ewald,
}

/// An atom's charge times the root of the constant, its sigma and its epsilon, tagged with its type.
pub(crate) type Parameters<T> = Point<T>;

#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Constants {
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

/// Sums over all pairs.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Totals {
    pub lennard_jones: f64,
    pub coulomb: f64,
    /// xx, yy, zz, xy, xz and yz, with the excluded pairs' part.
    pub virial: [f64; 6],
    pub excluded: f64,
}

#[derive(Debug)]
pub(crate) struct Model<T> {
    pub dispersion: Dispersion,
    pub electrostatics: Electrostatics,
    pub constants: Constants,
    pub self_energy: f64,
    pub table: Buffer<[T; 2]>,
    pub by_atom: Buffer<Parameters<T>>,
    /// The words of each slot's [`Parameters`], as of the build with this number.
    pub by_slot: Buffer<u32>,
    pub arranged_for: Option<u64>,
}

/// Fails for the first of `values` that is not finite, in `T` too, or that is negative unless it `may_be_negative`.
fn check_values<T: Real>(what: &str, values: impl Iterator<Item = f64>, may_be_negative: bool) -> Result<()> {
    let is_bad = |value: f64| !T::from_f64(value).is_finite() || (value < 0.0 && !may_be_negative);
    let Some((index, value)) = values.enumerate().find(|&(_, value)| is_bad(value)) else { return Ok(()) };
    let (name, sign) = (std::any::type_name::<T>(), if may_be_negative { "" } else { ", and not negative" });
    Err(invalid(format!("the {what} {index} is {value:?}; it must be finite in {name}{sign}")))
}

fn check_len(what: &str, len: usize, atoms: usize) -> Result<()> {
    if len == atoms {
        Ok(())
    } else {
        Err(invalid(format!("there are {len} {what} and {atoms} atoms; give one for each")))
    }
}

/// Returns the number of types.
fn check_table<T: Real>(types: &[u32], table: &[[f64; 2]]) -> Result<usize> {
    let count = table.len().isqrt();
    if count * count != table.len() || count > MAX_TYPES {
        let len = table.len();
        return Err(invalid(format!("the table has {len} entries; give n by n, for n types up to {MAX_TYPES}")));
    }
    check_values::<T>("sigma of table entry", table.iter().map(|entry| entry[0]), false)?;
    check_values::<T>("epsilon of table entry", table.iter().map(|entry| entry[1]), false)?;
    let mirror = |index: usize| table[index % count * count + index / count];
    if let Some(index) = (0..table.len()).find(|&index| table[index] != mirror(index)) {
        let (a, b, entry, mirror) = (index / count, index % count, table[index], mirror(index));
        return Err(invalid(format!(
            "the table has {entry:?} for the types {a} and {b}, but {mirror:?} for {b} and {a}; make it symmetric"
        )));
    }
    match types.iter().position(|&kind| kind as usize >= count) {
        Some(atom) => Err(invalid(format!(
            "the type of atom {atom} is {}, and the table has {count} types; number them from 0 to below that",
            types[atom]
        ))),
        None => Ok(count),
    }
}

impl<T: Real> Model<T> {
    pub fn new(device: &Device, field: &ForceField, atoms: usize, cutoff: f64) -> Result<Self> {
        if size_of::<T>() == 4 && cutoff > 0.0 && cutoff < LEAST_FLOAT32_CUTOFF {
            return Err(invalid(format!(
                "the cutoff is {cutoff:?}, and f32 forces overflow below {LEAST_FLOAT32_CUTOFF:?}; use a smaller unit \
                 of length, or f64"
            )));
        }
        let mut model = Self {
            dispersion: Dispersion::None,
            electrostatics: Electrostatics::None,
            constants: Constants::default(),
            self_energy: 0.0,
            table: Buffer::new(device),
            by_atom: Buffer::new(device),
            by_slot: Buffer::new(device),
            arranged_for: None,
        };
        // With a cutoff of zero there are no pairs, and nothing to shift.
        let inverse_cutoff = if cutoff > 0.0 { cutoff.recip() } else { 0.0 };
        let mut by_atom = filled(Parameters::default(), atoms)?;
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

    fn set_dispersion(&mut self, coefficients: Coefficients, by_atom: &mut [Parameters<T>]) -> Result<()> {
        let widening = 2_f64.powf(1.0 / 6.0);
        match coefficients {
            Coefficients::Mixed { rule, sigmas, epsilons } => {
                check_len("sigmas", sigmas.len(), by_atom.len())?;
                check_len("epsilons", epsilons.len(), by_atom.len())?;
                check_values::<T>("sigma of atom", sigmas.iter().copied(), false)?;
                check_values::<T>("epsilon of atom", epsilons.iter().copied(), false)?;
                let factor;
                (self.dispersion, factor) = match rule {
                    Mixing::LorentzBerthelot => (Dispersion::Arithmetic, widening / 2.0),
                    Mixing::Geometric => (Dispersion::Geometric, widening),
                };
                for ((atom, sigma), epsilon) in by_atom.iter_mut().zip(sigmas).zip(epsilons) {
                    atom.position = [0.0, factor * sigma, (12.0 * epsilon).sqrt()].map(T::from_f64);
                }
            }
            Coefficients::ByType { types, table } => {
                check_len("types", types.len(), by_atom.len())?;
                (self.dispersion, self.constants.types) = (Dispersion::Table, check_table::<T>(types, table)? as u32);
                let scaled = table.iter().map(|[sigma, epsilon]| [(widening * sigma).powi(2), 12.0 * epsilon]);
                self.table.write(&collect(scaled.map(|entry| entry.map(T::from_f64)))?)?;
                by_atom.iter_mut().zip(types).for_each(|(atom, &kind)| *atom = Point::new([T::zero(); 3], kind));
            }
        }
        Ok(())
    }

    fn set_electrostatics(&mut self, term: &Coulomb, inverse_cutoff: f64, by_atom: &mut [Parameters<T>]) -> Result<()> {
        let refuse =
            |name: &str, value: f64, rule: &str| Err(invalid(format!("{name} is {value:?}; it must be {rule}")));
        check_len("charges", term.charges.len(), by_atom.len())?;
        check_values::<T>("charge of atom", term.charges.iter().copied(), true)?;
        if !(term.constant.is_finite() && term.constant >= 0.0) {
            return refuse("the Coulomb constant", term.constant, "finite, and not negative");
        }
        // What an excluded pair of unit charges has at no distance.
        let at_zero = match term.law {
            Law::ReactionField { permittivity } if permittivity > 0.0 => {
                let share = 0.5 - 1.5 / (2.0 * permittivity + 1.0);
                (self.constants.k, self.constants.c) = (share * inverse_cutoff.powi(3), (1.0 + share) * inverse_cutoff);
                self.electrostatics = Electrostatics::ReactionField;
                -self.constants.c
            }
            Law::ReactionField { permittivity } => return refuse("the permittivity", permittivity, "positive"),
            Law::Ewald { beta } if T::from_f64(beta).is_finite() && beta >= 0.0 => {
                (self.electrostatics, self.constants.beta) = (Electrostatics::Ewald, beta);
                -FRAC_2_SQRT_PI * beta
            }
            Law::Ewald { beta } => return refuse("Ewald's beta", beta, "finite, and not negative"),
        };
        if term.has_excluded_terms {
            self.constants.has_excluded_terms = 1;
            self.self_energy = 0.5 * at_zero * term.constant * term.charges.iter().map(|q| q * q).sum::<f64>();
        }
        let factor = term.constant.sqrt();
        by_atom.iter_mut().zip(term.charges).for_each(|(atom, charge)| atom.position[0] = T::from_f64(factor * charge));
        Ok(())
    }
}
