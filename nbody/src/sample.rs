//! A few of a call's sources and targets on the host, from which the cost of the tree is foreseen.

use nearkin_kernels::{Buffer, Device, Real, Result};

use crate::accuracy::sampled_place;
use crate::frame::Frame;
use crate::input::Input;
use crate::scene::{Cloud, Members};
use crate::solver::Solver;

/// One member in this many is sampled, but a number within this range.
const MEMBERS_PER_SAMPLE: usize = 4096;
const SAMPLES: [usize; 2] = [256, 4096];

/// In the frame's units.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sampled {
    pub position: [f64; 3],
    /// As it is stored.
    pub softening: f64,
}

pub(crate) struct Sampler<T> {
    places: Buffer<u32>,
    /// The number of members that `places` were drawn from.
    drawn_from: usize,
    cloud: Cloud<T>,
}

impl<T: Real> Sampler<T> {
    pub fn new(device: &Device) -> Self {
        Self { places: Buffer::new(device), drawn_from: 0, cloud: Cloud::new(device) }
    }

    /// It waits.
    pub fn draw(
        &mut self,
        solver: &dyn Solver<T>,
        (input, frame): (&Input<T>, &Frame),
        members: Members<T>,
    ) -> Result<Vec<Sampled>> {
        let count = (members.count / MEMBERS_PER_SAMPLE).clamp(SAMPLES[0], SAMPLES[1]).min(members.count);
        if std::mem::take(&mut self.drawn_from) != members.count {
            self.places
                .write(&(0..count).map(|k| sampled_place(k, count, members.count) as u32).collect::<Vec<_>>())?;
        }
        self.drawn_from = members.count;
        self.cloud.resize(count, input.law)?;
        solver.stage(input, frame, &Members { count, order: Some(&self.places), ..members }, &mut self.cloud)?;
        let (bodies, softenings) = (self.cloud.bodies.to_vec()?, self.cloud.softenings.to_vec()?);
        let sampled = |(k, &[x, y, z, _]): (usize, &[T; 4])| Sampled {
            position: [x, y, z].map(Into::into),
            softening: softenings.get(k).map_or(frame.softening2, |&own| own.into()),
        };
        Ok(bodies.iter().enumerate().map(sampled).collect())
    }
}
