//! A build on a GPU: the launches of `sort.cu`, `cluster.cu` and `search.cu`.
//!
//! The host waits for a build of its own, and makes room for its tiles. Where voxels serve, the same launches can also be
//! *conditional*: they do nothing unless the device has decided on a build, and nobody waits.

use nearkin_kernels::data::{POSITIONS_HEADER, Resident, StridedPositions};
use nearkin_kernels::source::{ConstPtr, Ptr, shared};
use nearkin_kernels::{Arg, Buffer, Error, Grid, Pod, Program, Real, Result, WARP_SIZE, Zeroable, program, scratch};
use nearkin_octree::Octree;
use nearkin_octree::layout::{Link, NodeBox, Point, Tree};

use super::images::{find_images, find_images_of_wrapped};
use super::voxels::{self, VOXELS_HEADER, VOXELS_PER_THREAD, Voxels, WRAP_BLOCKS, WRAP_THREADS};
use super::{BuildScratch, size};
use crate::follow::gpu::{IMAGES_HEADER, find_partners};
use crate::state::ListState;
use crate::state::boxes::{MOST_LEVELS, TreeLevel};
use crate::state::gpu::{LIST_HEADER, PairListArgs};
use crate::state::layout::{Item, MAX_ITEMS, PairListStatus, QUAD, SUPER_CLUSTER, bytes_of};
use crate::tiles::gpu::ENTRIES_HEADER;

static SORT: Program = program!("build/sort.cu", VOXELS_HEADER, IMAGES_HEADER);
static CLUSTERING: Program = program!("build/cluster.cu", ARGS_HEADER, VOXELS_HEADER, IMAGES_HEADER);
static SEARCH: Program = program!("build/search.cu", ARGS_HEADER, ENTRIES_HEADER);

/// The most blocks of `start_voxels` and of `fill_voxels` on each multiprocessor.
const FILL_BLOCKS: usize = 8;
/// The search shares out a super-cluster's work until all its blocks have some. It shares out the leaves, between at
/// most this many, unless there are more images than this.
const MOST_LEAF_SLICES: usize = 8;
const FEW_IMAGES: usize = 125;
/// Entries are kept short until each multiprocessor has this many, for super-clusters with the usual number of items.
const ENTRIES_PER_MULTIPROCESSOR: usize = 96;
const USUAL_ITEMS: usize = 300;
/// An entry ends once it has a number of items in this range. The walk adds up to 32 at once.
const ENTRY_ITEMS: [usize; 2] = [12, MAX_ITEMS - 31];
/// A search gives up at this many items, or at as many as it had room for, unless more fit the device's memory.
const ITEMS_BEFORE_ASKING: u64 = 1 << 24;

shared! {
    header ARGS_HEADER = "nearkin-pairlist/build/gpu.rs", [LIST_HEADER, POSITIONS_HEADER];

    /// The blocks of `cluster` and of `search` that fit on a multiprocessor. Few more start, since a conditional build
    /// pays for each even when there is nothing to do.
    const CLUSTER_BLOCKS: usize = 16;
    const SEARCH_BLOCKS: usize = 24;

    /// An array by atom, and its copy by slot, which a conditional build keeps in order. It may have no words.
    #[derive(Default)]
    pub(crate) struct Carried {
        by_atom: ConstPtr<u32>,
        by_slot: Ptr<u32>,
        words: u64,
    }

    struct ClusterArgs<T> {
        positions: StridedPositions<T>,
        sorted: ConstPtr<Point<T>>,
        /// Those of [`Voxels`], or null.
        seats: ConstPtr<u8>,
        nodes: Ptr<NodeBox<T>>,
        links: Ptr<Link>,
        /// For each node, its children that are written.
        arrivals: Ptr<u32>,
        /// Counts that the sort is done with.
        spent: Ptr<u32>,
        carried: [Carried; 2],
        levels: [TreeLevel; MOST_LEVELS],
        spent_count: u32,
        leaf_depth: u32,
    }

    struct TileSearchArgs {
        /// Past this it gives up.
        most_items: u64,
        /// The warps that share a super-cluster's images, and the power of two that share the leaves of each.
        image_slices: u32,
        leaf_slices: u32,
        /// An entry ends once it has this many, which is within [`ENTRY_ITEMS`].
        entry_items: u32,
        /// All slices of all super-clusters.
        slices: u32,
    }
}

impl Carried {
    /// # Safety
    /// `by_atom` has a value for each atom of the list that gets this, and `by_slot` has room for one for each slot.
    /// Both start on a multiple of 16 bytes, as buffers that the list has allocated do.
    pub unsafe fn new<V: Pod, W: Pod>(by_atom: &Buffer<V>, by_slot: &Buffer<W>) -> Self {
        Self { by_atom: by_atom.const_ptr().cast(), by_slot: by_slot.ptr().cast(), words: size_of::<V>() as u64 / 4 }
    }
}

scratch! {
    #[derive(Debug)]
    pub(super) struct Scratch<T> {
        voxels: Voxels<T>,
        /// They are zero between launches.
        arrivals: Buffer<u32>,
    }
}

impl<T: Real> BuildScratch<T> {
    /// Whether the last build was by voxels, which serve the state's present cell too.
    pub fn can_build_unseen(&self, state: &ListState<T>) -> bool {
        self.on_gpu.voxels.levels.is_some_and(|levels| voxels::serve(state, levels))
    }

    /// Readies the state for a conditional build, where [that is possible](Self::can_build_unseen).
    pub fn prepare_unseen(&self, state: &mut ListState<T>) -> Result<()> {
        state.is_ahead = true;
        find_images(state, voxels::bounds::<T>(&state.lattice))
    }

    /// Then queues it, for as many `positions` as before.
    pub fn build_if_due(&mut self, state: &ListState<T>, positions: Resident<T>, carried: [Carried; 2]) -> Result<()> {
        let (list, scratch) = (&PairListArgs::of(state).conditional(), &mut self.on_gpu);
        scratch.wrap(state, list, positions, &self.wrapped)?;
        scratch.cluster(state, list, (positions, &scratch.voxels.sorted), carried)?;
        find_partners(state, list)?;
        launch_search(state, list, state.tiles.room()[1])
    }
}

impl<T: Real> Scratch<T> {
    /// As [`build`](super::build), with its scratch for the wrapped points and for a sort that any space allows.
    pub fn build(
        &mut self,
        state: &mut ListState<T>,
        positions: Resident<T>,
        (wrapped, curve): (&Buffer<Point<T>>, &mut Octree<T, 3>),
    ) -> Result<()> {
        let device = state.device.clone();
        let task = device.task(100);
        self.voxels.plan(state)?;
        state.earlier.resize_for_overwrite(2)?;
        let slots = if state.exclusions.rows() > 0 { state.atoms.padded() } else { 0 };
        state.exclusions.partner_rows.resize_for_overwrite(slots)?;
        if self.arrivals.len() < state.boxes.nodes.len() {
            self.arrivals.resize_filled(state.boxes.nodes.len().next_power_of_two(), 0)?;
        }
        // SAFETY: the list has a status.
        unsafe { device.launch(&SORT, "begin", Grid::new(1, 1), &[&state.status.ptr()])? };

        // Counts that are not cleared by `cluster` are cleared by the next plan.
        let clustered = self.wrap(state, &PairListArgs::of(state), positions, wrapped).and_then(|()| {
            let sorted = if self.voxels.levels.is_some() {
                find_images(state, voxels::bounds::<T>(&state.lattice)).map(|()| &self.voxels.sorted)?
            } else {
                task.part(10, || curve.sort_and_build(Resident::from_rows(wrapped, 3), None))?;
                find_images_of_wrapped(state).map(|()| curve.points())?
            };
            self.cluster(state, &PairListArgs::of(state), (positions, sorted), Default::default())
        });
        clustered.inspect_err(|_| self.voxels.counts.clear())?;
        size::check_room(state, &state.boxes)?;
        find_partners(state, &PairListArgs::of(state))?;
        task.part(90, || search(state, None))
    }

    /// Wraps the atoms, and sorts them if there are voxels.
    fn wrap(
        &mut self,
        state: &ListState<T>,
        list: &PairListArgs<T>,
        positions: Resident<T>,
        wrapped: &Buffer<Point<T>>,
    ) -> Result<()> {
        let (device, atoms, real, voxels) =
            (&state.device, state.atoms.count, T::CUDA_NAME, self.voxels.args(&state.lattice)?);
        let args: &[&dyn Arg] = &[list, &positions.raw(), &voxels, wrapped];
        let grid = |threads, blocks| device.strided_grid(threads, WRAP_THREADS, blocks).starting_early();
        // SAFETY: there is a position, and room in each output, for each atom. The counts are zero.
        unsafe {
            device.launch(&SORT, &format!("wrap<{real}>"), grid(atoms, WRAP_BLOCKS), args)?;
            if voxels.count == 0 {
                return Ok(());
            }
            let starting = grid(voxels.count as usize / VOXELS_PER_THREAD, FILL_BLOCKS);
            device.launch(&SORT, &format!("start_voxels<{real}>"), starting, &[list, &voxels])?;
            let args: &[&dyn Arg] = &[list, &voxels, wrapped, &self.voxels.sorted];
            device.launch(&SORT, &format!("fill_voxels<{real}>"), grid(atoms, FILL_BLOCKS), args)
        }
    }

    /// Each 64 of the `sorted` points make a super-cluster.
    fn cluster(
        &self,
        state: &ListState<T>,
        list: &PairListArgs<T>,
        (positions, sorted): (Resident<T>, &Buffer<Point<T>>),
        carried: [Carried; 2],
    ) -> Result<()> {
        let (boxes, counts, mut levels) = (&state.boxes, &self.voxels.counts, [TreeLevel::zeroed(); MOST_LEVELS]);
        levels[..boxes.levels.len()].copy_from_slice(&boxes.levels);
        let args = ClusterArgs {
            positions: positions.raw(),
            sorted: sorted.const_ptr(),
            seats: self.voxels.levels.map_or(ConstPtr::NULL, |_| self.voxels.seats.const_ptr()),
            nodes: boxes.nodes.ptr(),
            links: boxes.links.ptr(),
            arrivals: self.arrivals.ptr(),
            spent: counts.ptr(),
            carried,
            levels,
            spent_count: self.voxels.levels.map_or(0, |_| counts.len() as u32),
            leaf_depth: boxes.levels.len() as u32 - 1,
        };
        let grid =
            state.device.strided_grid(state.atoms.padded(), SUPER_CLUSTER as u32, 2 * CLUSTER_BLOCKS).starting_early();
        // SAFETY: the tags of `sorted` are a permutation of the atoms, and the slots and boxes were sized for them.
        unsafe { state.device.launch(&CLUSTERING, &format!("cluster<{}>", T::CUDA_NAME), grid, &[list, &args]) }
    }
}

fn launch_search<T: Real>(state: &ListState<T>, list: &PairListArgs<T>, most_items: u64) -> Result<()> {
    let (super_clusters, boxes) = (state.atoms.super_clusters(), &state.boxes);
    let multiprocessors = state.device.gpu_info().map_or(1, |info| info.multiprocessors as usize);
    let images: usize = state.images.iter().map(|last| 2 * *last as usize + 1).product();
    let slices = (SEARCH_BLOCKS * multiprocessors).div_ceil(super_clusters);
    let [image_slices, leaf_slices] =
        if images > FEW_IMAGES { [slices.min(images), 1] } else { [1, 1 << slices.min(MOST_LEAF_SLICES).ilog2()] };
    let even_items = super_clusters * USUAL_ITEMS / (ENTRIES_PER_MULTIPROCESSOR * multiprocessors);
    let args = TileSearchArgs {
        most_items,
        image_slices: image_slices as u32,
        leaf_slices: leaf_slices as u32,
        entry_items: even_items.clamp(ENTRY_ITEMS[0], ENTRY_ITEMS[1]) as u32,
        slices: (super_clusters * image_slices * leaf_slices) as u32,
    };
    let tree = Tree::of_nodes(&boxes.nodes, &boxes.links, state.atoms.count.div_ceil(QUAD), boxes.levels.len() - 1);
    let grid =
        state.device.strided_grid(args.slices as usize * WARP_SIZE, WARP_SIZE as u32, SEARCH_BLOCKS).starting_early();
    // SAFETY: the slots, boxes and partners are written, and `list` has the room of the outputs.
    unsafe { state.device.launch(&SEARCH, &format!("search<{}>", T::CUDA_NAME), grid, &[list, &tree, &args]) }
}

/// Grows the buffer, with some to spare for later builds, unless it holds `needed` and one entry's worth.
fn make_room<V: Pod>(buffer: &mut Buffer<V>, needed: u64) -> Result<()> {
    let needed = (needed as usize).max(MAX_ITEMS);
    if needed <= buffer.capacity() {
        return Ok(());
    }
    buffer.resize_for_overwrite(needed + needed / 16).or_else(|_| buffer.resize_for_overwrite(needed))
}

/// Finds the tiles of a state that has its boxes and partners, with room for what an `earlier` search has found, if
/// there was one. It waits, and runs again if the tiles outgrow their buffers.
pub(crate) fn search<T: Real>(state: &mut ListState<T>, mut earlier: Option<PairListStatus>) -> Result<()> {
    let device = state.device.clone();
    let task = device.task(1);
    // Every run finds the same counts unless it gives up, which it does at most once.
    let (mut most_items, mut has_asked) = (ITEMS_BEFORE_ASKING, false);
    loop {
        let (tiles, needed) = (&mut state.tiles, earlier.map_or([0; 3], |status| status.found()));
        make_room(&mut tiles.entries, needed[0])?;
        make_room(&mut tiles.items, needed[1])?;
        make_room(&mut tiles.masks, needed[2])?;
        if let Some(status) = earlier {
            state.status.write(PairListStatus { entries: 0, items: 0, masks: 0, searched: 0, ..status })?;
        }
        let room = state.tiles.room()[1];
        most_items = most_items.max(room);
        launch_search(state, &PairListArgs::of(state).watched(task.watch()?), most_items)?;

        let mut status = state.read_status()?;
        if state.tiles.take_lengths(status.found())? {
            return Ok(());
        }
        let has_given_up = status.items > most_items;
        if (has_given_up && has_asked) || status.masks > u32::MAX.into() {
            let bytes = bytes_of(0, status.items as usize, status.masks as usize);
            return Err(Error::out_of_memory(bytes as u128, &state.device));
        }
        if has_given_up {
            most_items = room + (state.device.available_memory()? / size_of::<Item>()) as u64;
            (status.entries, status.items, status.masks, has_asked) = (0, 0, 0, true);
        }
        earlier = Some(status);
    }
}
