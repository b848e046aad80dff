//! Launches for `export.cu` and `sort_rows.cu`, which go over a finished list.

use nearkin_kernels::source::{ConstPtr, Ptr, shared};
use nearkin_kernels::{Arg, Buffer, Grid, Header, Program, Real, Result, WARP_SIZE, header, program};

use crate::answers::lists::arrays::{ExportLayout, ListArrays, Padding};
use crate::answers::lists::storage::ListStorage;
use crate::plan::Plan;
use crate::plan::gpu::{SEARCH_HEADER, SearchArgs};

const FINISHED_HEADER: Header = header!("answers/lists/finished.cuh", SEARCH_HEADER, LIST_ARGS);

static EXPORT: Program = program!("answers/lists/export.cu", FINISHED_HEADER);
static SORT_ROWS: Program = program!("answers/lists/sort_rows.cu", FINISHED_HEADER);

/// A warp takes more pairs, up to the second number, once a list gives work to the first number of warps.
const BUSY_WARPS: u64 = 4096;
const MOST_PAIRS_PER_WARP: u64 = 512;
const LONG_ROW_THREADS: u32 = 512;

shared! {
    header LIST_ARGS = "nearkin-nbr-search/answers/lists/gpu/finished.rs", [];

    /// A row up to this long is sorted by one warp, of this many in a block.
    const SHORT_ROW: usize = 256;
    const SHORT_ROW_WARPS: usize = 4;
    const PADDING: u32 = Padding::INDEX;

    /// Absent arrays are null. Vectors and distances are in words.
    struct ListArraysArgs {
        indices: Ptr<u32>,
        shifts: Ptr<i32>,
        vectors: Ptr<u32>,
        distances: Ptr<u32>,
    }

    struct ListArgs {
        arrays: ListArraysArgs,
        starts: ConstPtr<u64>,
        counts: ConstPtr<u32>,
        /// The running sum of `counts`, where a kernel needs it.
        offsets: ConstPtr<u64>,
        pairs: u64,
        rows: u32,
        dims: u32,
        real_words: u32,
        /// A multiple of 32.
        pairs_per_warp: u32,
    }
}

fn arrays_args<T: Real, const D: usize>(arrays: &ListArrays<T, D>) -> ListArraysArgs {
    ListArraysArgs {
        indices: arrays.indices.ptr_or_null(),
        shifts: arrays.shifts.ptr_or_null().cast(),
        vectors: arrays.vectors.ptr_or_null().cast(),
        distances: arrays.distances.ptr_or_null().cast(),
    }
}

fn list_args<T: Real, const D: usize>(list: &ListStorage<T, D>, offsets: Option<&Buffer<u64>>) -> ListArgs {
    ListArgs {
        arrays: arrays_args(&list.arrays),
        starts: list.starts.const_ptr(),
        counts: list.counts.const_ptr(),
        offsets: offsets.map_or(ConstPtr::NULL, Buffer::const_ptr),
        pairs: list.pairs,
        rows: list.counts.len() as u32,
        dims: D as u32,
        real_words: size_of::<T>() as u32 / 4,
        pairs_per_warp: pairs_per_warp(list.pairs) as u32,
    }
}

fn pairs_per_warp(pairs: u64) -> usize {
    ((pairs / BUSY_WARPS).clamp(1, MOST_PAIRS_PER_WARP) as usize).next_multiple_of(WARP_SIZE)
}

fn pair_grid(pairs: u64) -> Grid {
    Grid::per_item((pairs as usize).div_ceil(pairs_per_warp(pairs)) * WARP_SIZE)
}

/// It waits if some rows are long, since sorting those can be stopped.
pub(crate) fn sort_rows<T: Real, const D: usize>(list: &mut ListStorage<T, D>) -> Result<()> {
    let (device, arg) = (list.device(), list_args(list, None));
    let grid = Grid::covering(list.counts.len() * WARP_SIZE, (SHORT_ROW_WARPS * WARP_SIZE) as u32);
    // SAFETY: the kernel stays within the rows of a finished list.
    unsafe { device.launch(&SORT_ROWS, "sort_short_rows", grid, &[&arg])? };
    if list.longest_row <= SHORT_ROW {
        return Ok(());
    }
    let task = device.task(1);
    let grid = device.strided_grid(list.counts.len() * LONG_ROW_THREADS as usize, LONG_ROW_THREADS, 16);
    // SAFETY: as above.
    unsafe { device.launch(&SORT_ROWS, "sort_long_rows", grid, &[&arg, &task.watch()?])? };
    device.synchronize()
}

/// Fills the vectors and distances of the list that `plan` has just made.
pub(crate) fn measure_pairs<T: Real, const D: usize>(plan: &Plan<T, D>, list: &mut ListStorage<T, D>) -> Result<()> {
    list.scanner.offsets(&list.counts, &mut list.offsets)?;
    let (entry, arg) = (format!("measure_pairs<{}>", T::CUDA_NAME), list_args(list, Some(&list.offsets)));
    // SAFETY: the list's indices are this plan's particles, and its arrays are as long as its indices.
    unsafe { list.device().launch(&EXPORT, &entry, pair_grid(list.pairs), &[&SearchArgs::new(plan), &arg]) }
}

/// # Safety
/// As for [`lists::export`](crate::answers::lists::export).
pub(crate) unsafe fn export<T: Real, const D: usize>(
    list: &ListStorage<T, D>,
    layout: ExportLayout,
    out: &mut ListArrays<T, D>,
) -> Result<()> {
    let (device, arrays, i, j) = (list.device(), arrays_args(out), out.i.ptr_or_null(), out.j.ptr_or_null());
    let (kernel, grid, args): (_, _, &[&dyn Arg]) = match layout {
        ExportLayout::Dense(offsets) => {
            ("export_dense", pair_grid(list.pairs), &[&list_args(list, Some(offsets)), &arrays, &i, &j])
        }
        ExportLayout::Padded(Padding { width, interleaved, .. }, slots) => (
            "export_padded",
            device.strided_grid(slots, Grid::THREADS, 1024),
            &[&list_args(list, None), &arrays, &j, &(slots as u64), &(width as u64), &(interleaved as u32)],
        ),
    };
    // SAFETY: the caller's promise.
    unsafe { device.launch(&EXPORT, kernel, grid, args) }
}
