//! The launches of `leapfrog.cu`.

use bytemuck::{Pod, Zeroable};
use nearkin_kernels::internal::{BufferExt, POSITIONS_HEADER, Resident, ValuesExt};
use nearkin_kernels::{Arg, Buffer, Grid, Program, Real, Result};
use nearkin_warp_prims::BLOCK_HEADER;

use super::State;
use super::totals::Sums;
use crate::input::Input;

static LEAPFROG: Program =
    Program::new("leapfrog.cu", include_str!("../../cuda/leapfrog.cu"), &[BLOCK_HEADER, POSITIONS_HEADER]);

const THREADS: u32 = 256;
/// The same on every card, so that the order of a sum is too.
const MOST_SUMMING_BLOCKS: usize = 512;

/// Mirrors `State` in `leapfrog.cu`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct StateArg {
    positions: u64,
    velocities: u64,
    masses: u64,
    softenings: u64,
    ids: u64,
    count: u64,
}

static_assertions::assert_eq_size!(StateArg, [u64; 6]);

impl StateArg {
    fn of<T: Real>(state: &State<T>) -> Self {
        Self {
            positions: state.positions.address(),
            velocities: state.velocities.address(),
            masses: state.masses.address(),
            softenings: state.softenings.address_or_null(),
            ids: state.ids.address(),
            count: state.ids.len() as u64,
        }
    }
}

/// # Safety
/// `state` is sized for `input`, which is on its device with as many `velocities`. `fault` is a fault slot there.
pub(super) unsafe fn load<T: Real>(
    state: &mut State<T>,
    input: &Input<T>,
    velocities: Resident<T>,
    fault: u64,
) -> Result<()> {
    let (entry, grid) = (format!("load_state<{}>", T::CUDA_NAME), Grid::covering(state.ids.len(), THREADS));
    let (masses, softenings) = (input.masses.address(), input.softenings.map_or(0, |lengths| lengths.address()));
    let args: [&dyn Arg; 6] =
        [&StateArg::of(state), &input.positions.raw(), &velocities.raw(), &masses, &softenings, &fault];
    // SAFETY: the caller's promise.
    unsafe { state.device().launch(&LEAPFROG, &entry, grid, &args) }
}

/// # Safety
/// `fault` is a fault slot on the state's device.
pub(super) unsafe fn kick<T: Real>(state: &mut State<T>, dt: f64, drifts: bool, fault: u64) -> Result<()> {
    assert_eq!(state.accelerations().len(), state.ids.len());
    let (entry, grid) = (format!("kick<{}>", T::CUDA_NAME), Grid::covering(state.ids.len(), THREADS));
    let args: [&dyn Arg; 5] = [&StateArg::of(state), state.accelerations(), &dt, &u32::from(drifts), &fault];
    // SAFETY: every array has an entry for each particle, and the caller vouches for the slot.
    unsafe { state.device().launch(&LEAPFROG, &entry, grid, &args) }
}

/// The sums of each block, by way of `scratch`. It waits.
pub(super) fn sum<T: Real>(state: &State<T>, potentials: &Buffer<T>, scratch: &mut Buffer<Sums>) -> Result<Vec<Sums>> {
    assert_eq!(potentials.len(), state.ids.len());
    let blocks = Grid::covering(state.ids.len(), THREADS).blocks().min(MOST_SUMMING_BLOCKS);
    scratch.resize_for_overwrite(blocks)?;
    let (entry, grid) = (format!("sum_totals<{}>", T::CUDA_NAME), Grid::new(blocks, THREADS));
    // SAFETY: every array has an entry for each particle, and the scratch one for each block.
    unsafe { state.device().launch(&LEAPFROG, &entry, grid, &[&StateArg::of(state), potentials, scratch])? };
    scratch.to_vec()
}
