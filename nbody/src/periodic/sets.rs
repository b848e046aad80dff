//! The particles and the targets as fractions of the cell, in the order of a mesh's bins.

use nearkin_kernels::host::simd::simd_level;
use nearkin_kernels::source::ConstPtr;
use nearkin_kernels::{Arg, Buffer, Device, Grid, Header, Program, Real, Result, Values};
use nearkin_mesh::{CellPoint, Entries, POINTS_HEADER, Points, PointsArgs, Screen, Shape};
use nearkin_warp_prims::invert_permutation;

use super::call::Call;
use crate::input::cpu::slice;
use crate::law::Law;
use crate::output::gpu::OUTPUT_HEADER;
use crate::pairs::PairSum;
use crate::particles::arrays::{NO_ID, PARTICLES_HEADER};
use crate::particles::cpu::fill;

shared! {
    header DECLARED = "nearkin-nbody/periodic/sets.rs", [POINTS_HEADER, PARTICLES_HEADER, OUTPUT_HEADER];

    /// [`Sets`], with null for what they lack.
    pub(super) fields SetArgs<T> {
        sources: PointsArgs<T>,
        targets: PointsArgs<T>,
        source_softenings: ConstPtr<T>,
        target_softenings: ConstPtr<T>,
        indices: ConstPtr<u32>,
        softening2: f64,
        are_points: u64,
    }
}

pub(super) const SETS_HEADER: Header = header!("periodic/sets.cuh", DECLARED);
static SETS: Program = program!("periodic/sets.cu", SETS_HEADER);

scratch! {
    pub(super) struct SortedSets<W> {
        /// All particles, tracers included.
        pub sources: Points<W>,
        /// The targets, unless they are the sources.
        separate: Points<W>,
        has_separate: bool = false,
        /// For each row of the result, its index among the sorted targets.
        places: Buffer<u32>,
        /// As they are stored, where each particle has its own.
        softenings: Buffer<W>,
        separate_softenings: Buffer<W>,
    }
}

impl<W: Real> SortedSets<W> {
    pub fn sort<T: Real>(&mut self, call: &Call<T>, shape: Shape) -> Result<()> {
        let input = call.input;
        let particles = Entries::resident(input.positions).weights(input.masses, call.units.mass_scale);
        let separate =
            input.points.map(Entries::resident).or(input.indices.map(|indices| particles.selection(indices)));
        self.has_separate = separate.is_some();
        self.sources.sort(call.cell, shape, particles)?;
        self.sources.find_starts()?;
        sort_softenings(call, (&self.sources, None), &mut self.softenings)?;
        self.separate_softenings.truncate(0);
        separate.map_or(Ok(()), |entries| self.separate.sort(call.cell, shape, entries))?;
        match input.indices {
            Some(_) => sort_softenings(call, (&self.separate, input.indices), &mut self.separate_softenings),
            None => Ok(()),
        }
    }

    /// A GPU writes its rows by them. The CPU needs them only `for_tree`, and otherwise has none.
    pub fn find_places(&mut self, for_tree: bool) -> Result<()> {
        if self.places.device().is_cpu() && !for_tree {
            return self.places.resize_for_overwrite(0);
        }
        invert_permutation(if self.has_separate { &self.separate } else { &self.sources }.order(), &mut self.places)
    }

    pub fn targets(&self) -> &Points<W> {
        if self.has_separate { &self.separate } else { &self.sources }
    }

    pub fn view<'a, T: Real>(&'a self, call: &Call<'a, T>) -> Sets<'a, W> {
        Sets {
            sources: &self.sources,
            targets: self.targets(),
            places: &self.places,
            softenings: [
                &self.softenings,
                if self.has_separate { &self.separate_softenings } else { &self.softenings },
            ],
            indices: call.input.indices,
            are_points: call.input.points.is_some(),
            law: call.input.law,
            softening2: call.units.softening2,
            wants_depth: call.wants.potentials,
        }
    }
}

/// Fills `out` with the stored softenings of some points, if each particle has its own.
fn sort_softenings<T: Real, W: Real>(
    call: &Call<T>,
    (points, indices): (&Points<W>, Option<Values<u32>>),
    out: &mut Buffer<W>,
) -> Result<()> {
    let Some(lengths) = call.input.softenings else { return out.resize_for_overwrite(0) };
    let (law, scale, order) = (call.input.law, call.units.length_scale, points.order());
    out.resize_for_overwrite(order.len())?;
    if call.device.is_cpu() {
        let (lengths, order, indices) = (slice(lengths), order.as_slice()?, indices.map(slice));
        let particle = |k: usize| indices.map_or(order[k], |indices| indices[order[k] as usize]) as usize;
        return fill(&call.device.task(1), out.as_mut_slice()?, |k| law.stored(lengths[particle(k)].into() * scale));
    }
    let (indices, count) = (indices.map_or(ConstPtr::NULL, |indices| indices.const_ptr()), order.len() as u32);
    let args: [&dyn Arg; 7] = [&lengths.const_ptr(), &indices, order, &count, &scale, &u32::from(law.is_mean()), out];
    let entry = format!("sort_softenings<{}, {}>", T::CUDA_NAME, W::CUDA_NAME);
    // SAFETY: every index was found in range, the order is a permutation of them, and `out` is as long.
    unsafe { call.device.launch(&SETS, &entry, Grid::per_item(order.len()), &args) }
}

/// Sorted sets and their law.
#[derive(Clone, Copy)]
pub(super) struct Sets<'a, W> {
    pub sources: &'a Points<W>,
    pub targets: &'a Points<W>,
    /// Of the rows, once they are [found](SortedSets::find_places).
    pub places: &'a Buffer<u32>,
    /// Of sources and targets. Where they are empty, a particle has `softening2`, and a separate point none.
    softenings: [&'a Buffer<W>; 2],
    indices: Option<Values<'a, u32>>,
    are_points: bool,
    pub law: Law,
    softening2: f64,
    pub wants_depth: bool,
}

impl<'a, W: Real> Sets<'a, W> {
    pub fn device(&self) -> &'a Device {
        self.sources.order().device()
    }

    pub fn args(&self) -> SetArgs<W> {
        let [source_softenings, target_softenings] = self.softenings.map(|softenings| softenings.ptr_or_null().into());
        SetArgs {
            sources: self.sources.args(),
            targets: self.targets.args(),
            source_softenings,
            target_softenings,
            indices: self.indices.map_or(ConstPtr::NULL, |indices| indices.const_ptr()),
            softening2: self.softening2,
            are_points: self.are_points.into(),
        }
    }

    pub fn on_host(&self) -> Result<HostSets<'a, W>> {
        Ok(HostSets {
            sets: *self,
            sources: self.sources.points().as_slice()?,
            targets: self.targets.points().as_slice()?,
            starts: self.sources.starts().as_slice()?,
            orders: [self.sources.order().as_slice()?, self.targets.order().as_slice()?],
            softenings: [self.softenings[0].as_slice()?, self.softenings[1].as_slice()?],
        })
    }
}

/// The same on the CPU.
pub(super) struct HostSets<'a, W> {
    pub sets: Sets<'a, W>,
    pub sources: &'a [CellPoint<W>],
    pub targets: &'a [CellPoint<W>],
    pub starts: &'a [u32],
    orders: [&'a [u32]; 2],
    softenings: [&'a [W]; 2],
}

impl<W: Real> HostSets<'_, W> {
    #[inline(always)]
    pub fn source_id(&self, source: usize) -> u32 {
        self.orders[0][source]
    }

    #[inline]
    pub fn target_id(&self, target: usize) -> u32 {
        let row = self.orders[1][target];
        if self.sets.are_points { NO_ID } else { self.sets.indices.map_or(row, |indices| slice(indices)[row as usize]) }
    }

    #[inline(always)]
    pub fn source_softening(&self, source: usize) -> f64 {
        self.softenings[0].get(source).map_or(self.sets.softening2, |&own| own.into())
    }

    #[inline]
    pub fn target_softening(&self, target: usize) -> f64 {
        let for_all = if self.sets.are_points { 0.0 } else { self.sets.softening2 };
        self.softenings[1].get(target).map_or(for_all, |&own| own.into())
    }

    /// How its pairs are evaluated under this screen.
    pub fn pair_sum<'s>(&self, screen: &'s Screen<f64>) -> PairSum<'s> {
        let Sets { law, softening2, wants_depth, .. } = self.sets;
        PairSum { level: simd_level(), law, softening2, wants_depth, screen: Some(screen), keeps_tails: false }
    }
}
