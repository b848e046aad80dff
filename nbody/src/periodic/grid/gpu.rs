//! The launches of `periodic/grid.cu`.

use nearkin_kernels::{Arg, Buffer, Grid, Program, Real, Result};
use nearkin_mesh::Screen;
use nearkin_octree::layout::TREE_HEADER;
use nearkin_warp_prims::BLOCK_HEADER;

use super::resolution;
use crate::audit::{AUDIT_HEADER, AuditSample};
use crate::output::FieldSum;
use crate::periodic::sets::{SETS_HEADER, Sets};

shared! {
    header DECLARED = "nearkin-nbody/periodic/grid/gpu.rs", [];

    const THREADS: u32 = 128;

    /// Of the whole, or of a part.
    pub(crate) struct Survey {
        pub mass: f64,
        /// What the grid offers a target, on average.
        pub candidates: f64,
    }
}

static GRID: Program = program!("periodic/grid.cu", DECLARED, SETS_HEADER, AUDIT_HEADER, BLOCK_HEADER, TREE_HEADER);

pub(super) fn survey<W: Real>(sets: &Sets<W>, cutoff: f64, parts: &mut Buffer<Survey>) -> Result<()> {
    let (entry, grid) = (format!("survey<{}>", W::CUDA_NAME), Grid::new(parts.len(), THREADS));
    // SAFETY: the sets are sorted and not empty, and each block has its part.
    unsafe { sets.device().launch(&GRID, &entry, grid, &[&sets.args(), &(cutoff as f32), parts]) }
}

pub(super) fn add<W: Real>(sets: &Sets<W>, screen: &Screen<f64>, sums: &mut Buffer<FieldSum<W>>) -> Result<()> {
    let (law, task) = (sets.law.cuda_name(), sets.device().task(1));
    let entry = format!("add_pairs<{}, {law}, {}, {}>", W::CUDA_NAME, screen.degree, sets.wants_depth);
    let watch = task.watch()?;
    let args: [&dyn Arg; 4] = [&sets.args(), &screen.scaled::<W>(1.0), sums, &watch];
    // SAFETY: the sets are sorted, and there is a sum for each target.
    unsafe { sets.device().launch(&GRID, &entry, Grid::covering(sums.len(), THREADS), &args)? };
    // No later wait may find a stopped sum.
    if watch.is_active() { sets.device().synchronize() } else { Ok(()) }
}

pub(super) fn audit<W: Real>(
    sets: &Sets<W>,
    screen: &Screen<f64>,
    (chosen, long_range): (&Buffer<u32>, &Buffer<FieldSum<W>>),
    sums: &Buffer<FieldSum<W>>,
    samples: &Buffer<AuditSample>,
) -> Result<Vec<AuditSample>> {
    let (entry, task) =
        (format!("audit<{}, {}, {}>", W::CUDA_NAME, sets.law.cuda_name(), screen.degree), sets.device().task(1));
    let args: [&dyn Arg; 8] =
        [&sets.args(), screen, chosen, long_range, sums, &resolution(sets), samples, &task.watch()?];
    // SAFETY: the sets are sorted, each block has a chosen target, a long range and a sample, and each target a sum.
    unsafe { sets.device().launch(&GRID, &entry, Grid::new(samples.len(), THREADS), &args)? };
    samples.to_vec()
}
