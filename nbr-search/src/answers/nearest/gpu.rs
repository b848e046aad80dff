//! Launches for `by_selection.cu` and `by_heaps.cu`.

use nearkin_kernels::progress::Watch;
use nearkin_kernels::source::{Ptr, shared};
use nearkin_kernels::{Grid, Header, Program, Real, Result, WARP_SIZE, Zeroable, header, program};

use super::output::NearestOutput;
use crate::answers::lists::gpu::search::{ROWS_HEADER, RowsArgs};
use crate::candidates::SearchScratch;
use crate::candidates::gpu::{Purpose, Variant, group_count, wanted_parts, warp_grid};
use crate::plan::gpu::SearchArgs;
use crate::plan::method::Method;
use crate::plan::{Outcome, Plan};

const GUESS: Header = header!("answers/nearest/guess.cuh", header!("answers/nearest/output.cuh", NEAREST_ARGS));

static BY_SELECTION: Program = program!(
    "answers/nearest/by_selection.cu",
    header!("answers/nearest/selection.cuh", GUESS, header!("answers/nearest/networks.cuh"))
);
static BY_HEAPS: Program = program!(
    "answers/nearest/by_heaps.cu",
    header!("answers/nearest/heap.cuh", GUESS),
    header!("answers/nearest/best.cuh"),
    header!("answers/nearest/best_first.cuh")
);

/// Selection serves a k up to each of these, with so many tiles of 32 candidates in a warp's shared memory, under the
/// tree and under the grid.
const SELECTION_TILES: [(usize, [usize; 2]); 4] =
    [(32, [20, 17]), (64, [27, 23]), (128, [38, 30]), (MOST_SELECTED, [44, 36])];
pub(crate) const MOST_SELECTED: usize = 160;
/// The tiles beside a warp's heaps.
const HEAP_TILES: usize = 14;
/// Heaps hold whole distances up to this k.
const MOST_WHOLE: usize = 64;
/// A warp's heaps are in shared memory up to this size, which leaves room for the rest on every card.
const SHARED_HEAP_BYTES: usize = 51 << 10;
/// Larger ones are in global memory, for this many warps on each multiprocessor, as far as these bytes allow.
const WARPS_PER_MULTIPROCESSOR: usize = 16;
const GLOBAL_HEAP_BYTES: usize = 1 << 28;

/// A group leaves its targets to walk alone after this many rounds of 32 particles, and so many more for each of k...
const MOST_ROUNDS: [usize; 2] = [256, 2];
/// ...or if one of them has this many hits for its heap, and so many more for each of k...
const MOST_HITS: [usize; 2] = [192, 8];
/// ...or after this many attempts with growing radii.
const MOST_ATTEMPTS: u32 = 5;

shared! {
    header NEAREST_ARGS = "nearkin-nbr-search/answers/nearest/gpu.rs", [ROWS_HEADER];

    /// A first radius should hold k particles, the target, and this many standard deviations more.
    const SPARE_DEVIATIONS: f32 = 3.5;

    /// Entry s of lane l is at `s * HEAP_STRIDE + l`, so that both a lane's entries and a slot's spread over the banks.
    const HEAP_STRIDE: usize = WARP_SIZE + 1;

    /// Small heaps hold whole distances. Larger ones hold only the upper half of each, which never orders two wrongly,
    /// and ask the pair formula where those are equal. A target that walks alone needs no heap for a k of up to 32.
    enum Storage {
        InLanes,
        WholeInShared,
        HalfInShared,
        HalfInGlobal,
    }

    /// Outputs that are not wanted are null.
    struct NearestArgs<T> {
        rows: RowsArgs,
        distances: Ptr<T>,
        /// For each target, instead of a list.
        kth: Ptr<T>,
        /// One for each block, unless they are in shared memory.
        heaps: Ptr<u64>,
        heap_entries: u64,
        k: u32,
        /// The limits at which a group is deferred.
        most_rounds: u32,
        most_hits: u32,
        most_attempts: u32,
    }
}

/// The particles that a first radius should hold.
pub(crate) fn wanted_for(k: usize) -> f32 {
    (k + 1) as f32 + SPARE_DEVIATIONS * ((k + 1) as f32).sqrt()
}

/// The targets that [`find_in_groups`] has left to [`find_alone`].
pub(crate) struct Unfinished<T> {
    args: SearchArgs<T>,
    nearest: NearestArgs<T>,
    groups: usize,
}

/// It waits once. Under a fixed capacity it does not, and has no outcome.
pub(crate) fn find_in_groups<T: Real, const D: usize>(
    plan: &Plan<T, D>,
    scratch: &mut SearchScratch<T>,
    k: usize,
    output: NearestOutput<T, D>,
) -> Result<(Outcome, Option<Unfinished<T>>)> {
    let (device, mut args) = (plan.device(), scratch.on_gpu(plan)?);
    let for_k = |[base, each]: [usize; 2]| (base + each * k).min(i32::MAX as usize) as u32;
    let mut nearest = NearestArgs {
        k: k as u32,
        most_rounds: for_k(MOST_ROUNDS),
        most_hits: for_k(MOST_HITS),
        most_attempts: MOST_ATTEMPTS,
        ..Zeroable::zeroed()
    };
    match output {
        NearestOutput::Kth(distances) => nearest.kth = distances.ptr(),
        NearestOutput::List(list) => {
            (nearest.rows, nearest.distances) = (RowsArgs::new(plan, list), list.arrays.distances.ptr_or_null());
            let (grid, count) = (Grid::per_item(list.counts.len()), list.counts.len() as u32);
            // SAFETY: the list has that many rows.
            unsafe { device.launch(&BY_HEAPS, "begin_rows", grid, &[&nearest.rows, &count, &nearest.k])? };
        }
    }
    // The end of a system cuts one group in two.
    scratch.allow_deferring(group_count(plan) + plan.space.batch.unwrap_or(0), &mut args)?;
    let (task, is_fixed) = (device.task(1), plan.form.capacity.is_some());
    args.watch = if is_fixed { Watch::zeroed() } else { task.watch()? };
    if let Some(&(_, tiles)) = SELECTION_TILES.iter().find(|&&(most, _)| k <= most) {
        let tiles = tiles[usize::from(plan.method == Method::Grid)];
        let variant = Variant::of(plan).name(plan.space.is_general(), tiles, Purpose::Selection, false);
        let entry = format!("select_in_groups<{variant}, {}>", k.next_multiple_of(WARP_SIZE).min(2 * WARP_SIZE));
        // SAFETY: the plan's arrays are whole, the answer has room for k entries for each target, and there is room to
        // defer every group.
        unsafe { device.launch(&BY_SELECTION, &entry, warp_grid(group_count(plan), 1), &[&args, &nearest])? };
    } else {
        launch_with_heaps(plan, scratch, "find_in_groups", (args, nearest), group_count(plan).max(1))?;
    }
    let (outcome, groups) =
        if is_fixed { (Outcome::default(), wanted_parts(device) / WARP_SIZE) } else { scratch.wait(plan)? };
    Ok((outcome, (groups > 0).then_some(Unfinished { args, nearest, groups })))
}

/// `plan` is the one that left those targets, but for its method, which is the tree. It waits as [`find_in_groups`] does.
pub(crate) fn find_alone<T: Real, const D: usize>(
    plan: &Plan<T, D>,
    scratch: &mut SearchScratch<T>,
    Unfinished { args: earlier, nearest, groups }: Unfinished<T>,
) -> Result<Outcome> {
    let (task, is_fixed, mut args) = (plan.device().task(1), plan.form.capacity.is_some(), SearchArgs::new(plan));
    args.keep_targets_of(&earlier);
    scratch.prepare_nodes(plan, &mut args)?;
    args.watch = if is_fixed { Watch::zeroed() } else { task.watch()? };
    launch_with_heaps(plan, scratch, "find_alone", (args, nearest), (groups * WARP_SIZE).min(i32::MAX as usize))?;
    Ok(if is_fixed { Outcome::default() } else { scratch.wait(plan)?.0 })
}

fn launch_with_heaps<T: Real, const D: usize>(
    plan: &Plan<T, D>,
    scratch: &mut SearchScratch<T>,
    kernel: &str,
    (args, mut nearest): (SearchArgs<T>, NearestArgs<T>),
    warps: usize,
) -> Result<()> {
    let (device, is_general, k) = (plan.device(), plan.space.is_general(), nearest.k as usize);
    let heap_entries = (k * HEAP_STRIDE * (2 + usize::from(k <= MOST_WHOLE) + usize::from(is_general))).div_ceil(2);
    let heap_bytes = 8 * heap_entries;
    // Groups come here only for a larger k.
    let (storage, grid) = if k <= WARP_SIZE {
        (Storage::InLanes, Grid::new(warps, WARP_SIZE as u32))
    } else if heap_bytes <= SHARED_HEAP_BYTES {
        let storage = if k <= MOST_WHOLE { Storage::WholeInShared } else { Storage::HalfInShared };
        (storage, Grid::new(warps, WARP_SIZE as u32).with_shared_bytes(heap_bytes as u32))
    } else {
        let most = warps.min(GLOBAL_HEAP_BYTES / heap_bytes).max(1);
        let grid = device.strided_grid(most * WARP_SIZE, WARP_SIZE as u32, WARPS_PER_MULTIPROCESSOR);
        scratch.words.resize_for_overwrite(grid.blocks() * heap_entries)?;
        (nearest.heaps, nearest.heap_entries) = (scratch.words.ptr(), heap_entries as u64);
        (Storage::HalfInGlobal, grid)
    };
    let variant = Variant::of(plan).name(is_general, HEAP_TILES, Purpose::Nearest, false);
    // SAFETY: as in `find_in_groups`, and each block has a heap.
    unsafe {
        device.launch(
            &BY_HEAPS,
            &format!("{kernel}<{variant}, nearkin::Storage::{storage:?}>"),
            grid,
            &[&args, &nearest],
        )
    }
}
