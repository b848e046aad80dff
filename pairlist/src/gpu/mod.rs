//! Launches and buffers.

mod atoms;
mod export;
mod scene;
mod search;
mod sweep;

use std::any::Any;

use nearkin_kernels::data::{POSITIONS_HEADER, Resident};
use nearkin_kernels::{Buffer, Device, Header, Real, Result, Values};
use nearkin_nbr_search::PairFunction;
use nearkin_nbr_search::function::{FUNCTION_HEADER, FieldArray};
use nearkin_octree::WALK_HEADER;
use nearkin_octree::layout::Point;
use nearkin_warp_prims::BLOCK_HEADER;

use crate::Pairs;
use crate::backend::{Backend, PairCounts, Prune};
use crate::model::{Model, Totals};
use crate::state::State;
use crate::strain::Strain;

const HEADERS: &[Header] = &[
    Header::new("nearkin/pair_scene.cuh", include_str!("../../cuda/scene.cuh"), &[WALK_HEADER]),
    Header::new("nearkin/pair_sums.cuh", include_str!("../../cuda/sums.cuh"), &[]),
    Header::new("nearkin/sweep.cuh", include_str!("../../cuda/sweep.cuh"), &[]),
    Header::new("nearkin/pair_function.cuh", include_str!("../../cuda/function.cuh"), &[FUNCTION_HEADER]),
    BLOCK_HEADER,
    POSITIONS_HEADER,
];

const WARP_SIZE: u32 = 32;
const THREADS: u32 = 256;

#[derive(Debug)]
pub(crate) struct Gpu<T> {
    sweeper: sweep::Sweeper<T>,
    exporter: export::Exporter,
    counters: Buffer<u64>,
}

impl<T: Real> Gpu<T> {
    pub fn new(device: &Device) -> Self {
        let (sweeper, exporter) = (sweep::Sweeper::new(device), export::Exporter::new(device));
        Self { sweeper, exporter, counters: Buffer::new(device) }
    }

    /// Writes each atom's row of `out`. `inputs` has the arranged fields, and the tables.
    pub fn sum<F: PairFunction<T>>(
        &mut self,
        state: &State<T>,
        function: &F,
        inputs: (&Buffer<u32>, &[Values<T>]),
        out: &mut Buffer<F::Sums>,
    ) -> Result<()> {
        self.sweeper.sum(state, function, inputs, out)
    }
}

impl<T: Real> Backend<T> for Gpu<T> {
    fn wrap(&mut self, state: &mut State<T>, positions: Resident<T>, wrapped: &mut Buffer<Point<T>>) -> Result<()> {
        atoms::wrap(state, positions, wrapped)
    }

    fn cluster(&mut self, state: &mut State<T>, sorted: &Buffer<Point<T>>) -> Result<()> {
        atoms::cluster(state, sorted)
    }

    fn follow(&mut self, state: &mut State<T>, positions: Resident<T>, strains: &[Strain; 2]) -> Result<()> {
        atoms::follow(state, positions, strains)
    }

    fn find_partners(&mut self, state: &mut State<T>) -> Result<()> {
        atoms::find_partners(state, &mut self.counters)
    }

    fn check_partners(&mut self, state: &mut State<T>) -> Result<()> {
        atoms::check_partners(state)
    }

    fn search(&mut self, state: &mut State<T>, images: [i32; 3]) -> Result<()> {
        search::search(state, images)
    }

    fn prune(&mut self, state: &mut State<T>, prune: Prune) -> Result<()> {
        search::prune(state, prune)
    }

    fn count_tiles(&mut self, state: &State<T>) -> Result<[u64; 3]> {
        search::count_tiles(state, &mut self.counters)
    }

    fn find_pairs(&mut self, state: &State<T>, out: Option<&mut Pairs>) -> Result<PairCounts> {
        self.exporter.find_pairs(state, out)
    }

    fn arrange(&mut self, state: &State<T>, columns: &[FieldArray], records: &mut Buffer<u32>) -> Result<()> {
        atoms::arrange(state, columns, records)
    }

    fn forces(
        &mut self,
        state: &mut State<T>,
        model: &Model<T>,
        out: &mut Buffer<[T; 3]>,
        totals: Option<&mut Totals>,
    ) -> Result<()> {
        self.sweeper.forces(state, model, out, totals)
    }

    fn as_any(&mut self) -> &mut dyn Any {
        self
    }
}
