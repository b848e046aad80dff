//! The CPU path: rayon on the current pool, and SIMD chosen at run time. It keeps the same records as the GPU.

mod arrange;
mod batch;
mod cluster;
mod exact;
mod export;
mod follow;
mod forces;
mod function;
mod partners;
mod placer;
mod prune;
mod scene;
mod search;
mod simd;
mod sums;
mod tasks;
mod tuning;

use std::any::Any;

use nearkin_kernels::data::Resident;
use nearkin_kernels::{Buffer, Device, Real, Result, Values};
use nearkin_nbr_search::PairFunction;
use nearkin_nbr_search::function::FieldArray;
use nearkin_octree::layout::Point;

use self::follow::record_fault;
use self::scene::{Copies, Scene};
use self::simd::Scalar;
use crate::Pairs;
use crate::backend::{Backend, PairCounts, Prune};
use crate::model::{Model, Totals};
use crate::state::State;
use crate::strain::Strain;

/// A pair function has no more tables than this.
const MAX_TABLES: usize = 4;

#[derive(Debug)]
pub(crate) struct Cpu<T> {
    copies: Copies<T>,
    parameters: forces::Parameters<T>,
    searcher: search::Searcher,
    sums: sums::Sums<T>,
    export_rows: Vec<PairCounts>,
    find: exact::Find<T>,
}

impl<T: Scalar> Cpu<T> {
    pub fn new() -> Self {
        let device = &Device::cpu();
        Self {
            copies: Copies { quads: Buffer::new(device), partner_starts: Buffer::new(device) },
            parameters: forces::Parameters::new(device),
            searcher: search::Searcher::default(),
            sums: sums::Sums::default(),
            export_rows: Vec::new(),
            find: exact::find,
        }
    }
}

impl<T: Real> Cpu<T> {
    /// Writes each atom's row of `out`. It is given the arranged fields, and the tables.
    pub fn sum<F: PairFunction<T>>(
        &mut self,
        state: &State<T>,
        function: &F,
        (fields, tables): (&Buffer<u32>, &[Values<T>]),
        out: &mut Buffer<F::Sums>,
    ) -> Result<()> {
        let (scene, list) = Scene::with_list(state, &self.copies)?;
        let tables: [&[T]; MAX_TABLES] =
            std::array::from_fn(|k| tables.get(k).and_then(Values::on_host).unwrap_or(&[]));
        let adder = function::Adder { scene: &scene, function, fields: fields.as_slice()?, tables: &tables };
        adder.sum(list, self.find, &mut self.sums, out.as_mut_slice()?)
    }
}

impl<T: Scalar> Backend<T> for Cpu<T> {
    fn wrap(&mut self, state: &mut State<T>, positions: Resident<T>, wrapped: &mut Buffer<Point<T>>) -> Result<()> {
        follow::wrap(state, positions, wrapped)
    }

    fn cluster(&mut self, state: &mut State<T>, sorted: &Buffer<Point<T>>) -> Result<()> {
        cluster::cluster(state, sorted)
    }

    fn follow(&mut self, state: &mut State<T>, positions: Resident<T>, strains: &[Strain; 2]) -> Result<()> {
        follow::follow(state, positions, strains, &mut self.copies.quads)
    }

    fn find_partners(&mut self, state: &mut State<T>) -> Result<()> {
        partners::find_partners(state, &mut self.copies.partner_starts)
    }

    fn check_partners(&mut self, state: &mut State<T>) -> Result<()> {
        let is_stale = partners::has_stale_mask(&Scene::with_list(state, &self.copies)?.0);
        state.status.as_mut_slice()?[0].has_stale_mask |= u64::from(is_stale);
        Ok(())
    }

    fn search(&mut self, state: &mut State<T>, images: [i32; 3]) -> Result<()> {
        let (scene, boxes, tiles) = Scene::with_tiles(state, &self.copies)?;
        self.searcher.search(&scene, boxes, images, tiles)
    }

    fn prune(&mut self, state: &mut State<T>, prune: Prune) -> Result<()> {
        let (scene, _, tiles) = Scene::with_tiles(state, &self.copies)?;
        prune::prune(&scene, tiles, prune)
    }

    fn count_tiles(&mut self, state: &State<T>) -> Result<[u64; 3]> {
        state.tiles.items.as_slice().map(prune::count_tiles)
    }

    fn find_pairs(&mut self, state: &State<T>, out: Option<&mut Pairs>) -> Result<PairCounts> {
        let (scene, list) = Scene::with_list(state, &self.copies)?;
        export::find_pairs((&scene, list), &mut self.export_rows, out)
    }

    fn arrange(&mut self, state: &State<T>, columns: &[FieldArray], records: &mut Buffer<u32>) -> Result<()> {
        // These may be the records of a model.
        self.parameters.forget();
        arrange::arrange(state.atoms.order.as_slice()?, columns, records)
    }

    fn forces(
        &mut self,
        state: &mut State<T>,
        model: &Model<T>,
        out: &mut Buffer<[T; 3]>,
        totals: Option<&mut Totals>,
    ) -> Result<()> {
        let (scene, list) = Scene::with_list(state, &self.copies)?;
        let field = self.parameters.field(model, totals.is_some())?;
        let outcome = forces::forces((&scene, list), &field, &mut self.sums, out.as_mut_slice()?)?;
        if let Some(totals) = totals {
            *totals = bytemuck::cast(outcome.totals);
        }
        if let Some(fault) = outcome.fault {
            record_fault(&mut state.status.as_mut_slice()?[0].force_fault, fault);
        }
        Ok(())
    }

    fn as_any(&mut self) -> &mut dyn Any {
        self
    }
}
