//! Launches for `export.cu` and `sort_rows.cu`, which go over a finished list.

use bytemuck::{Pod, Zeroable};
use nearkin_kernels::{Buffer, Device, Grid, Program, Real, Result};

use super::job::Job;
use super::{HEADERS, THREADS, WARP_SIZE};
use crate::columns::Columns;
use crate::plan::Plan;
use crate::{NeighborList, Padding};

static EXPORT: Program = Program::new("export.cu", include_str!("../../cuda/export.cu"), HEADERS);
static SORT_ROWS: Program = Program::new("sort_rows.cu", include_str!("../../cuda/sort_rows.cu"), HEADERS);

/// A warp takes more pairs, up to the second number, once a list gives work to the first number of warps.
const BUSY_WARPS: u64 = 4096;
const MOST_PAIRS_PER_WARP: u64 = 512;
/// Mirrors `sort_rows.cu`.
const SHORT_ROW: usize = 256;
const SHORT_ROW_THREADS: u32 = 128;
const LONG_ROW_THREADS: u32 = 512;

/// Mirrors `list.cuh`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct ListArg {
    columns: [u64; 4],
    starts: u64,
    counts: u64,
    offsets: u64,
    pairs: u64,
    rows: u32,
    dims: u32,
    real_words: u32,
    pairs_per_warp: u32,
}

static_assertions::assert_eq_size!(ListArg, [u64; 10]);

fn columns_arg<T: Real, const D: usize>(columns: &Columns<T, D>) -> [u64; 4] {
    let Columns { indices, shifts, vectors, distances, .. } = columns;
    [indices.address_or_null(), shifts.address_or_null(), vectors.address_or_null(), distances.address_or_null()]
}

fn list_arg<T: Real, const D: usize>(list: &NeighborList<T, D>, offsets: Option<&Buffer<u64>>) -> ListArg {
    ListArg {
        columns: columns_arg(&list.columns),
        starts: list.starts.address(),
        counts: list.counts.address(),
        offsets: offsets.map_or(0, Buffer::address),
        pairs: list.pairs(),
        rows: list.rows() as u32,
        dims: D as u32,
        real_words: size_of::<T>() as u32 / 4,
        pairs_per_warp: pairs_per_warp(list.pairs()) as u32,
    }
}

fn pairs_per_warp(pairs: u64) -> usize {
    ((pairs / BUSY_WARPS).clamp(1, MOST_PAIRS_PER_WARP) as usize).next_multiple_of(WARP_SIZE)
}

fn pair_grid(pairs: u64) -> Grid {
    Grid::covering((pairs as usize).div_ceil(pairs_per_warp(pairs)) * WARP_SIZE, THREADS)
}

/// It waits if some rows are long, since sorting those can be stopped.
pub(crate) fn sort_rows<T: Real, const D: usize>(device: &Device, list: &mut NeighborList<T, D>) -> Result<()> {
    let (arg, grid) = (list_arg(list, None), Grid::covering(list.rows() * WARP_SIZE, SHORT_ROW_THREADS));
    // SAFETY: the kernel stays within the rows of a finished list.
    unsafe { device.launch(&SORT_ROWS, "sort_short_rows", grid, &[&arg])? };
    if list.longest_row() <= SHORT_ROW {
        return Ok(());
    }
    let task = device.task(1);
    let grid = device.strided_grid(list.rows() * LONG_ROW_THREADS as usize, LONG_ROW_THREADS, 16);
    // SAFETY: as above.
    unsafe { device.launch(&SORT_ROWS, "sort_long_rows", grid, &[&arg, &task.watch()?])? };
    device.synchronize()
}

/// Fills the vectors and distances of the list that `plan` has just made.
pub(crate) fn measure_pairs<T: Real, const D: usize>(plan: &Plan<T, D>, list: &mut NeighborList<T, D>) -> Result<()> {
    list.scanner.offsets(&list.counts, &mut list.offsets)?;
    let (entry, arg) = (format!("measure_pairs<{}>", T::CUDA_NAME), list_arg(list, Some(&list.offsets)));
    // SAFETY: the list's indices are this plan's particles, and its arrays are as long as its indices.
    unsafe { list.device().launch(&EXPORT, &entry, pair_grid(list.pairs()), &[&Job::new(plan), &arg]) }
}

/// # Safety
/// `offsets` is the running sum of the list's counts. Each array of `edges` and `out` that is not empty has an entry
/// for each pair, and the list has those arrays too.
pub(crate) unsafe fn export_dense<T: Real, const D: usize>(
    list: &NeighborList<T, D>,
    offsets: &Buffer<u64>,
    out: &mut Columns<T, D>,
    edges: Option<[&mut Buffer<i64>; 2]>,
) -> Result<()> {
    let [i, j] = edges.map_or([0; 2], |edges| edges.map(|ends| ends.address_or_null()));
    // SAFETY: the caller's promise.
    unsafe {
        list.device().launch(
            &EXPORT,
            "export_dense",
            pair_grid(list.pairs()),
            &[&list_arg(list, Some(offsets)), &columns_arg(out), &i, &j],
        )
    }
}

/// # Safety
/// `j` and each array of `out` that is not empty have the `slots` of this padding, and the list has that array too.
pub(crate) unsafe fn export_padded<T: Real, const D: usize>(
    list: &NeighborList<T, D>,
    (padding, slots): (Padding, usize),
    out: &mut Columns<T, D>,
    j: Option<&mut Buffer<i64>>,
) -> Result<()> {
    let (grid, j) = (list.device().strided_grid(slots, THREADS, 1024), j.map_or(0, |j| j.address_or_null()));
    let (slots, width, interleaved) = (slots as u64, padding.width as u64, padding.interleaved as u32);
    // SAFETY: the caller's promise.
    unsafe {
        list.device().launch(
            &EXPORT,
            "export_padded",
            grid,
            &[&list_arg(list, None), &columns_arg(out), &j, &slots, &width, &interleaved],
        )
    }
}
