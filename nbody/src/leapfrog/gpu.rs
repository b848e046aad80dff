//! The launches of `leapfrog.cu`.

use bytemuck::{Pod, Zeroable};
use nearkin_kernels::data::{POSITIONS_HEADER, Resident};
use nearkin_kernels::{Arg, Buffer, Grid, Program, Real, Result};
use nearkin_sfc::space::LATTICE_HEADER;
use nearkin_warp_prims::BLOCK_HEADER;

use super::State;
use super::fault::{Faults, Half, describe};
use super::forces::Placed;
use super::motion::{PreciseArray, is_narrow};
use super::resolution::Resolution;
use super::totals::Sums;
use crate::Field;
use crate::input::Input;

static LEAPFROG: Program = Program::new(
    "leapfrog.cu",
    include_str!("../../cuda/leapfrog.cu"),
    &[BLOCK_HEADER, LATTICE_HEADER, POSITIONS_HEADER],
);

const THREADS: u32 = 256;
const BOUNDING_BLOCKS_PER_MULTIPROCESSOR: usize = 4;
/// The same on every card, so that the order of a sum is too.
const MOST_SUMMING_BLOCKS: usize = 512;

/// Mirrors `State` in `leapfrog.cu`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct StateArg {
    positions: [u64; 2],
    velocities: [u64; 2],
    accelerations: u64,
    masses: u64,
    softenings: u64,
    ids: u64,
    count: u64,
}

static_assertions::assert_eq_size!(StateArg, [u64; 9]);

impl StateArg {
    fn of<T: Real>(state: &State<T>) -> Self {
        let addresses = |array: &PreciseArray<T>| [array.rounded.address(), array.remainders.address_or_null()];
        Self {
            positions: addresses(&state.positions),
            velocities: addresses(&state.velocities),
            accelerations: state.accelerations.address_or_null(),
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

/// Fills `out`, which is sized. It does not wait.
pub(super) fn place<T: Real, W: Real>(
    state: &State<T>,
    dt: f64,
    out: &mut Placed<W>,
    faults: &mut Faults,
) -> Result<()> {
    let (device, count, arg) = (state.device(), state.ids.len(), StateArg::of(state));
    assert!(out.offsets.len() == count && (dt == 0.0 || state.accelerations.len() == count));
    if is_narrow::<T>() {
        out.words.resize_filled(6, 0xff)?;
        let grid = device.strided_grid(count, THREADS, BOUNDING_BLOCKS_PER_MULTIPROCESSOR);
        // SAFETY: the state is float32, and has the accelerations that a step reads.
        unsafe { device.launch(&LEAPFROG, "find_bounds", grid, &[&arg, &dt, &out.words])? };
    }
    let (masses, softenings) = (out.masses.address_or_null(), out.softenings.address_or_null());
    let args: [&dyn Arg; 7] =
        [&arg, &dt, &out.words, &out.offsets, &masses, &softenings, &faults.address(Half::Opening)];
    let entry = format!("place<{}, {}>", T::CUDA_NAME, W::CUDA_NAME);
    // SAFETY: as above; each array of `out` is null or as long as the state's, and the run has one device.
    unsafe { device.launch(&LEAPFROG, &entry, Grid::covering(count, THREADS), &args) }
}

/// It waits.
pub(super) fn is_too_coarse<T: Real, W: Real>(
    state: &State<T>,
    resolution: &Resolution,
    placed: &mut Placed<W>,
    next: &Buffer<[T; 3]>,
) -> Result<bool> {
    let count = state.ids.len();
    assert!(is_narrow::<T>() && placed.offsets.len() == count && (next.is_empty() || next.len() == count));
    placed.words.resize_filled(1, 0xff)?;
    let (entry, grid) = (format!("judge_resolution<{}>", W::CUDA_NAME), Grid::covering(count, THREADS));
    let args: [&dyn Arg; 5] =
        [&StateArg::of(state), resolution, &placed.offsets, &next.address_or_null(), &placed.words];
    // SAFETY: the type and the lengths were just checked.
    unsafe { state.device().launch(&LEAPFROG, &entry, grid, &args)? };
    Ok(placed.words.read_one(0)? == 0)
}

/// Rounds a field with one part into a float32 one of the same size. It waits.
pub(super) fn narrow<T: Real>(from: &Field<f64>, to: &mut Field<T>) -> Result<()> {
    let lengths = [to.accelerations.len(), to.potentials.len()];
    assert!(is_narrow::<T>() && lengths == [from.accelerations.len(), from.potentials.len()]);
    let (source, target, width, fault) = match to.potentials.is_empty() {
        true => (
            from.accelerations.address(),
            to.accelerations.address(),
            3,
            to.accelerations.arm_fault_slot(describe)?.address(),
        ),
        false => {
            (from.potentials.address(), to.potentials.address(), 1, to.potentials.arm_fault_slot(describe)?.address())
        }
    };
    let count = width * lengths[0].max(lengths[1]);
    let args: [&dyn Arg; 5] = [&source, &target, &(count as u64), &(width as u32), &fault];
    // SAFETY: the type and the lengths were just checked.
    unsafe { to.potentials.device().launch(&LEAPFROG, "narrow", Grid::covering(count, THREADS), &args)? };
    to.check()
}

/// It does not wait.
pub(super) fn take_step<T: Real>(
    state: &mut State<T>,
    next: &Buffer<[T; 3]>,
    dt: f64,
    faults: &mut Faults,
) -> Result<()> {
    assert!(state.accelerations.len() == state.ids.len() && next.len() == state.ids.len());
    let (entry, grid) = (format!("take_step<{}>", T::CUDA_NAME), Grid::covering(state.ids.len(), THREADS));
    let args: [&dyn Arg; 4] = [&StateArg::of(state), next, &dt, &faults.address(Half::Closing)];
    // SAFETY: every array has an entry for each particle, and the run has one device.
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
