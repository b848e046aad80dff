//! A GPU's sort for a cell that is periodic on all axes and not mostly empty. It needs no wait.
//!
//! The cube around the cell is cut into voxels, which are numbered along the Hilbert curve. Each atom takes the next rank
//! in its voxel, and goes behind the atoms of all earlier ones. Those are added up within each *bin* of voxels, and
//! over the bins. The ranks depend on timing, so `cluster` reads the atoms of a voxel by their numbers, unless they are a
//! crowd.

use std::array::from_fn;

use nearkin_kernels::source::{ConstPtr, Ptr, Vec3, shared};
use nearkin_kernels::{Buffer, Real, Result, scratch};
use nearkin_octree::layout::Point;
use nearkin_sfc::curve::CURVE_HEADER;
use nearkin_sfc::encode::gpu::DeviceTable;
use nearkin_sfc::space::{Lattice, MAX_CELLS_AWAY};

use crate::state::ListState;

/// The levels of a key of 32 bits, and those that voxels may have.
const KEY_LEVELS: u32 = 10;
const LEVELS: std::ops::RangeInclusive<u32> = 2..=9;
/// There are so many voxels that each has at most this many atoms on average, as far as this many for each atom allow.
const ATOMS_PER_VOXEL: f64 = 2.0;
const MOST_VOXELS_PER_ATOM: usize = 16;
/// A voxel is no wider than this many outer radii, so that even a droplet has few atoms in each.
const WIDEST_VOXEL: f64 = 0.6;
/// No wrapped fractional coordinate is larger than this, but for the rounding of its position.
const MOST_SPREAD: f64 = 0.51;

shared! {
    pub(super) header VOXELS_HEADER = "nearkin-pairlist/build/voxels.rs", [CURVE_HEADER];

    /// A block adds up one bin at a time.
    pub(super) const VOXELS_PER_THREAD: usize = 8;
    const VOXELS_PER_BIN: usize = 2048;
    /// More atoms than this in a voxel are a crowd.
    const MOST_ORDERED: u32 = 16;
    pub(super) const WRAP_THREADS: u32 = 256;
    /// The blocks on each multiprocessor. Each ends with atomics on the status, so there are no more than fit at once.
    pub(super) const WRAP_BLOCKS: usize = 4;

    /// It is all zeros where the octree sorts.
    #[derive(Default)]
    pub(super) struct VoxelArgs {
        /// The highest corner of the cell, whose center is the origin.
        corner: Vec3<f64>,
        curve: ConstPtr<u16>,
        /// The atoms of each voxel, and later those of its bin up to its end.
        counts: Ptr<u32>,
        bin_starts: Ptr<u32>,
        /// Of each atom in its voxel.
        ranks: Ptr<u32>,
        /// For each sorted point, its rank plus `MOST_ORDERED` for each other atom of its voxel. In a crowd it is zero.
        seats: Ptr<u8>,
        pub count: u32,
        /// The bits of a key that are finer than a voxel.
        spare_bits: u32,
    }
}

scratch! {
    #[derive(Debug)]
    pub(super) struct Voxels<T> {
        /// The cube is halved this many times, if the last build sorted by voxels.
        pub levels: Option<u32> = None,
        /// They are zero between builds.
        pub counts: Buffer<u32>,
        pub sorted: Buffer<Point<T>>,
        pub seats: Buffer<u8>,
        bin_starts: Buffer<u32>,
        ranks: Buffer<u32>,
        curve: DeviceTable<3>,
    }
}

fn corner(lattice: &Lattice) -> [f64; 3] {
    let reduced = [[1, 0, 0], [0, 1, 0], [0, 0, 1]].map(|image| lattice.offset(lattice.shift_of(image)));
    from_fn(|axis| reduced.iter().map(|vector| 0.5 * vector[axis].abs()).sum())
}

fn side(lattice: &Lattice) -> f64 {
    2.0 * corner(lattice).into_iter().fold(0.0, f64::max)
}

/// Bounds on the status's spread and rounding, for any positions in a cell that is periodic on all axes.
pub(super) fn bounds<T: Real>(lattice: &Lattice) -> [f64; 2] {
    let rounding = lattice.rounding(corner(lattice).map(|x| T::from_f64(2.0 * x)), [MAX_CELLS_AWAY as i32; 3]);
    [MOST_SPREAD + rounding * lattice.inverse_height.into_iter().fold(0.0, f64::max), rounding]
}

/// Whether voxels of this many `levels` serve the state's cell. A radius must reach no farther than two images.
pub(super) fn serve<T: Real>(state: &ListState<T>, levels: u32) -> bool {
    let (lattice, outer) = (&state.lattice, state.radii.outer);
    let [spread, rounding] = bounds::<T>(lattice);
    let is_high = |&inverse: &f64| inverse > 0.0 && 2.0 * spread + (outer + 3.0 * rounding) * inverse < 2.9;
    lattice.inverse_height.iter().all(is_high) && side(lattice) <= WIDEST_VOXEL * outer * f64::from(1 << levels)
}

impl<T: Real> Voxels<T> {
    /// Chooses the `levels` for the state's atoms and cell, and makes room.
    pub fn plan(&mut self, state: &ListState<T>) -> Result<()> {
        let (atoms, lattice) = (state.atoms.count, &state.lattice);
        // The cube may be much larger than the cell.
        let cells: f64 = lattice.inverse_height.iter().map(|inverse| side(lattice) * inverse).product();
        let allowed =
            LEVELS.filter(|&levels| levels == *LEVELS.start() || 1 << (3 * levels) <= MOST_VOXELS_PER_ATOM * atoms);
        let serving = allowed.filter(|&levels| serve(state, levels));
        let is_fine = |&levels: &u32| ATOMS_PER_VOXEL * f64::from(1 << (3 * levels)) >= cells * atoms as f64;
        self.levels = serving.clone().find(is_fine).or(serving.last());
        let Some(voxels) = self.levels.map(|levels| 1 << (3 * levels)) else { return Ok(()) };
        if self.counts.len() != voxels {
            self.counts.resize_filled(voxels, 0)?;
        }
        self.bin_starts.resize_for_overwrite(voxels.div_ceil(VOXELS_PER_BIN))?;
        self.ranks.resize_for_overwrite(atoms)?;
        self.seats.resize_for_overwrite(atoms)?;
        self.sorted.resize_for_overwrite(atoms)
    }

    pub fn args(&mut self, lattice: &Lattice) -> Result<VoxelArgs> {
        let Some(levels) = self.levels else { return Ok(VoxelArgs::default()) };
        Ok(VoxelArgs {
            corner: corner(lattice),
            curve: self.curve.entries()?.const_ptr(),
            counts: self.counts.ptr(),
            bin_starts: self.bin_starts.ptr(),
            ranks: self.ranks.ptr(),
            seats: self.seats.ptr(),
            count: 1 << (3 * levels),
            spare_bits: 3 * (KEY_LEVELS - levels),
        })
    }
}
