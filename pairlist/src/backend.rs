//! The steps that each device implements. `steps.rs` puts them in order, and sizes their outputs unless it says so here.

use std::any::Any;
use std::fmt::Debug;

use nearkin_kernels::data::Resident;
use nearkin_kernels::{Buffer, Device, Real, Result};
use nearkin_nbr_search::function::FieldArray;
use nearkin_octree::layout::Point;

use crate::model::{Model, Totals};
use crate::schedule::Part;
use crate::state::State;
use crate::strain::Strain;
use crate::{Pairs, cpu, gpu};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Prune {
    /// Retests the tiles of `outer`. Those with two atoms within the outer radius stay, and `inner` becomes those with
    /// two within the inner radius.
    Fresh,
    /// Retests the tiles of `outer & !inner` in one part, and adds to `inner` those with two atoms within its radius.
    Rolling(Part),
}

/// The pairs within the cutoff that the list has, each counted once.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct PairCounts {
    /// The live pairs of the inner tiles.
    pub live: u64,
    pub excluded: u64,
}

/// Every step but `wrap` needs at least one atom. Faults go to the status.
pub(crate) trait Backend<T>: Debug + Send + Sync {
    /// Wraps each position around the origin into `wrapped`, or writes zeros for one that is at fault. It raises the
    /// status's `rounding` and `spread`.
    fn wrap(&mut self, state: &mut State<T>, positions: Resident<T>, wrapped: &mut Buffer<Point<T>>) -> Result<()>;

    /// Makes a super-cluster of each 64 of the `sorted` points. It writes `order`, `slots`, `at_build` and the boxes.
    fn cluster(&mut self, state: &mut State<T>, sorted: &Buffer<Point<T>>) -> Result<()>;

    /// Writes `given`, `shifts` and `points`, and raises the status's `rounding` and `moved`. The strains are those since
    /// the build and since the prune. An atom at fault stays where it was at the build.
    fn follow(&mut self, state: &mut State<T>, positions: Resident<T>, strains: &[Strain; 2]) -> Result<()>;

    /// Writes the exclusions' `partners`.
    fn find_partners(&mut self, state: &mut State<T>) -> Result<()>;

    /// Sets the status's `has_stale_mask` if that holds now.
    fn check_partners(&mut self, state: &mut State<T>) -> Result<()>;

    /// Sizes and writes the tiles, with three equal masks, for the images from `-images` to `images` of the reduced cell.
    fn search(&mut self, state: &mut State<T>, images: [i32; 3]) -> Result<()>;

    fn prune(&mut self, state: &mut State<T>, prune: Prune) -> Result<()>;

    /// The tiles of `built`, `outer` and `inner`.
    fn count_tiles(&mut self, state: &State<T>) -> Result<[u64; 3]>;

    /// With `out`, it also writes the pairs there, after `Pairs::resize`.
    fn find_pairs(&mut self, state: &State<T>, out: Option<&mut Pairs>) -> Result<PairCounts>;

    /// Sizes `records`, and fills it with each slot's entries of the columns, end to end.
    fn arrange(&mut self, state: &State<T>, columns: &[FieldArray], records: &mut Buffer<u32>) -> Result<()>;

    /// Writes each atom's force, and any `totals`. The model is arranged.
    fn forces(
        &mut self,
        state: &mut State<T>,
        model: &Model<T>,
        out: &mut Buffer<[T; 3]>,
        totals: Option<&mut Totals>,
    ) -> Result<()>;

    /// For the steps that are generic over a user's function.
    fn as_any(&mut self) -> &mut dyn Any;
}

/// Behind the trait the steps are compiled once, here, rather than again in each program that names them.
pub(crate) fn new<T: Real>(device: &Device) -> Box<dyn Backend<T>> {
    *new_of_size(device, size_of::<T>()).downcast().expect("`Real` is sealed to these two types")
}

#[inline(never)]
fn new_of_size(device: &Device, bytes: usize) -> Box<dyn Any> {
    fn erased<T: Real>(device: &Device, on_cpu: impl Backend<T> + 'static) -> Box<dyn Any> {
        let backend: Box<dyn Backend<T>> =
            if device.is_cpu() { Box::new(on_cpu) } else { Box::new(gpu::Gpu::new(device)) };
        Box::new(backend)
    }
    if bytes == 4 { erased::<f32>(device, cpu::Cpu::new()) } else { erased::<f64>(device, cpu::Cpu::new()) }
}
