//! Launches for `cells.cu` and `upward.cu`, and the argument of `cells.cuh`.

use bytemuck::{Pod, Zeroable};
use nearkin_kernels::{Buffer, Device, Grid, Program, Real, Result, invalid};
use nearkin_warp_prims::Scanner;

use super::HEADERS;
use super::scene::CloudArg;
use super::tuning::{MAX_DEPTH, THREADS, TOP_CELLS, TOP_THREADS, UPWARD_TEAM, quads};
use crate::scene::Side;

static CELLS: Program = Program::new("cells.cu", include_str!("../../cuda/cells.cu"), HEADERS);
static UPWARD: Program = Program::new("upward.cu", include_str!("../../cuda/upward.cu"), HEADERS);

/// An entry of a list keeps two bits for itself.
const MAX_CELLS: usize = 1 << 30;

/// It points into a [`Cells`] and the cloud that it was built for, and is valid until either changes.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(super) struct CellsArg {
    pub cloud: CloudArg,
    cells: u64,
    parents: u64,
    inner_cells: u64,
    groups: u64,
    centers: u64,
    shapes: u64,
    extents: u64,
    softenings: u64,
    ids: u64,
    moments: u64,
    skips: u64,
    weakest: u64,
    cell_count: u32,
    pub inner_count: u32,
    pub group_count: u32,
    unused: u32,
}

static_assertions::assert_eq_size!(CellsArg, [u64; 18]);

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Levels {
    count: u32,
    starts: [u32; MAX_DEPTH + 1],
}

/// The arrays of `Cells` in `cells.cuh`, which describes them.
pub(super) struct Cells<T> {
    device: Device,
    tallies: Buffer<u64>,
    before: Buffer<u64>,
    scanner: Scanner,
    cells: Buffer<[u32; 4]>,
    parents: Buffer<u32>,
    inner_cells: Buffer<u32>,
    groups: Buffer<[u32; 2]>,
    centers: Buffer<[T; 4]>,
    shapes: Buffer<[T; 4]>,
    extents: Buffer<[T; 8]>,
    softenings: Buffer<[T; 4]>,
    ids: Buffer<[u32; 2]>,
    moments: Buffer<[T; 4]>,
    skips: Buffer<u32>,
    weakest: Buffer<u32>,
}

impl<T: Real> Cells<T> {
    pub fn new(device: &Device) -> Self {
        Self {
            device: device.clone(),
            tallies: Buffer::new(device),
            before: Buffer::new(device),
            scanner: Scanner::new(device),
            cells: Buffer::new(device),
            parents: Buffer::new(device),
            inner_cells: Buffer::new(device),
            groups: Buffer::new(device),
            centers: Buffer::new(device),
            shapes: Buffer::new(device),
            extents: Buffer::new(device),
            softenings: Buffer::new(device),
            ids: Buffer::new(device),
            moments: Buffer::new(device),
            skips: Buffer::new(device),
            weakest: Buffer::new(device),
        }
    }

    pub fn arg(&self, side: &Side<T>) -> CellsArg {
        CellsArg {
            cloud: CloudArg::new(&side.cloud),
            cells: self.cells.address(),
            parents: self.parents.address(),
            inner_cells: self.inner_cells.address(),
            groups: self.groups.address(),
            centers: self.centers.address(),
            shapes: self.shapes.address(),
            extents: self.extents.address(),
            softenings: self.softenings.address_or_null(),
            ids: self.ids.address_or_null(),
            moments: self.moments.address(),
            skips: self.skips.address(),
            weakest: self.weakest.address(),
            cell_count: self.cells.len() as u32,
            inner_count: self.inner_cells.len() as u32,
            group_count: self.groups.len() as u32,
            unused: 0,
        }
    }

    /// Makes the cells of a sorted side, with moments for local series of this order, and if asked their ranges of ids.
    /// It waits once.
    pub fn build(&mut self, side: &Side<T>, order: usize, with_ids: bool) -> Result<()> {
        let (links, inner_count) = (side.links(), (side.links().len() - 1) / 8);
        self.tallies.resize_for_overwrite(inner_count + 1)?;
        let grid = Grid::covering(inner_count + 1, THREADS);
        // SAFETY: the links are those of an octree with this many internal nodes.
        unsafe {
            self.device.launch(
                &CELLS,
                "count_cells",
                grid,
                &[links, &side.bucket_size, &(inner_count as u32), &self.tallies],
            )?
        };
        self.scanner.exclusive_sum(&self.tallies, &mut self.before)?;
        let total = self.before.read_one(inner_count)?;
        // A root with no children is one group.
        self.resize(side, 1 + total as u32 as usize, ((total >> 32) as usize).max(1), order)?;
        self.inner_cells.resize_for_overwrite(inner_count)?;
        self.ids.resize_for_overwrite(if with_ids { self.cells.len() } else { 0 })?;

        let entry = format!("write_cells<{}>", T::CUDA_NAME);
        // SAFETY: the arrays have the lengths that the scan found.
        unsafe {
            self.device.launch(&CELLS, &entry, grid, &[links, &side.bucket_size, &self.before, &self.arg(side)])?
        };
        self.sum_up(side, order)
    }

    fn resize(&mut self, side: &Side<T>, cells: usize, groups: usize, order: usize) -> Result<()> {
        if cells > MAX_CELLS {
            return Err(invalid(format!("the tree would have {cells} cells, and the limit is 2^30; split the set")));
        }
        self.groups.resize_for_overwrite(groups)?;
        self.cells.resize_for_overwrite(cells)?;
        self.extents.resize_for_overwrite(cells)?;
        [&mut self.centers, &mut self.shapes].into_iter().try_for_each(|array| array.resize_for_overwrite(cells))?;
        let words = [&mut self.parents, &mut self.skips, &mut self.weakest];
        words.into_iter().try_for_each(|array| array.resize_for_overwrite(cells))?;
        self.softenings.resize_for_overwrite(if side.cloud.softenings.is_empty() { 0 } else { cells })?;
        self.moments.resize_for_overwrite(cells * quads(order - 1))
    }

    fn sum_up(&mut self, side: &Side<T>, order: usize) -> Result<()> {
        let (tree, template) = (self.arg(side), format!("<{}, {order}>", T::CUDA_NAME));
        let grid = Grid::covering(self.groups.len() * UPWARD_TEAM, THREADS);
        // SAFETY: the cells were just written, and the moments have room for this order.
        unsafe { self.device.launch(&UPWARD, &format!("sum_up_leaves{template}"), grid, &[&tree])? };

        // Each level's nodes are the children of a run of internal nodes, none of which is below a later run.
        let starts: Vec<u32> = side.levels().iter().map(|nodes| (nodes.end as u32 - 1) / 8).collect();
        let size = |level: usize| (starts[level + 1] - starts[level]) as usize;
        let (entry, mut done) = (format!("sum_up_levels{template}"), starts.len() - 1);
        while done > 0 {
            let small_levels = (0..done).rev().take_while(|&level| size(level) <= TOP_CELLS).count();
            let threads = if small_levels > 0 { 1 } else { size(done - 1) * UPWARD_TEAM };
            let count = small_levels.max(1);
            let mut levels = Levels { count: count as u32, ..Levels::zeroed() };
            levels.starts[..=count].copy_from_slice(&starts[done - count..=done]);
            // SAFETY: as above, and the deeper levels are queued.
            unsafe { self.device.launch(&UPWARD, &entry, Grid::covering(threads, TOP_THREADS), &[&tree, &levels])? };
            done -= count;
        }
        Ok(())
    }
}
