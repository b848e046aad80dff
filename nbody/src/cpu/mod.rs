//! The fast CPU path: rayon, and SIMD chosen at run time.

mod stage;

use std::marker::PhantomData;

use nearkin_kernels::{Buffer, Real, Result};

use crate::Field;
use crate::accuracy::{Aim, Sample};
use crate::frame::{Frame, Survey};
use crate::input::Input;
use crate::scene::{Cloud, Members, Scene};
use crate::solver::{Direct, Solver};

pub(crate) struct Cpu<T>(PhantomData<T>);

impl<T> Cpu<T> {
    pub fn new() -> Self {
        Self(PhantomData)
    }
}

impl<T: Real> Solver<T> for Cpu<T> {
    fn bucket_size(&self) -> u32 {
        64
    }

    fn survey(&mut self, input: &Input<T>) -> Result<Survey> {
        Ok(stage::survey(input))
    }

    fn list_sources(&mut self, input: &Input<T>, count: usize, out: &mut Buffer<u32>) -> Result<()> {
        stage::list_sources(input, count, out)
    }

    fn stage(&self, input: &Input<T>, frame: &Frame, members: &Members<T>, cloud: &mut Cloud<T>) -> Result<()> {
        stage::stage(input, frame, members, cloud)
    }

    fn direct(&mut self, _: &Scene<T>, _: Direct, _: &mut Field<T>) -> Result<()> {
        Err(crate::Error::new(crate::ErrorKind::Unavailable, "this device has no direct sum yet"))
    }

    fn audit_direct(&mut self, _: &Scene<T>, _: usize, _: &Field<T>) -> Result<Vec<Sample>> {
        Err(crate::Error::new(crate::ErrorKind::Unavailable, "this device has no direct sum yet"))
    }

    fn tree(&mut self, _: &Scene<T>, _: &Aim, _: &mut Field<T>) -> Result<Vec<Sample>> {
        Err(crate::Error::new(crate::ErrorKind::Unavailable, "this device has no tree method yet"))
    }
}
