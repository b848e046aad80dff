//! Launches for `export.cu` and `sort_rows.cu`, which go over a finished list.

use nearkin_kernels::progress::Watch;
use nearkin_kernels::source::{ConstPtr, shared};
use nearkin_kernels::{Arg, Buffer, Grid, Header, Program, Real, Result, WARP_SIZE, Zeroable, header, program};

use crate::answers::lists::arrays::{ARRAYS_HEADER, ExportLayout, ListArraysArgs, Padding};
use crate::answers::lists::storage::ListStorage;
use crate::plan::Plan;
use crate::plan::form::Capacity;
use crate::plan::gpu::{SEARCH_HEADER, SearchArgs};

pub(crate) const FINISHED_HEADER: Header = header!("answers/lists/finished.cuh", SEARCH_HEADER, LIST_ARGS);

pub(super) static EXPORT: Program = program!("answers/lists/export.cu", FINISHED_HEADER);
static SORT_ROWS: Program = program!("answers/lists/sort_rows.cu", FINISHED_HEADER);

/// A warp takes more pairs, up to the second number, once a list gives work to the first number of warps.
const BUSY_WARPS: u64 = 4096;
const MOST_PAIRS_PER_WARP: u64 = 1024;
const LONG_ROW_THREADS: u32 = 512;

shared! {
    header LIST_ARGS = "nearkin-nbr-search/answers/lists/gpu/finished.rs", [ARRAYS_HEADER];

    /// A row up to this long is sorted by one warp, of this many in a block.
    const SHORT_ROW: usize = 256;
    const SHORT_ROW_WARPS: usize = 4;

    pub(crate) struct ListArgs {
        arrays: ListArraysArgs,
        starts: ConstPtr<u64>,
        counts: ConstPtr<u32>,
        /// The running sum of `counts`, where a kernel needs it.
        offsets: ConstPtr<u64>,
        rows: u32,
        /// A multiple of 32.
        pairs_per_warp: u32,
    }
}

/// For a kernel that goes over at most this many `pairs`.
pub(crate) fn list_args<T: Real, const D: usize>(
    list: &ListStorage<T, D>,
    offsets: Option<&Buffer<u64>>,
    pairs: u64,
) -> ListArgs {
    ListArgs {
        arrays: list.arrays.args(),
        starts: list.starts.const_ptr(),
        counts: list.counts.const_ptr(),
        offsets: offsets.map_or(ConstPtr::NULL, Buffer::const_ptr),
        rows: list.counts.len() as u32,
        pairs_per_warp: pairs_per_warp(pairs) as u32,
    }
}

fn pairs_per_warp(pairs: u64) -> usize {
    ((pairs / BUSY_WARPS).clamp(1, MOST_PAIRS_PER_WARP) as usize).next_multiple_of(WARP_SIZE)
}

fn pair_grid(pairs: u64) -> Grid {
    Grid::per_item((pairs as usize).div_ceil(pairs_per_warp(pairs)) * WARP_SIZE)
}

/// It waits if some rows are long, since sorting those can be stopped, but never under a fixed capacity.
pub(crate) fn sort_rows<T: Real, const D: usize>(list: &mut ListStorage<T, D>) -> Result<()> {
    let (device, arg) = (list.device(), list_args(list, None, 0));
    let grid = Grid::covering(list.counts.len() * WARP_SIZE, (SHORT_ROW_WARPS * WARP_SIZE) as u32);
    // SAFETY: the kernel stays within the rows of a finished list.
    unsafe { device.launch(&SORT_ROWS, "sort_short_rows", grid, &[&arg])? };
    let is_fixed = list.form.capacity.is_some();
    if list.form.capacity.map_or(list.longest_row as u64, Capacity::most) <= SHORT_ROW as u64 {
        return Ok(());
    }
    let task = device.task(1);
    let grid = device.strided_grid(list.counts.len() * LONG_ROW_THREADS as usize, LONG_ROW_THREADS, 16);
    let watch = if is_fixed { Watch::zeroed() } else { task.watch()? };
    // SAFETY: as above.
    unsafe { device.launch(&SORT_ROWS, "sort_long_rows", grid, &[&arg, &watch])? };
    if is_fixed { Ok(()) } else { device.synchronize() }
}

/// Fills the vectors and distances of the list that `plan` has just made.
pub(crate) fn measure_pairs<T: Real, const D: usize>(plan: &Plan<T, D>, list: &mut ListStorage<T, D>) -> Result<()> {
    list.scanner.offsets(&list.counts, &mut list.offsets)?;
    let (entry, slots) = (format!("measure_pairs<{}>", T::CUDA_NAME), list.capacity());
    let arg = list_args(list, Some(&list.offsets), slots);
    // SAFETY: the list's indices are this plan's particles, and its arrays are as long as its indices.
    unsafe { list.device().launch(&EXPORT, &entry, pair_grid(slots), &[&SearchArgs::new(plan), &arg]) }
}

/// The same for its edges.
pub(crate) fn measure_edges<T: Real, const D: usize>(plan: &Plan<T, D>, list: &ListStorage<T, D>) -> Result<()> {
    let (edges, entry) = (list.edge_arrays(), format!("measure_edges<{}>", T::CUDA_NAME));
    let (grid, capacity) = (list.device().strided_grid(edges.len(), Grid::THREADS, 1024), list.form.capacity);
    let (count, needed) = (edges.len() as u64, list.needed.ptr_or_null());
    let args: &[&dyn Arg] =
        &[&SearchArgs::new(plan), &edges.args(), &count, &needed, &capacity.map_or(0, Capacity::most)];
    // SAFETY: the edges are this plan's or padding, and their arrays are of one length.
    unsafe { list.device().launch(&EXPORT, &entry, grid, args) }
}

/// # Safety
/// As for [`lists::export`](crate::answers::lists::export).
pub(crate) unsafe fn export<T: Real, const D: usize>(
    list: &ListStorage<T, D>,
    layout: ExportLayout,
    out: ListArraysArgs,
    slots: usize,
) -> Result<()> {
    let (device, count) = (list.device(), slots as u64);
    let (kernel, grid, args): (_, _, &[&dyn Arg]) = match layout {
        ExportLayout::Dense(offsets) => {
            let has_measures = out.vectors.address() != 0 || out.distances.address() != 0;
            let kernel = if has_measures { "export_dense<true>" } else { "export_dense<false>" };
            (kernel, pair_grid(count), &[&list_args(list, Some(offsets), count), &out, &count])
        }
        ExportLayout::Padded(Padding { width, interleaved, .. }) => (
            "export_padded",
            device.strided_grid(slots, Grid::THREADS, 1024),
            &[&list_args(list, None, 0), &out, &count, &(width as u64), &(interleaved as u32)],
        ),
    };
    // SAFETY: the caller's promise.
    unsafe { device.launch(&EXPORT, kernel, grid, args) }
}
