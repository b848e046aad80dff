//! The particles and the settings of a gravity job, from its file and its options.

use std::collections::HashMap;

use anyhow::{Error, Result, anyhow};
use nearkin_nbody::{Bodies, ErrorKind, Real, Softening};

use super::settings::{Combine, GravityOptions, Law, Settings};
use crate::options::{Options, warn};
use crate::particles::{AXES, Numbers, Particles, Precision};
use crate::property::Property::{self, Mass, Velocity};
use crate::read::Needs;
use crate::tipsy::SUPPORT_PER_EPS;

pub struct System {
    /// In three dimensions, with masses.
    pub particles: Particles,
    /// The length for all. Without one, the particles have their own.
    pub softening: Option<f64>,
    pub settings: Settings,
}

impl System {
    /// Reads the file, with its velocities and its history if the particles are to move.
    pub fn load(options: &Options, gravity: &GravityOptions, moves: bool) -> Result<Self> {
        let given = gravity.softening()?;
        let all = &[Velocity, Mass, Property::Softening];
        let properties = &all[usize::from(!moves)..all.len() - usize::from(given.is_some())];
        let needs = Needs { properties, open_space: !gravity.ignores_cell(), history: moves, ..Needs::default() };
        let mut particles = options.load(needs)?;
        if particles.dimensions < 3 {
            let missing = AXES[particles.dimensions..].join(" and ");
            warn(&options.file, &format!("the file gives no {missing}, so that is taken as zero"));
            particles.pad()?;
        }
        let (saved_length, mut settings) =
            particles.history.run.as_ref().map(|run| (run.softening, run.settings)).unzip();
        if particles.history.has_eps {
            settings = settings.or((!gravity.has_law()).then_some(Settings::TIPSY));
            match particles
                .properties
                .get_mut(&Property::Softening)
                .filter(|_| settings.is_some_and(|own| own.law == Law::Spline))
            {
                Some(Numbers::F32(lengths)) => lengths.iter_mut().for_each(|eps| *eps *= SUPPORT_PER_EPS as f32),
                Some(Numbers::F64(lengths)) => lengths.iter_mut().for_each(|eps| *eps *= SUPPORT_PER_EPS),
                None => {}
            }
        }
        // One length for all is faster than the same length for each.
        let shared = match particles.properties.get(&Property::Softening).filter(|_| particles.count() > 0) {
            Some(lengths) => Some(lengths.get(0)).filter(|&first| (1..lengths.len()).all(|i| lengths.get(i) == first)),
            None => Some(0.0),
        };
        // The run has more digits of that length than the particles may have.
        let is_same =
            |saved: &f64| particles.count() == 0 || shared.is_some_and(|shared| shared as f32 == *saved as f32);
        let softening = given.or(saved_length.flatten().filter(is_same)).or(shared);
        Ok(Self { particles, softening, settings: gravity.settings(settings) })
    }

    pub fn softening_of(&self, particle: usize) -> f64 {
        self.softening.unwrap_or_else(|| self.particles.properties[&Property::Softening].get(particle))
    }

    pub fn bodies<T: Real>(&self) -> Result<Bodies<'_, T>> {
        let each = self.particles.property::<T>(Property::Softening)?;
        let softening = match (self.settings.law, self.softening) {
            (Law::Plummer, Some(length)) => Softening::plummer(length),
            (Law::Plummer, None) => Softening::plummer_each(each),
            (Law::Spline, Some(length)) => Softening::spline(length),
            (Law::Spline, None) => Softening::spline_each(each),
        };
        let softening = softening.combine(match self.settings.combine {
            Combine::Larger => nearkin_nbody::Combine::Larger,
            Combine::Mean => nearkin_nbody::Combine::Mean,
        });
        let positions: &[[T; 3]] = self.particles.coordinates.as_slice()?.as_chunks().0;
        Ok(Bodies::new(positions, self.particles.property::<T>(Mass)?, softening))
    }

    /// An error from the first field. The solver names one of two particles that coincide, and this names both.
    pub fn explain(&self, error: nearkin_nbody::Error) -> Error {
        let pair = (error.kind() == ErrorKind::InvalidInput).then(|| self.coincident_pair()).flatten();
        let Some((first, second)) = pair else { return error.into() };
        let (precision, way_out) = match self.particles.coordinates.precision() {
            Precision::F32 => (" in f32", ", or use --precision f64 if only rounding joins them"),
            Precision::F64 => ("", ""),
        };
        anyhow!(
            "particles {first} and {second} are at the same place{precision} and the softening is zero, so the pull is \
             infinite; give a --softening above zero, or move one of them{way_out}"
        )
    }

    /// The first two unsoftened particles at one place, of which at least one has mass.
    fn coincident_pair(&self) -> Option<(usize, usize)> {
        let (masses, mut first_at) = (self.particles.properties.get(&Mass)?, HashMap::new());
        (0..self.particles.count()).filter(|&i| self.softening_of(i) == 0.0).find_map(|i| {
            // Adding zero makes the two zeros the same.
            let place = [0, 1, 2].map(|axis| (self.particles.coordinates.get(3 * i + axis) + 0.0).to_bits());
            let first = *first_at.entry(place).or_insert(i);
            (first != i && masses.get(first) + masses.get(i) > 0.0).then_some((first, i))
        })
    }
}
