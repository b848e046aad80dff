//! The launches of `points/points.cu`.

use nearkin_kernels::data::{POSITIONS_HEADER, StridedPositions};
use nearkin_kernels::source::ConstPtr;
use nearkin_kernels::{Arg, Grid, Header, Program, Real, Result};
use nearkin_warp_prims::BLOCK_HEADER;

use super::{CellPoint, Points, Staged};
use crate::cell::{CELL_HEADER, Cell};
use crate::shape::{SHAPE_HEADER, Shape};

shared! {
    header DECLARED = "nearkin-mesh/points/gpu.rs", [header!("points/point.cuh", CELL_HEADER, SHAPE_HEADER), POSITIONS_HEADER];

    const STARTS_THREADS: u32 = 256;
    const BINS_PER_BLOCK: usize = 8 * (STARTS_THREADS as usize - 1);

    /// Some [`Points`] for a kernel. It is valid until they change.
    pub struct PointsArgs<T> {
        points: ConstPtr<CellPoint<T>>,
        order: ConstPtr<u32>,
        starts: ConstPtr<u32>,
        /// The parts of the sum of the weights' sizes.
        gross: ConstPtr<f64>,
        gross_parts: u64,
        cell: Cell,
        shape: Shape,
        count: u32,
    }

    /// What the entries lack is null.
    struct EntryArgs<T> {
        positions: StridedPositions<T>,
        weights: ConstPtr<T>,
        selection: ConstPtr<u32>,
        weight_scale: f64,
    }
}

/// `nearkin-mesh/points/gpu.rs`: [`PointsArgs`], with [`CellPoint`], [`Cell`] and [`Shape`] for kernels.
pub const POINTS_HEADER: Header = DECLARED;

static POINTS: Program = program!("points/points.cu", POINTS_HEADER, BLOCK_HEADER);

const BLOCKS_PER_MULTIPROCESSOR: usize = 16;

impl<T: Real> Points<T> {
    /// The argument through which a kernel reads them.
    pub fn args(&self) -> PointsArgs<T> {
        PointsArgs {
            points: self.points.const_ptr(),
            order: self.order.const_ptr(),
            starts: self.starts.ptr_or_null().into(),
            gross: self.gross.const_ptr(),
            gross_parts: self.gross.len() as u64,
            cell: self.cell,
            shape: self.shape,
            count: self.points.len() as u32,
        }
    }
}

impl<S: Real> EntryArgs<S> {
    fn of(entries: &Staged<S>) -> Self {
        Self {
            positions: entries.positions.raw(),
            weights: entries.weights.map_or(ConstPtr::NULL, |weights| weights.const_ptr()),
            selection: entries.selection.map_or(ConstPtr::NULL, |selection| selection.const_ptr()),
            weight_scale: entries.weight_scale,
        }
    }
}

pub(super) fn find_keys<S: Real, T: Real>(set: &Points<T>, entries: &Staged<S>) -> Result<()> {
    let (entry, grid) = (format!("find_keys<{}, {}>", S::CUDA_NAME, T::CUDA_NAME), Grid::per_item(set.points.len()));
    // SAFETY: the entries are on the device and agree in length, a selection is clamped, and each point has a key.
    unsafe { set.order.device().launch(&POINTS, &entry, grid, &[&EntryArgs::of(entries), &set.args(), &set.keys]) }
}

pub(super) fn make_points<S: Real, T: Real>(set: &mut Points<T>, entries: &Staged<S>) -> Result<()> {
    let (device, entry) = (set.order.device(), format!("make_points<{}, {}>", S::CUDA_NAME, T::CUDA_NAME));
    let grid = device.strided_grid(set.points.len(), Grid::THREADS, BLOCKS_PER_MULTIPROCESSOR);
    set.gross.resize_for_overwrite(grid.blocks())?;
    let args: [&dyn Arg; 6] =
        [&EntryArgs::of(entries), &set.args(), &set.points, &set.gross, &set.order, &u32::from(!set.is_sorted)];
    // SAFETY: as for the keys. The order has a value for each point, and is a permutation if it is read.
    unsafe { device.launch(&POINTS, &entry, grid, &args) }
}

pub(super) fn find_starts<T: Real>(set: &Points<T>) -> Result<()> {
    let args: [&dyn Arg; 4] = [&set.keys, &(set.keys.len() as u32), &set.starts, &(set.starts.len() as u32)];
    let grid = Grid::new(set.starts.len().div_ceil(BINS_PER_BLOCK), STARTS_THREADS);
    // SAFETY: both lengths are those of the buffers.
    unsafe { set.order.device().launch(&POINTS, "find_starts", grid, &args) }
}
