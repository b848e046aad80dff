//! Launches for `follow.cu` and `cluster.cu`: the steps that go atom by atom.

use nearkin_kernels::data::Resident;
use nearkin_kernels::{Arg, Buffer, Grid, Program, Real, Result};
use nearkin_nbr_search::function::FieldArray;
use nearkin_octree::layout::Point;

use super::scene::Scene;
use super::{HEADERS, THREADS};
use crate::layout::{QUAD, SUPER_CLUSTER};
use crate::state::State;
use crate::strain::Strain;

static FOLLOW: Program = Program::new("follow.cu", include_str!("../../cuda/follow.cu"), HEADERS);
static CLUSTER: Program = Program::new("cluster.cu", include_str!("../../cuda/cluster.cu"), HEADERS);

/// Each block ends with a few atomics on the status, so there are no more than fit at once. Mirrors `follow.cu`.
const BLOCKS_PER_MULTIPROCESSOR: usize = 4;

pub(super) fn wrap<T: Real>(state: &State<T>, positions: Resident<T>, wrapped: &mut Buffer<Point<T>>) -> Result<()> {
    let grid = state.device.strided_grid(state.atoms.count, THREADS, BLOCKS_PER_MULTIPROCESSOR);
    let args: &[&dyn Arg] = &[&Scene::of(state), &positions.raw(), wrapped];
    // SAFETY: there is a position, and room in `wrapped`, for each atom.
    unsafe { state.device.launch(&FOLLOW, &format!("wrap<{}>", T::CUDA_NAME), grid, args) }
}

pub(super) fn cluster<T: Real>(state: &State<T>, sorted: &Buffer<Point<T>>) -> Result<()> {
    let (device, boxes, real) = (&state.device, &state.boxes, T::CUDA_NAME);
    let grid = Grid::new(state.atoms.super_clusters(), SUPER_CLUSTER as u32);
    // SAFETY: the tags of `sorted` are a permutation of the atoms, and the slots and boxes were sized for them.
    unsafe { device.launch(&CLUSTER, &format!("cluster<{real}>"), grid, &[&Scene::of(state), sorted, &boxes.quads])? };
    let quads = state.atoms.count.div_ceil(QUAD) as u32;
    boxes.levels.iter().rev().try_for_each(|level| {
        let args: &[&dyn Arg] = &[level, &quads, &boxes.quads, &boxes.nodes, &boxes.links];
        // SAFETY: the levels lie within the nodes, and the one below was just written.
        unsafe {
            device.launch(&CLUSTER, &format!("join_level<{real}>"), Grid::covering(level.nodes as usize, THREADS), args)
        }
    })
}

pub(super) fn follow<T: Real>(state: &State<T>, positions: Resident<T>, strains: &[Strain; 2]) -> Result<()> {
    let slots = state.atoms.padded();
    let grid = state.device.strided_grid(slots, THREADS, BLOCKS_PER_MULTIPROCESSOR);
    let args: &[&dyn Arg] = &[&Scene::of(state), &positions.raw(), strains, &(slots as u32)];
    // SAFETY: the slots are clustered, and there is a position for each of their atoms.
    unsafe { state.device.launch(&FOLLOW, &format!("follow<{}>", T::CUDA_NAME), grid, args) }
}

pub(super) fn find_partners<T: Real>(state: &mut State<T>, used: &mut Buffer<u64>) -> Result<()> {
    if state.exclusions.rows() == 0 {
        return Ok(());
    }
    let slots = state.atoms.padded();
    state.exclusions.partner_rows.resize_for_overwrite(slots)?;
    used.resize_filled(1, 0)?;
    let (entry, grid) = (format!("find_partners<{}>", T::CUDA_NAME), Grid::covering(slots, THREADS));
    // SAFETY: every excluded atom was checked to exist and has a slot with a point, and the outputs are sized.
    unsafe { state.device.launch(&FOLLOW, &entry, grid, &[&Scene::of(state), &(slots as u32), used]) }
}

pub(super) fn check_partners<T: Real>(state: &State<T>) -> Result<()> {
    let (entry, grid) = (format!("check_partners<{}>", T::CUDA_NAME), Grid::covering(state.atoms.count, THREADS));
    // SAFETY: the list is built.
    unsafe { state.device.launch(&FOLLOW, &entry, grid, &[&Scene::of(state)]) }
}

pub(super) fn arrange<T: Real>(state: &State<T>, columns: &[FieldArray], records: &mut Buffer<u32>) -> Result<()> {
    let (slots, words) = (state.atoms.padded(), columns.iter().map(|column| column.width).sum::<usize>());
    records.resize_for_overwrite(slots * words)?;
    let (grid, mut first_word) = (Grid::covering(slots, THREADS), 0);
    for column in columns {
        let (from, width) = (column.words.address(), column.width as u32);
        let args: &[&dyn Arg] =
            &[&state.atoms.order, &(slots as u32), &from, &width, records, &(words as u32), &first_word];
        // SAFETY: the column has an entry for each atom on this device, and `records` was just sized.
        unsafe { state.device.launch(&FOLLOW, "arrange", grid, args)? };
        first_word += width;
    }
    Ok(())
}
