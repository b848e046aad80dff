//! The particles and the settings of a gravity job, from its file and its options.

use std::collections::HashMap;

use anyhow::{Error, Result, anyhow, bail, ensure};
use nearkin::dynamic::{Bodies, Softening};
use nearkin::formats::run::{Combine, Law, SUPPORT_PER_EPS, Settings};
use nearkin::formats::{AXES, CellDoubt, Frame, Named, Numbers, Precision, Property};
use nearkin::{dynamic, nbody};

use super::options::GravityOptions;
use crate::compute::arrays;
use crate::compute::work::Work;
use crate::input::flags::with_flags;
use crate::input::options::{Options, convert, load, warn};

pub struct System {
    /// In three dimensions, with masses.
    pub particles: Frame,
    /// The length for all. Without one, the particles have their own.
    pub softening: Option<f64>,
    pub settings: Settings,
}

impl System {
    /// Reads the file, with its velocities and its history if the particles are to move.
    pub fn load(options: &Options, gravity: &GravityOptions, moves: bool) -> Result<Self> {
        let given = gravity.softening()?;
        let all = &[Property::Velocity, Property::Mass, Property::Softening];
        let properties = &all[usize::from(!moves)..all.len() - usize::from(given.is_some())];
        let reader = options.reader().properties(properties).history(moves);
        let mut particles = load(&reader, &options.file, "", |frame| check(frame, gravity, given.is_none()))?;
        let of_run = particles.history.run.as_ref().and_then(|run| run.precision);
        let precision = options.precision.or(of_run).unwrap_or(particles.coordinates.precision());
        convert(&mut particles, &options.file, precision)?;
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

    pub fn bodies(&self) -> Result<Bodies<'_>> {
        let Self { particles, softening, settings } = self;
        let softening =
            softening.map_or(Softening::Each(arrays::scalars(particles, Property::Softening)?), Softening::All);
        let bodies = Bodies::new(arrays::positions(particles)?, arrays::scalars(particles, Property::Mass)?, softening);
        let law = match settings.law {
            Law::Plummer => dynamic::Law::Plummer,
            Law::Spline => dynamic::Law::Spline,
            other => bail!("the command cannot compute with the law {}; use a newer nearkin", other.name()),
        };
        let combine = if settings.combine == Combine::Mean { nbody::Combine::Mean } else { nbody::Combine::Larger };
        Ok(bodies.law(law).combine(combine))
    }

    /// A particle's mass.
    pub fn mass_of(&self, particle: usize) -> f64 {
        self.particles.properties[&Property::Mass].get(particle)
    }

    /// The size of one field.
    pub fn work(&self) -> Work {
        Work::gravity(&self.particles, &self.settings)
    }

    /// An error from the first field. The solver names one of two particles that coincide, and this names both.
    pub fn explain(&self, error: nearkin::Error) -> Error {
        let pair = (error.cause() == Some(nearkin::Cause::Coincident)).then(|| self.coincident_pair()).flatten();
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

    /// The first two unsoftened particles at one position, of which at least one has mass.
    fn coincident_pair(&self) -> Option<(usize, usize)> {
        let (masses, mut first_at) = (self.particles.properties.get(&Property::Mass)?, HashMap::new());
        (0..self.particles.count()).filter(|&i| self.softening_of(i) == 0.0).find_map(|i| {
            // Adding zero makes the two zeros the same.
            let position = [0, 1, 2].map(|axis| (self.particles.coordinates.get(3 * i + axis) + 0.0).to_bits());
            let first = *first_at.entry(position).or_insert(i);
            (first != i && masses.get(first) + masses.get(i) > 0.0).then_some((first, i))
        })
    }
}

/// Refuses a frame that is periodic, lacks masses, or lacks softenings although the job `needs_lengths`.
fn check(frame: &Frame, gravity: &GravityOptions, needs_lengths: bool) -> Result<()> {
    ensure!(
        gravity.ignores_cell() || !frame.cell.is_some_and(|cell| cell.periodic.contains(&true)),
        "the file {} a periodic cell, and gravity is for open space; pass --periodic none to ignore the cell",
        if frame.cell_doubt == Some(CellDoubt::NoFlags) { "may have" } else { "has" }
    );
    let require = |property| frame.require(property, "gravity").map_err(|error| with_flags(error, ""));
    require(Property::Mass)?;
    match require(Property::Softening) {
        Err(error) if needs_lengths => bail!("{error}, or give one length for all with --softening, which may be 0"),
        _ => Ok(()),
    }
}
