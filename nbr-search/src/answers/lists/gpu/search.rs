//! Launches for `by_groups.cu` and `settle.cu`.

use nearkin_kernels::data::FaultSlot;
use nearkin_kernels::progress::Watch;
use nearkin_kernels::source::{ConstPtr, Kernel, Ptr, shared};
use nearkin_kernels::{Grid, Header, Program, Real, Result, WARP_SIZE, Zeroable, header, program};
use nearkin_warp_prims::Scanner;

use super::finished::EXPORT;
use crate::answers::lists::arrays::{ARRAYS_HEADER, ListArraysArgs};
use crate::answers::lists::storage::{FIRST_LIMIT, ListStorage};
use crate::candidates::SearchScratch;
use crate::candidates::gpu::{
    DEFERRED_UNITS, GROUP_UNITS, METHODS_HEADER, Purpose, Variant, group_count, most_deferred, parts_for, wanted_parts,
    warp_grid,
};
use crate::particles::columns::gpu::SECTORS_HEADER;
use crate::particles::space::Space;
use crate::plan::form::{Capacity, Ends, Form};
use crate::plan::gpu::{SEARCH_HEADER, SearchArgs, SearchStatus};
use crate::plan::method::Method;
use crate::plan::{Outcome, Plan};

pub(crate) const ROWS_HEADER: Header = header!("answers/lists/rows.cuh", METHODS_HEADER, SECTORS_HEADER, ROWS_ARGS);

static BY_GROUPS: Program = program!("answers/lists/by_groups.cu", header!("answers/lists/edges.cuh", ROWS_HEADER));
static SETTLE: Program = program!("answers/lists/settle.cu", ROWS_HEADER);

/// The tiles of 32 candidates whose hits a warp keeps in shared memory.
const TILES: usize = 25;
/// With more rows than this for each multiprocessor, their starts and counts do not stay in the cache.
const CACHED_ROWS: usize = 4096;
/// The warps on each multiprocessor that take the deferred groups, where the host does not know how many those are.
const WAITING_WARPS: usize = 16;
/// With more blocks, counting those that have finished would cost more than a copy of the status.
const MOST_POSTING_BLOCKS: usize = 8192;

shared! {
    pub(super) header ROWS_ARGS = "nearkin-nbr-search/answers/lists/gpu/search.rs", [ARRAYS_HEADER, SEARCH_HEADER];

    /// A row's start and count, in a whole sector. A scattered store of less would make the memory read it first.
    pub(crate) struct RowHead {
        words: [u64; 4],
    }

    /// The list that a search writes.
    pub(crate) struct RowsArgs {
        arrays: ListArraysArgs,
        starts: Ptr<u64>,
        counts: Ptr<u32>,
        /// Unless it is null, rows are claimed here, and the two above are filled from it at the end.
        heads: Ptr<RowHead>,
        /// Rows that end past it are only counted.
        capacity: u64,
        /// A search that has seen more pairs gives up.
        limit: u64,
        /// For each lane of each part of each deferred group.
        part_counts: Ptr<u32>,
        /// Whether a row's start may say that its shifts are zero.
        marks_unshifted: u64,
    }

    struct SettleArgs {
        status: ConstPtr<SearchStatus>,
        inherited: ConstPtr<FaultSlot>,
        kept_status: Ptr<SearchStatus>,
        needed: Ptr<i64>,
        capacity: u64,
        rows: u64,
        is_for_row: u32,
        /// Whether a tiny coordinate could spoil the distances.
        may_underflow: u32,
    }
}

impl RowsArgs {
    /// `list` was begun for `plan`.
    pub fn new<T: Real, const D: usize>(plan: &Plan<T, D>, list: &ListStorage<T, D>) -> Self {
        Self {
            arrays: list.arrays.args(),
            starts: list.starts.ptr_or_null(),
            counts: list.counts.ptr(),
            heads: list.heads.ptr_or_null().cast(),
            capacity: list.capacity(),
            marks_unshifted: u64::from(plan.form.ends != Ends::None && !plan.form.sorted),
            ..Self::zeroed()
        }
    }
}

/// The pairs after which a search of fixed capacity gives up. Up to there it tells exactly how many it needs.
pub(crate) fn fixed_limit<T: Real, const D: usize>(list: &ListStorage<T, D>) -> u64 {
    if list.has_pairs() { FIRST_LIMIT.max(list.capacity().saturating_mul(4)) } else { u64::MAX }
}

/// The entry of a kernel of `by_groups.cu`, which writes a list of this `form` or else only counts.
fn entry(kernel: &str, variant: Variant, space: &Space, form: Option<&Form>, takes_nodes: bool) -> String {
    let shifts = form.is_some_and(|form| form.stores_shifts(space.is_periodic()));
    let variant = variant.name(shifts, form.map_or(1, |_| TILES), Purpose::List, takes_nodes);
    let ends = form.filter(|form| form.skips_rows()).map_or(Ends::None, |form| form.ends);
    format!("{kernel}<{variant}, nearkin::Ends::{ends:?}>")
}

/// The kernels that a list of this `form` is likely to take once its particles are sorted.
pub(crate) fn likely_kernels(variant: Variant, space: &Space, form: &Form) -> Vec<Kernel<'static>> {
    let searching = entry("search_groups", variant, space, Some(form).filter(|form| !form.counts_only), false);
    let mut kernels = vec![(&BY_GROUPS, searching), (&SETTLE, "spread_heads".to_owned())];
    if form.ends != Ends::None && !form.skips_rows() {
        kernels.extend([Scanner::offsets_kernel(), (&EXPORT, "export_dense<false>".to_owned())]);
    }
    kernels
}

/// One attempt at filling `list`, which was begun for `plan`. Under a fixed capacity it neither waits nor can be
/// stopped, and its outcome is only the slots.
pub(crate) fn search<T: Real, const D: usize>(
    plan: &Plan<T, D>,
    scratch: &mut SearchScratch<T>,
    list: &mut ListStorage<T, D>,
    limit: u64,
) -> Result<Outcome> {
    let (device, is_list, is_fixed) = (plan.device(), !plan.form.counts_only, plan.form.capacity.is_some());
    let (row_count, multiprocessors) = (list.counts.len(), device.gpu_info().map_or(1, |info| info.multiprocessors));
    let are_scattered = is_list && !plan.form.curve_order && !list.skips_rows() && plan.method != Method::BruteForce;
    let has_heads = are_scattered && row_count > CACHED_ROWS * multiprocessors as usize;
    list.heads.resize_for_overwrite(row_count * usize::from(has_heads))?;

    let mut rows = RowsArgs { limit, ..RowsArgs::new(plan, list) };
    let unknown = Outcome { slots: rows.capacity, ..Outcome::default() };
    if plan.method == Method::BruteForce {
        return Ok(super::by_targets::search(plan, scratch, list, rows)?.unwrap_or(unknown));
    }
    let (mut args, task) = (scratch.on_gpu(plan)?, device.task(GROUP_UNITS + DEFERRED_UNITS));
    let watch = || if is_fixed { Ok(Watch::zeroed()) } else { task.watch() };
    let wait = |scratch: &SearchScratch<T>| (!is_fixed).then(|| scratch.wait(plan)).transpose();

    let takes_nodes = !is_list && scratch.prepare_nodes(plan, &mut args)?;
    let entry = |kernel: &str, is_list: bool, takes_nodes: bool| {
        entry(kernel, Variant::of(plan), plan.space, Some(&plan.form).filter(|_| is_list), takes_nodes)
    };
    scratch.allow_deferring(most_deferred(plan), &mut args)?;
    let first_wait = task.part(GROUP_UNITS, || {
        args.watch = watch()?;
        let (grid, entry) = (warp_grid(group_count(plan), 1), entry("search_groups", is_list, takes_nodes));
        // SAFETY: the plan's arrays are whole, the list has a row for each target, no slot past `capacity` is written,
        // and there is room to defer every group.
        let launch = |args: &SearchArgs<T>| unsafe { device.launch(&BY_GROUPS, &entry, grid, &[args, &rows]) };
        if is_fixed || grid.blocks() > MOST_POSTING_BLOCKS {
            return launch(&args).and_then(|()| wait(scratch));
        }
        // SAFETY: every block finishes.
        unsafe { scratch.launch_and_wait(plan, args, launch) }.map(Some)
    })?;
    let spread_heads = |rows: &RowsArgs| {
        let grid = Grid::per_item(if has_heads && !is_fixed { row_count } else { 0 });
        // SAFETY: it is called once every row has its head.
        unsafe { device.launch(&SETTLE, "spread_heads", grid, &[rows, &(row_count as u32)]) }
    };
    let warps = match first_wait {
        Some((outcome, _)) if outcome.long_row.is_some() => return Ok(outcome),
        Some((outcome, 0)) => return spread_heads(&rows).map(|()| outcome),
        Some((_, deferred)) => deferred * parts_for(device, deferred),
        None => WAITING_WARPS * multiprocessors as usize,
    };

    scratch.words.resize_for_overwrite(wanted_parts(device) * WARP_SIZE / 2)?;
    (rows.part_counts, args.watch) = (scratch.words.ptr().cast(), watch()?);
    let (claim_parts, grid) = (format!("claim_parts<{}>", T::CUDA_NAME), warp_grid(warps, 1));
    // SAFETY: as above, and there is a count for each lane of each part of the groups that have several.
    unsafe {
        device.launch(&BY_GROUPS, &entry("search_parts", false, !is_list), grid, &[&args, &rows])?;
        device.launch(&BY_GROUPS, &claim_parts, Grid::per_item(warps.min(row_count)), &[&args, &rows])?;
    }
    let outcome = wait(scratch)?.map_or(unknown, |(outcome, _)| outcome);
    if is_list && outcome.long_row.is_none() && outcome.seen <= rows.limit && outcome.slots <= rows.capacity {
        // SAFETY: every part was counted, and the kernel checks that the list has room for every row.
        unsafe { device.launch(&BY_GROUPS, &entry("search_parts", true, false), grid, &[&args, &rows])? };
        // The rows are not whole if this is stopped.
        wait(scratch)?;
        spread_heads(&rows)?;
    }
    Ok(outcome)
}

/// As [`fixed::settle`](crate::answers::lists::fixed::settle), after a search that has used `scratch`.
pub(crate) fn settle<T: Real, const D: usize>(
    plan: &Plan<T, D>,
    scratch: &SearchScratch<T>,
    list: &mut ListStorage<T, D>,
    capacity: Capacity,
) -> Result<()> {
    list.needed.resize_for_overwrite(1)?;
    list.needed.inherit_fault(&plan.sources.given)?;
    let args = SettleArgs {
        status: scratch.status(),
        inherited: list.needed.inherited_fault_slot(),
        kept_status: list.status.prepare()?,
        needed: list.needed.ptr(),
        capacity: capacity.most(),
        rows: list.counts.len() as u64,
        is_for_row: matches!(capacity, Capacity::Row(_)).into(),
        may_underflow: u32::from(size_of::<T>() == 8 && plan.form.uses_distances()),
    };
    let rows = RowsArgs { limit: fixed_limit(list), ..RowsArgs::new(plan, list) };
    let items = if list.skips_rows() { list.arrays.len() } else { list.counts.len() };
    let grid = list.device().strided_grid(items.max(1), Grid::THREADS, 8);
    // SAFETY: the search is queued, and edges that it writes have the capacity's length.
    unsafe { list.device().launch(&SETTLE, "settle", grid, &[&rows, &args]) }
}
