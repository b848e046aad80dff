//! The launches of `periodic/ghosts.cu`.

use nearkin_kernels::source::Vec3;
use nearkin_kernels::{Arg, Buffer, Grid, Program, Real, Result};
use nearkin_mesh::{Cell, POINTS_HEADER};
use nearkin_warp_prims::BLOCK_HEADER;

use super::Wrapped;
use crate::field::Field;
use crate::input::arrays::Input;
use crate::input::gpu::{INPUT_HEADER, InputArgs};
use crate::input::units::{UNITS_HEADER, Units};
use crate::output::FieldSum;
use crate::output::gpu::OUTPUT_HEADER;

shared! {
    header DECLARED = "nearkin-nbody/periodic/ghosts/gpu.rs", [POINTS_HEADER, UNITS_HEADER];

    pub(super) struct Wrapping {
        pub cell: Cell,
        pub units: Units,
        /// The least fractions of the cell that holds the wrapped positions.
        pub corner: Vec3<f64>,
        /// The cutoff as a fraction of each height, which is under a half.
        pub margins: Vec3<f64>,
    }
}

static GHOSTS: Program = program!("periodic/ghosts.cu", DECLARED, INPUT_HEADER, OUTPUT_HEADER, BLOCK_HEADER);

pub(super) fn count_ghosts<T: Real>(input: &Input<T>, wrapping: &Wrapping, counts: &mut Buffer<u32>) -> Result<()> {
    let (entry, grid) = (format!("count_ghosts<{}>", T::CUDA_NAME), Grid::per_item(input.positions.len()));
    // SAFETY: the input is resident, and there is a count for each run.
    unsafe { counts.device().launch(&GHOSTS, &entry, grid, &[&InputArgs::new(input), wrapping, counts]) }
}

pub(super) fn wrap<T: Real, W: Real>(
    input: &Input<T>,
    wrapping: &Wrapping,
    before: &Buffer<u64>,
    out: &mut Wrapped<W>,
) -> Result<()> {
    let entry = format!("wrap<{}, {}>", T::CUDA_NAME, W::CUDA_NAME);
    let (grid, softenings) =
        (Grid::per_item(input.positions.len().max(out.points.len())), out.softenings.ptr_or_null());
    let args: [&dyn Arg; 7] =
        [&InputArgs::new(input), wrapping, before, &out.positions, &out.masses, &softenings, &out.points];
    // SAFETY: the input is resident, and the outputs have room for the ghosts that were counted, which it finds again.
    unsafe { before.device().launch(&GHOSTS, &entry, grid, &args) }
}

pub(super) fn add_rows<W: Real>(field: &Field<W>, rows: &Buffer<u32>, sums: &mut Buffer<FieldSum<W>>) -> Result<()> {
    assert!(rows.len() == sums.len() && field.accelerations.len() >= rows.len());
    let args: [&dyn Arg; 5] = [&field.accelerations, &field.potentials.ptr_or_null(), rows, &(rows.len() as u32), sums];
    // SAFETY: the rows are a permutation, and the lengths were just checked.
    unsafe { rows.device().launch(&GHOSTS, &format!("add_rows<{}>", W::CUDA_NAME), Grid::per_item(rows.len()), &args) }
}
