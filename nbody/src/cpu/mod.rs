//! The fast CPU path: rayon, and SIMD chosen at run time.

mod direct;
mod pairs;
mod pool;
mod rows;
pub(crate) mod simd;
mod stage;
mod tasks;
mod tile;
mod tree;
mod tuning;

use nearkin_kernels::{Buffer, Device, Real, Result};

use self::direct::DirectSum;
use self::pool::Pool;
use self::simd::Scalar;
use self::tile::Sum;
use self::tree::Multipoles;
use crate::Field;
use crate::accuracy::{Aim, Sample, sampled_place};
use crate::frame::{Frame, Survey};
use crate::input::Input;
use crate::scene::{Cloud, Members, Scene};
use crate::solver::{Direct, Solver};

pub(crate) struct Cpu<T: Real> {
    /// The last sum of each target, by its place.
    sums: Buffer<Sum>,
    direct: Pool<direct::Scratch<T>>,
    wide: Pool<direct::Scratch<f64>>,
    multipoles: Multipoles<T>,
}

impl<T: Real> Cpu<T> {
    pub fn new(device: &Device) -> Self {
        let (direct, wide) = (Pool::default(), Pool::default());
        Self { sums: Buffer::new(device), direct, wide, multipoles: Multipoles::new(device) }
    }
}

impl<T: Scalar> Solver<T> for Cpu<T> {
    fn bucket_size(&self, _sources: usize, _members: usize) -> u32 {
        tuning::BUCKET
    }

    fn least_series_distance2(&self) -> f64 {
        0.0
    }

    fn survey(&mut self, input: &Input<T>) -> Result<Survey> {
        stage::survey(self.sums.device(), input)
    }

    fn list_sources(&mut self, input: &Input<T>, count: usize, out: &mut Buffer<u32>) -> Result<()> {
        stage::list_sources(input, count, out)
    }

    fn stage(&self, input: &Input<T>, frame: &Frame, members: &Members<T>, cloud: &mut Cloud<T>) -> Result<()> {
        stage::stage(input, frame, members, cloud)
    }

    fn classify(&self, softenings: &Buffer<T>, edges: &[f64], out: &mut Buffer<u32>) -> Result<()> {
        stage::classify(softenings, edges, out)
    }

    fn direct(&mut self, scene: &Scene<T>, kind: Direct, out: &mut Field<T>) -> Result<()> {
        self.sums.resize_filled(scene.targets.len(), 0)?;
        let (task, sums) = (direct::task(scene, scene.targets.len()), self.sums.as_mut_slice()?);
        match kind {
            Direct::Symmetric => DirectSum::new(scene, out, &self.direct, &task)?.symmetric(sums),
            Direct::OneSided => DirectSum::new(scene, out, &self.direct, &task)?.one_sided(&|place| place, sums),
            Direct::Wide => DirectSum::new(scene, out, &self.wide, &task)?.one_sided(&|place| place, sums),
        }?;
        rows::write(scene, sums, out)
    }

    fn audit_direct(&mut self, scene: &Scene<T>, count: usize, out: &Field<T>) -> Result<Vec<Sample>> {
        let (sums, mut right) = (self.sums.as_slice()?, vec![[0.0; 4]; count]);
        let place = |sample| sampled_place(sample, count, sums.len());
        DirectSum::new(scene, out, &self.wide, &direct::task(scene, count))?.one_sided(&place, &mut right)?;
        Ok(right.iter().enumerate().map(|(sample, right)| rows::compare::<T>(&sums[place(sample)], right)).collect())
    }

    fn tree(&mut self, scene: &Scene<T>, aim: &Aim, out: &mut Field<T>) -> Result<Vec<Sample>> {
        if aim.is_first {
            self.sums.resize_for_overwrite(scene.targets.len())?;
        }
        self.multipoles.pass(scene, aim, self.sums.as_mut_slice()?, out)
    }
}
