//! Launches for `search.cu` and `prune.cu`: the steps that write the tiles.

use bytemuck::{Pod, Zeroable};
use nearkin_kernels::progress::Watch;
use nearkin_kernels::{Arg, Buffer, Grid, Program, Real, Result};
use nearkin_octree::layout::Tree;

use super::scene::Scene;
use super::{HEADERS, THREADS, WARP_SIZE};
use crate::backend::Prune;
use crate::layout::{Item, MAX_ITEMS, PairMask, QUAD, Status};
use crate::schedule::Part;
use crate::state::State;

static SEARCH: Program = Program::new("search.cu", include_str!("../../cuda/search.cu"), HEADERS);
static PRUNE: Program = Program::new("prune.cu", include_str!("../../cuda/prune.cu"), HEADERS);

/// The search shares out a super-cluster's images until each multiprocessor has this many warps.
const SEARCH_WARPS: usize = 24;
/// Entries are kept short until each multiprocessor has this many, for super-clusters with the usual number of items.
const ENTRIES_PER_MULTIPROCESSOR: usize = 96;
const USUAL_ITEMS: usize = 300;
/// An entry ends once it has a number of items in this range. The walk adds up to 32 at once.
const ENTRY_ITEMS: [usize; 2] = [12, MAX_ITEMS - 31];
/// A search gives up at this many items, or at as many as it had room for, unless more fit the device's memory.
const ITEMS_BEFORE_ASKING: u64 = 1 << 24;

/// A prune of this many items takes tens of milliseconds. If the device is watched, it is waited for, to be stoppable.
const LONG_PRUNE_ITEMS: usize = 1 << 27;

/// Mirrors `search.cu`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Plan {
    room: [u64; 3],
    most_items: u64,
    images: [i32; 3],
    slices: u32,
    entry_items: u32,
    unused: u32,
}

/// Takes up all of the buffer's memory, and grows it with some to spare unless that holds `needed`.
fn make_room<V: Pod>(buffer: &mut Buffer<V>, needed: u64) -> Result<u64> {
    let needed = needed as usize;
    if needed > buffer.capacity() {
        buffer.resize_for_overwrite(needed + needed / 16).or_else(|_| buffer.resize_for_overwrite(needed))?;
    }
    buffer.resize_for_overwrite(buffer.capacity())?;
    Ok(buffer.len() as u64)
}

/// It waits, and runs again if the tiles outgrow their buffers.
pub(super) fn search<T: Real>(state: &mut State<T>, images: [i32; 3]) -> Result<()> {
    let (super_clusters, boxes) = (state.atoms.super_clusters(), &state.boxes);
    let multiprocessors = state.device.gpu_info().map_or(1, |info| info.multiprocessors as usize);
    let image_count: usize = images.iter().map(|last| 2 * *last as usize + 1).product();
    let slices = (SEARCH_WARPS * multiprocessors).div_ceil(super_clusters).min(image_count);
    let even_items = super_clusters * USUAL_ITEMS / (ENTRIES_PER_MULTIPROCESSOR * multiprocessors);
    let entry_items = even_items.clamp(ENTRY_ITEMS[0], ENTRY_ITEMS[1]) as u32;
    let mut plan =
        Plan { most_items: ITEMS_BEFORE_ASKING, images, slices: slices as u32, entry_items, ..Plan::zeroed() };

    let leaves = boxes.levels[boxes.levels.len() - 1];
    let tree = Tree::of_nodes(&boxes.nodes, &boxes.links, state.atoms.count.div_ceil(QUAD), leaves.depth as usize);
    let (entry, grid) = (format!("search<{}>", T::CUDA_NAME), Grid::new(super_clusters * slices, WARP_SIZE));
    // Every run finds the same counts unless it gives up, which it does at most once.
    let (mut needed, mut has_asked) = ([0; 3], false);
    let device = state.device.clone();
    let task = device.task(1);
    loop {
        let tiles = &mut state.tiles;
        let (entries, items) = (make_room(&mut tiles.entries, needed[0])?, make_room(&mut tiles.items, needed[1])?);
        plan.room = [entries, items, make_room(&mut tiles.masks, needed[2])?.min(u32::MAX.into())];
        plan.most_items = plan.most_items.max(items);
        let args: &[&dyn Arg] =
            &[&Scene::of(state).watched(task.watch()?), &tree, &state.boxes.quads, &plan, &leaves.first_node];
        // SAFETY: the slots, boxes and partners are written, and the plan has the lengths of the outputs.
        unsafe { state.device.launch(&SEARCH, &entry, grid, args)? };

        let status = state.status.read_one(0)?;
        needed = [status.entries, status.items, status.masks];
        if (0..3).all(|k| needed[k] <= plan.room[k]) {
            state.tiles.entries.truncate(status.entries as usize);
            state.tiles.items.truncate(status.items as usize);
            state.tiles.masks.truncate(status.masks as usize);
            return Ok(());
        }
        let has_given_up = status.items > plan.most_items;
        if (has_given_up && has_asked) || status.masks > u32::MAX.into() {
            let bytes = status.items as usize * size_of::<Item>() + status.masks as usize * size_of::<PairMask>();
            return Err(nearkin_kernels::Error::out_of_memory(bytes as u128, &state.device));
        }
        if has_given_up {
            plan.most_items = items + (state.device.available_memory()? / size_of::<Item>()) as u64;
            (needed, has_asked) = ([0; 3], true);
        }
        state.status.write(&[Status { entries: 0, items: 0, masks: 0, ..status }])?;
    }
}

pub(super) fn prune<T: Real>(state: &State<T>, prune: Prune) -> Result<()> {
    let part = if let Prune::Rolling(part) = prune { part } else { Part::ALL };
    let entry = format!("prune<{}, {}>", T::CUDA_NAME, matches!(prune, Prune::Fresh));
    let grid = Grid::new(part.len(state.tiles.entries.len()), WARP_SIZE);
    let task = state.device.task(1);
    let is_long = state.tiles.items.len() / part.count >= LONG_PRUNE_ITEMS;
    let watch = if is_long { task.watch()? } else { Watch::zeroed() };
    let args: &[&dyn Arg] = &[&Scene::of(state).watched(watch), &(part.index as u64), &(part.count as u64)];
    // SAFETY: the list is built, and each block has an entry of its own.
    unsafe { state.device.launch(&PRUNE, &entry, grid, args)? };
    if watch.is_active() { state.device.synchronize() } else { Ok(()) }
}

pub(super) fn count_tiles<T: Real>(state: &State<T>, totals: &mut Buffer<u64>) -> Result<[u64; 3]> {
    let items = &state.tiles.items;
    totals.resize_filled(3, 0)?;
    let grid = state.device.strided_grid(items.len(), THREADS, 4);
    // SAFETY: the count is that of the items, and there are three totals.
    unsafe { state.device.launch(&PRUNE, "count_tiles", grid, &[items, &(items.len() as u64), totals])? };
    totals.to_vec().map(|totals| [totals[0], totals[1], totals[2]])
}
