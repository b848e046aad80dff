//! From the sums of both parts to the caller's rows.

use std::f64::consts::{PI, TAU};

use nearkin_kernels::{Arg, Buffer, Grid, Program, Real, Result};
use nearkin_mesh::Split;

use super::call::Call;
use super::sets::{SETS_HEADER, Sets};
use crate::field::Field;
use crate::output::FieldSum;
use crate::output::cpu::write_each;
use crate::output::gpu::OutputArgs;

shared! {
    header DECLARED = "nearkin-nbody/periodic/finish.rs", [];

    /// What a target's sum of depths holds too much.
    struct Excess {
        /// For each unit of its own mass: its own smooth part.
        own: f64,
        /// The mean of the short range.
        mean: f64,
        /// For each unit of its squared softening: the mean of what Plummer's law changes beyond the cutoff.
        tail: f64,
    }
}

static FINISH: Program = program!("periodic/finish.cu", DECLARED, SETS_HEADER);

/// Writes the rows, given the split, the total mass, and whether the softening ended at the cutoff. On a GPU, `out`
/// holds any fault.
pub(super) fn write<T: Real, W: Real>(
    call: &Call<T>,
    sets: &Sets<W>,
    (split, mass, lacks_tails): (&Split, f64, bool),
    sums: &Buffer<FieldSum<W>>,
    out: &mut Field<T>,
) -> Result<()> {
    // The nearest images fill about a ball of the cell's volume.
    let (density, radius) = (mass / call.cell.volume(), (0.75 / PI * call.cell.volume()).cbrt());
    let tail = if lacks_tails && !sets.law.is_spline() { TAU * density * (radius / split.cutoff()).ln() } else { 0.0 };
    let excess = Excess { own: split.at_zero(), mean: density * split.rest_integral(), tail };
    let rows = Some(sets.targets.order());
    if call.device.is_cpu() {
        let (host, sums) = (sets.on_host()?, sums.as_slice()?);
        let sum_at = |target: usize| {
            let ([x, y, z, depth], own): (FieldSum, _) = (sums[target].map(Into::into), host.target_softening(target));
            let of_target = host.targets[target].weight.into() * excess.own + sets.law.pair2(own, own) * excess.tail;
            [x, y, z, if sets.wants_depth { depth - excess.mean - of_target } else { 0.0 }]
        };
        return write_each((call.input, call.units), rows, sum_at, out);
    }
    let fault = out.arm_fault_slot(call.input.describe_result())?;
    let (output, masses) = (OutputArgs::of_rows(None, call.units, out, fault), call.input.masses.const_ptr());
    let args: [&dyn Arg; 7] =
        [&sets.args(), sets.places, sums, &masses, &excess, &u32::from(sets.law.is_mean()), &output];
    let entry = format!("finish<{}, {}>", T::CUDA_NAME, W::CUDA_NAME);
    // SAFETY: there is a place, a sum and a row of `out` for each target, and every index was found in range.
    unsafe { call.device.launch(&FINISH, &entry, Grid::per_item(sums.len()), &args) }
}
