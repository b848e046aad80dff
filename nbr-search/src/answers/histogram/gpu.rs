//! Launches for `count.cu` and `labeled.cu`.

use nearkin_kernels::source::{ConstPtr, Ptr, shared};
use nearkin_kernels::{Grid, Program, Real, Result, WARP_SIZE, program};

use super::axis::{AXIS_HEADER, AxisArgs};
use super::labels::{LABEL, Label, PackedLabels};
use super::{Bins, PLANE};
use crate::answers::visit::VISIT_HEADER;
use crate::candidates::SearchScratch;
use crate::candidates::gpu::{Purpose, Variant, launch_in_parts};
use crate::plan::{Outcome, Plan};

static COUNT: Program = program!("answers/histogram/count.cu", VISIT_HEADER, BINS_ARGS);
static LABELED: Program = program!("answers/histogram/labeled.cu", VISIT_HEADER, BINS_ARGS);

/// The tiles of 32 candidates that a warp stages at once.
const TILES: usize = 6;
/// Labeled bins are copied until they are about this many, so that few threads add to one at the same time.
const COPIED_BINS: usize = 1 << 18;

shared! {
    header BINS_ARGS = "nearkin-nbr-search/answers/histogram/gpu.rs", [AXIS_HEADER, LABEL, PLANE];

    /// A warp keeps this many of the last bins, which take the most pairs, in shared memory.
    const OWN_BINS: usize = 512;

    struct BinsArgs {
        axis: AxisArgs,
        counts: Ptr<u64>,
        /// How often each pair counts.
        times: u64,
    }

    /// [`Bins`] with their layout, and [`PackedLabels`].
    struct LabeledArgs {
        first: AxisArgs,
        /// It has one bin if the plane has no second axis.
        second: AxisArgs,
        labels: ConstPtr<Label>,
        target_labels: ConstPtr<Label>,
        /// The copies of a bin are adjacent.
        copies: Ptr<u64>,
        copy_bits: u32,
        plane: u32,
        sight: u32,
        types: u32,
        by_system: u32,
        is_weighted: u32,
        has_molecules: u32,
        /// Whether a pair of two types counts in both orders.
        is_symmetric: u32,
    }
}

fn variant<T: Real, const D: usize>(plan: &Plan<T, D>, takes_nodes: bool) -> String {
    Variant::of(plan).name(plan.space.is_general(), TILES, Purpose::Visit, takes_nodes)
}

pub(crate) fn count<T: Real, const D: usize>(
    plan: &Plan<T, D>,
    scratch: &mut SearchScratch<T>,
    bins: &mut Bins,
    times: u64,
) -> Result<Outcome> {
    let mut args = scratch.on_gpu(plan)?;
    let variant = variant(plan, scratch.prepare_nodes(plan, &mut args)?);
    let entry = format!("count_pairs<{variant}, {}, {}>", bins.first.is_even(), bins.first.bins() <= OWN_BINS);
    let bins = BinsArgs { axis: bins.first.args(), counts: bins.counts.ptr(), times };
    // SAFETY: the plan's arrays are whole, and there is a count for each bin.
    unsafe { launch_in_parts(plan, scratch, (&COUNT, &entry), args, &bins) }
}

/// `labels` were taken for this plan and the layout of `bins`, which has the plan's systems if it has any.
pub(crate) fn count_labeled<T: Real, const D: usize>(
    plan: &Plan<T, D>,
    scratch: &mut SearchScratch<T>,
    bins: &mut Bins,
    labels: &PackedLabels,
) -> Result<Outcome> {
    let (count, layout) = (bins.counts.len(), bins.layout);
    let copy_bits = (COPIED_BINS / count.max(1)).min(plan.targets().len()).max(1).ilog2();
    bins.copies.resize_filled(count << copy_bits, 0)?;
    let labeled = LabeledArgs {
        first: bins.first.args(),
        second: bins.second.args(),
        labels: labels.packed[0].const_ptr(),
        target_labels: labels.packed[1].const_ptr(),
        copies: bins.copies.ptr(),
        copy_bits,
        plane: layout.plane as u32,
        sight: layout.sight as u32,
        types: layout.types.unwrap_or(1) as u32,
        by_system: layout.systems.is_some().into(),
        is_weighted: layout.is_weighted.into(),
        has_molecules: labels.has_molecules.into(),
        is_symmetric: plan.form.half.into(),
    };
    let (args, entry) = (scratch.on_gpu(plan)?, format!("count_labeled<{}>", variant(plan, false)));
    // SAFETY: the plan's arrays are whole, each point has a label, and each type and system has its bins.
    unsafe {
        let outcome = launch_in_parts(plan, scratch, (&LABELED, &entry), args, &labeled)?;
        let grid = Grid::per_item(count * WARP_SIZE);
        plan.device().launch(&LABELED, "add_copies", grid, &[&labeled, &bins.counts, &(count as u32)]).map(|()| outcome)
    }
}
