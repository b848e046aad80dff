//! The CPU path.
#![allow(unused)]

use std::any::Any;
use std::marker::PhantomData;

use nearkin_kernels::internal::Resident;
use nearkin_kernels::{Buffer, Error, ErrorKind, Real, Result, Values};
use nearkin_nbr_search::PairFunction;
use nearkin_nbr_search::internal::Column;
use nearkin_octree::internal::Point;

use crate::Pairs;
use crate::backend::{Backend, PairCounts, Prune};
use crate::model::{Model, Totals};
use crate::state::State;
use crate::strain::Strain;

#[derive(Debug)]
pub(crate) struct Cpu<T>(PhantomData<T>);

fn missing<V>() -> Result<V> {
    Err(Error::new(ErrorKind::Unavailable, "pair lists do not run on the CPU yet"))
}

impl<T: Real> Cpu<T> {
    pub fn new() -> Self {
        Self(PhantomData)
    }

    pub fn sum<F: PairFunction<T>>(
        &mut self,
        state: &State<T>,
        function: &F,
        (fields, tables): (&Buffer<u32>, &[Values<T>]),
        out: &mut Buffer<F::Sums>,
    ) -> Result<()> {
        missing()
    }
}

impl<T: Real> Backend<T> for Cpu<T> {
    fn wrap(&mut self, state: &mut State<T>, positions: Resident<T>, wrapped: &mut Buffer<Point<T>>) -> Result<()> {
        missing()
    }
    fn cluster(&mut self, state: &mut State<T>, sorted: &Buffer<Point<T>>) -> Result<()> {
        missing()
    }
    fn follow(&mut self, state: &mut State<T>, positions: Resident<T>, strains: &[Strain; 2]) -> Result<()> {
        missing()
    }
    fn find_partners(&mut self, state: &mut State<T>) -> Result<()> {
        missing()
    }
    fn search(&mut self, state: &mut State<T>, images: [i32; 3]) -> Result<()> {
        missing()
    }
    fn prune(&mut self, state: &mut State<T>, prune: Prune) -> Result<()> {
        missing()
    }
    fn count_tiles(&mut self, state: &State<T>) -> Result<[u64; 3]> {
        missing()
    }
    fn find_pairs(&mut self, state: &State<T>, out: Option<&mut Pairs>) -> Result<PairCounts> {
        missing()
    }
    fn arrange(&mut self, state: &State<T>, columns: &[Column], records: &mut Buffer<u32>) -> Result<()> {
        missing()
    }
    fn forces(
        &mut self,
        state: &mut State<T>,
        model: &Model<T>,
        out: &mut Buffer<[T; 3]>,
        totals: Option<&mut Totals>,
    ) -> Result<()> {
        missing()
    }
    fn as_any(&mut self) -> &mut dyn Any {
        self
    }
}
