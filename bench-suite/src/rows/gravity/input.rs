//! The particles and the targets of a gravity row, and the oracle's field at a sample of the targets.

use std::sync::{Arc, OnceLock};

use nearkin_nbody::oracle::{Ewald, FieldAt, System};
use nearkin_nbody::{Combine, Domain};
use nearkin_testkit::{self as testkit, Distribution, Particles};

use crate::Inputs;
use crate::inputs::{draw, generate, sample};

/// The oracle evaluates about this many pairs for an input, but at a number of targets within this range.
const ORACLE_PAIRS: u64 = 1 << 33;
const SAMPLES: [u64; 2] = [256, 4096];
/// The spline's length, and the largest of a particle's own: nearly the central spacing of 2^20 in a Plummer sphere.
const LONG_SOFTENING: f64 = 1e-2;

/// How an input departs from its distribution.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Variant {
    Plain,
    /// Each mass is multiplied by a factor from 0.5 to 1.5.
    UnequalMasses,
    Spline,
    /// Lengths are spread evenly over two decades.
    PlummerEach,
    /// Likewise.
    SplineEach,
    /// Nine particles in ten have no mass.
    Tracers,
    /// One particle in a hundred is a target.
    Subset,
    /// The targets are a Plummer sphere of as many separate points.
    Points,
    /// The positions are drawn from a unit Gaussian instead, and the softening is Plummer's.
    Gaussian(Lengths, Combine),
    /// Likewise, under a spline that holds about half of the pairs.
    WideSpline,
    /// The positions are five of that Gaussian's.
    Piles(Lengths),
    /// The positions are that Gaussian shrunk to a five-hundredth of the spline's support.
    NearlyCoincident,
    /// The positions are halos in the periodic unit cube, under a spline of a tenth of the spacing.
    Halos,
    /// Likewise, but a lattice that is displaced by this many spacings.
    Early(f64),
}

/// The lengths of the Gaussian inputs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Lengths {
    /// 0.05 for all.
    One,
    /// 0.02 or 0.08, at random.
    Two,
    /// Spread evenly between those.
    Range,
}

impl Lengths {
    const FOR_ALL: f64 = 0.05;

    fn draw(self, count: usize) -> Option<Vec<f32>> {
        let share = |uniform: f64| if self == Self::Two { uniform.round() } else { uniform };
        (self != Self::One).then(|| draw(count, 3, |rng| (0.02 + 0.06 * share(rng.uniform())) as f32))
    }
}

fn gaussian(count: usize, width: f64) -> Vec<[f32; 3]> {
    draw(count, 5, |rng| [(); 3].map(|()| (width * rng.normal()) as f32))
}

pub enum Targets {
    All,
    Indices(Vec<u32>),
    Points(Vec<[f32; 3]>),
}

/// It is in float32, and rows in float64 widen it, so that both share the oracle's work.
pub struct GravityInput {
    pub particles: Particles<f32>,
    /// These replace the particles' softening for all.
    pub softenings: Option<Vec<f32>>,
    pub is_spline: bool,
    pub combine: Combine,
    /// Unless space is open.
    pub domain: Option<Domain<3>>,
    pub targets: Targets,
    /// The targets that are checked.
    pub sample: Vec<usize>,
    expected: OnceLock<(Vec<FieldAt>, f64)>,
}

impl GravityInput {
    pub(super) fn shared(inputs: &mut Inputs, distribution: Distribution, variant: Variant, count: usize) -> Arc<Self> {
        inputs.shared(format!("{distribution:?} {variant:?}"), count, || Self::new(distribution, variant, count))
    }

    fn new(distribution: Distribution, variant: Variant, count: usize) -> Self {
        let side = (count as f64).cbrt().round();
        let count = if let Variant::Early(_) = variant { side.powi(3) as usize } else { count };
        let (mut particles, mut softenings, mut targets) = (distribution.generate(count, 1), None, Targets::All);
        let masses = particles.masses.iter_mut();
        match variant {
            Variant::Plain => {}
            Variant::UnequalMasses => {
                masses.zip(draw(count, 2, |rng| 0.5 + rng.uniform() as f32)).for_each(|(mass, factor)| *mass *= factor);
            }
            Variant::Spline => particles.softening = LONG_SOFTENING,
            Variant::PlummerEach | Variant::SplineEach => {
                softenings = Some(draw(count, 3, |rng| (LONG_SOFTENING * 0.01_f64.powf(rng.uniform())) as f32));
            }
            Variant::Tracers => masses.enumerate().for_each(|(i, mass)| *mass *= if i % 10 == 0 { 10.0 } else { 0.0 }),
            Variant::Subset => targets = Targets::Indices((0..count as u32).step_by(100).collect()),
            Variant::Points => targets = Targets::Points(generate(count, 4, testkit::plummer)),
            Variant::Gaussian(lengths, _) => {
                (particles.positions, particles.softening, softenings) =
                    (gaussian(count, 1.0), Lengths::FOR_ALL, lengths.draw(count));
            }
            Variant::WideSpline => (particles.positions, particles.softening) = (gaussian(count, 1.0), 2.0),
            Variant::Piles(lengths) => {
                particles.positions = gaussian(5, 1.0).into_iter().cycle().take(count).collect();
                (particles.softening, softenings) = (Lengths::FOR_ALL, lengths.draw(count));
            }
            Variant::NearlyCoincident => {
                (particles.positions, particles.softening) = (gaussian(count, 1e-4), Lengths::FOR_ALL)
            }
            Variant::Halos => particles.positions = testkit::halos(count, 1),
            Variant::Early(shift) => particles.positions = testkit::early_universe(side as usize, shift, 1),
        }
        let is_periodic = matches!(variant, Variant::Halos | Variant::Early(_));
        let domain = Domain::periodic([1.0; 3]).ok().filter(|_| is_periodic);
        if is_periodic {
            particles.softening = 0.1 / (count as f64).cbrt();
        }
        let is_spline = is_periodic
            || matches!(
                variant,
                Variant::Spline | Variant::SplineEach | Variant::WideSpline | Variant::NearlyCoincident
            );
        let combine = if let Variant::Gaussian(_, combine) = variant { combine } else { Combine::Larger };
        let mut input = Self {
            particles,
            softenings,
            is_spline,
            combine,
            domain,
            targets,
            sample: Vec::new(),
            expected: OnceLock::new(),
        };
        let [least, most] = SAMPLES;
        input.sample = sample(input.target_count(), (ORACLE_PAIRS / count as u64).clamp(least, most) as usize);
        input
    }

    pub fn target_count(&self) -> usize {
        match &self.targets {
            Targets::All => self.particles.positions.len(),
            Targets::Indices(indices) => indices.len(),
            Targets::Points(points) => points.len(),
        }
    }

    /// The right field at each of [`GravityInput::sample`].
    pub fn expected(&self) -> &[FieldAt] {
        &self.oracle().0
    }

    /// That, and the least acceleration that an error is relative to.
    pub fn oracle(&self) -> &(Vec<FieldAt>, f64) {
        self.expected.get_or_init(|| {
            let Particles { positions, masses, softening, constant } = &self.particles;
            let softening_of = |i: usize| self.softenings.as_ref().map_or(*softening, |lengths| lengths[i].into());
            let system = System {
                positions: positions.iter().map(|position| position.map(f64::from)).collect(),
                masses: masses.iter().map(|&mass| constant * f64::from(mass)).collect(),
                softenings: (0..masses.len()).map(softening_of).collect(),
                is_spline: self.is_spline,
                combine: self.combine,
            };
            if let Some(ewald) = self.domain.map(|domain| Ewald::down_to(1e-9, &system, &domain)) {
                return (ewald.at_particles(&self.sample), ewald.least_acceleration());
            }
            let sample = self.sample.iter();
            let fields = match &self.targets {
                Targets::All => system.at_particles(&self.sample),
                Targets::Indices(all) => system.at_particles(&sample.map(|&k| all[k] as usize).collect::<Vec<_>>()),
                Targets::Points(all) => system.at_points(&sample.map(|&k| all[k].map(f64::from)).collect::<Vec<_>>()),
            };
            (fields, 0.0)
        })
    }
}
