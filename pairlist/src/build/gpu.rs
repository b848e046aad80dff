//! Launches for `cluster.cu` and `search.cu`.

use nearkin_kernels::source::{Vec3, shared};
use nearkin_kernels::{Arg, Buffer, Error, Grid, Pod, Program, Real, Result, WARP_SIZE, program};
use nearkin_octree::layout::{Point, Tree};
use nearkin_sfc::space::VECTOR_HEADER;
use nearkin_warp_prims::BLOCK_HEADER;

use super::boxes::{BOXES_HEADER, Boxes};
use crate::state::ListState;
use crate::state::gpu::{LIST_HEADER, PairListArgs};
use crate::state::layout::{Item, MAX_ITEMS, PairListStatus, QUAD, SUPER_CLUSTER, bytes_of};

static CLUSTERING: Program = program!("build/cluster.cu", ARGS_HEADER, LIST_HEADER, BLOCK_HEADER);
static SEARCH: Program = program!("build/search.cu", ARGS_HEADER, LIST_HEADER, BLOCK_HEADER);

/// The search shares out a super-cluster's images until each multiprocessor has this many warps.
const SEARCH_WARPS: usize = 24;
/// Entries are kept short until each multiprocessor has this many, for super-clusters with the usual number of items.
const ENTRIES_PER_MULTIPROCESSOR: usize = 96;
const USUAL_ITEMS: usize = 300;
/// An entry ends once it has a number of items in this range. The walk adds up to 32 at once.
const ENTRY_ITEMS: [usize; 2] = [12, MAX_ITEMS - 31];
/// A search gives up at this many items, or at as many as it had room for, unless more fit the device's memory.
const ITEMS_BEFORE_ASKING: u64 = 1 << 24;

shared! {
    header ARGS_HEADER = "nearkin-pairlist/build/gpu.rs", [BOXES_HEADER, VECTOR_HEADER];

    struct TileSearchArgs {
        /// The entries, items and masks that fit their arrays. Past those the kernel only counts.
        room: [u64; 3],
        /// Past this it gives up.
        most_items: u64,
        /// The last image on each axis of the reduced cell.
        images: Vec3<i32>,
        /// The warps that share a super-cluster's images.
        slices: u32,
        /// An entry ends once it has this many, which is within [`ENTRY_ITEMS`].
        entry_items: u32,
        unused: u32,
    }
}

pub(super) fn cluster<T: Real>(state: &ListState<T>, sorted: &Buffer<Point<T>>, boxes: &Boxes<T>) -> Result<()> {
    let (device, entry) = (&state.device, format!("cluster<{}>", T::CUDA_NAME));
    let grid = Grid::new(state.atoms.super_clusters(), SUPER_CLUSTER as u32);
    // SAFETY: the tags of `sorted` are a permutation of the atoms, and the slots and boxes were sized for them.
    unsafe { device.launch(&CLUSTERING, &entry, grid, &[&PairListArgs::of(state), sorted, &boxes.quads])? };
    let (entry, quads) = (format!("join_level<{}>", T::CUDA_NAME), state.atoms.count.div_ceil(QUAD) as u32);
    boxes.levels.iter().rev().try_for_each(|level| {
        let args: &[&dyn Arg] = &[level, &quads, &boxes.quads, &boxes.nodes, &boxes.links];
        // SAFETY: the levels lie within the nodes, and the one below was just written.
        unsafe { device.launch(&CLUSTERING, &entry, Grid::per_item(level.nodes as usize), args) }
    })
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
pub(super) fn search<T: Real>(state: &mut ListState<T>, boxes: &Boxes<T>, images: [i32; 3]) -> Result<()> {
    let super_clusters = state.atoms.super_clusters();
    let multiprocessors = state.device.gpu_info().map_or(1, |info| info.multiprocessors as usize);
    let image_count: usize = images.iter().map(|last| 2 * *last as usize + 1).product();
    let slices = (SEARCH_WARPS * multiprocessors).div_ceil(super_clusters).min(image_count) as u32;
    let even_items = super_clusters * USUAL_ITEMS / (ENTRIES_PER_MULTIPROCESSOR * multiprocessors);
    let entry_items = even_items.clamp(ENTRY_ITEMS[0], ENTRY_ITEMS[1]) as u32;
    let (room, most_items) = ([0; 3], ITEMS_BEFORE_ASKING);
    let mut search = TileSearchArgs { room, most_items, images, slices, entry_items, unused: 0 };

    let leaves = boxes.levels[boxes.levels.len() - 1];
    let tree = Tree::of_nodes(&boxes.nodes, &boxes.links, state.atoms.count.div_ceil(QUAD), leaves.depth as usize);
    let (entry, grid) =
        (format!("search<{}>", T::CUDA_NAME), Grid::new(super_clusters * slices as usize, WARP_SIZE as u32));
    // Every run finds the same counts unless it gives up, which it does at most once.
    let (mut needed, mut has_asked) = ([0; 3], false);
    let device = state.device.clone();
    let task = device.task(1);
    loop {
        let tiles = &mut state.tiles;
        let (entries, items) = (make_room(&mut tiles.entries, needed[0])?, make_room(&mut tiles.items, needed[1])?);
        search.room = [entries, items, make_room(&mut tiles.masks, needed[2])?.min(u32::MAX.into())];
        search.most_items = search.most_items.max(items);
        let args: &[&dyn Arg] =
            &[&PairListArgs::of(state).watched(task.watch()?), &tree, &boxes.quads, &search, &leaves.first_node];
        // SAFETY: the slots, boxes and partners are written, and `search` has the lengths of the outputs.
        unsafe { state.device.launch(&SEARCH, &entry, grid, args)? };

        let status = state.status.read_unchecked()?;
        needed = [status.entries, status.items, status.masks];
        if (0..3).all(|k| needed[k] <= search.room[k]) {
            state.tiles.entries.truncate(status.entries as usize);
            state.tiles.items.truncate(status.items as usize);
            state.tiles.masks.truncate(status.masks as usize);
            return Ok(());
        }
        let has_given_up = status.items > search.most_items;
        if (has_given_up && has_asked) || status.masks > u32::MAX.into() {
            let bytes = bytes_of(0, status.items as usize, status.masks as usize);
            return Err(Error::out_of_memory(bytes as u128, &state.device));
        }
        if has_given_up {
            search.most_items = items + (state.device.available_memory()? / size_of::<Item>()) as u64;
            (needed, has_asked) = ([0; 3], true);
        }
        state.status.write(PairListStatus { entries: 0, items: 0, masks: 0, ..status })?;
    }
}
