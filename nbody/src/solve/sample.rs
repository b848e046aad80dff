//! A few of a call's sources and targets on the host, from which the cost of the tree is predicted.

use nearkin_kernels::{Buffer, Real, Result};

use crate::audit::sampled_index;
use crate::particles::arrays::{Body, Members, ParticleArrays};
use crate::particles::copy_scaled;

/// One member in this many is sampled, but a number within this range.
const MEMBERS_PER_SAMPLE: usize = 4096;
const SAMPLES: [usize; 2] = [256, 4096];

/// In scaled units.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sampled {
    pub position: [f64; 3],
    /// As it is stored.
    pub softening: f64,
}

scratch! {
    pub(crate) struct Sampler<T> {
        indices: Buffer<u32>,
        /// The number of members that `indices` were drawn from.
        drawn_from: usize = 0,
        particles: ParticleArrays<T>,
    }
}

impl<T: Real> Sampler<T> {
    /// It waits.
    pub fn draw(&mut self, members: Members<T>) -> Result<Vec<Sampled>> {
        let count = (members.count / MEMBERS_PER_SAMPLE).clamp(SAMPLES[0], SAMPLES[1]).min(members.count);
        if std::mem::take(&mut self.drawn_from) != members.count {
            let indices: Vec<_> = (0..count).map(|k| sampled_index(k, count, members.count) as u32).collect();
            self.indices.write(&indices)?;
        }
        self.drawn_from = members.count;
        copy_scaled(&Members { count, order: Some(&self.indices), ..members }, &mut self.particles)?;
        let (bodies, softenings) = (self.particles.bodies.to_vec()?, self.particles.softenings.to_vec()?);
        let sampled = |(k, body): (usize, &Body<T>)| Sampled {
            position: body.position.map(Into::into),
            softening: softenings.get(k).map_or(members.units.softening2, |&own| own.into()),
        };
        Ok(bodies.iter().enumerate().map(sampled).collect())
    }
}
