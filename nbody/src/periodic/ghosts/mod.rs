//! The short range by the tree, in open space.
//!
//! The particles are wrapped into one cell, and joined by *ghosts*: the images that lie within the cutoff of its faces.
//! The cell is placed around the particles, so that as many as can keep their exact positions.

mod cpu;
mod gpu;

use std::array::from_fn;

use nearkin_kernels::{Buffer, Real, Result, WARP_SIZE};
use nearkin_sfc::space::dot;
use nearkin_warp_prims::Scanner;

use self::gpu::Wrapping;
use super::call::Call;
use super::plan::Plan;
use super::sets::Sets;
use crate::bodies::{Bodies, Softening};
use crate::field::Field;
use crate::output::FieldSum;
use crate::particles::screening::Screening;
use crate::query::{Query, Wants};
use crate::settings::{Method, Settings};
use crate::solve::{Solver, solve};

/// Positions that span more cells than this are wrapped into the cell around the origin.
const WIDEST_SPAN: f64 = 1.5;

scratch! {
    /// The particles and then their ghosts, and any separate points, in scaled units.
    struct Wrapped<W> {
        positions: Buffer<[W; 3]>,
        masses: Buffer<W>,
        /// Their lengths, where each has its own.
        softenings: Buffer<W>,
        points: Buffer<[W; 3]>,
    }
}

scratch! {
    pub(super) struct ShortTree<W> {
        /// For each run of 32 particles, its ghosts, and then those before it.
        counts: Buffer<u32>,
        before: Buffer<u64>,
        scanner: Scanner,
        wrapped: Wrapped<W>,
        solver: Solver<W>,
        field: Field<W>,
    }
}

impl Wrapping {
    fn new<T: Real>(call: &Call<T>, cutoff: f64) -> Self {
        let Call { status, units, cell, .. } = *call;
        let scaled = |axis: usize, x: f64| (x - units.origin[axis]) * units.length_scale;
        let [lo, hi] = [from_fn(|k| scaled(k, status.axes[k].least)), from_fn(|k| scaled(k, status.axes[k].largest))];
        let corner = cell.duals.map(|dual| {
            let span = dot(dual.map(f64::abs), from_fn(|axis| hi[axis] - lo[axis]));
            if span <= WIDEST_SPAN { 0.5 * (dot(dual, lo) + dot(dual, hi)) - 0.5 } else { -0.5 }
        });
        Self { cell: *cell, units: *units, corner, margins: cell.heights.map(|height| cutoff / height) }
    }
}

impl<W: Real> ShortTree<W> {
    /// Adds the short range to the `sums` of the sorted targets, which hold the long one. It waits.
    pub fn add<T: Real>(
        &mut self,
        call: &Call<T>,
        sets: &Sets<W>,
        plan: &Plan,
        (floor, strictness): (f64, f64),
        sums: &mut Buffer<FieldSum<W>>,
    ) -> Result<()> {
        let (task, cutoff) = (call.device.task(1), plan.split.cutoff());
        task.part(0, || self.wrap(call, cutoff))?;

        let (Wrapped { positions, masses, softenings, points }, given) = (&self.wrapped, call.softening);
        let (length, each) = (given.length * call.units.length_scale, given.each.map(|_| softenings.into()));
        let softening = Softening { length, each, is_spline: given.is_spline, combine: given.combine };
        let query = Query {
            indices: call.input.indices,
            points: call.input.points.map(|_| points.into()),
            systems: None,
            wants: call.wants,
        };
        // The audit needs the accelerations, whatever the caller wants.
        let query = Query { wants: Wants { accelerations: true, ..query.wants }, ..query };
        let settings =
            Settings { method: Method::Tree, constant: 1.0, audits: false, least_result: 0.0, ..*call.settings };
        let screening = Screening {
            screen: plan.screen(),
            decay: 0.5 * plan.split.shape() / (cutoff * cutoff),
            long_range: sums,
            sorted: sets.places,
            long_scale: 1.0,
            floor,
            strictness,
        };
        let bodies = Bodies::new(positions, masses, softening);
        task.part(1, || solve(&mut self.solver, &settings, &bodies, &query, Some(&screening), &mut self.field))?;
        let add_rows = if call.device.is_cpu() { cpu::add_rows } else { gpu::add_rows };
        add_rows(&self.field, sets.targets.order(), sums)
    }

    fn wrap<T: Real>(&mut self, call: &Call<T>, cutoff: f64) -> Result<()> {
        let (input, wrapping, is_cpu) = (call.input, &Wrapping::new(call, cutoff), call.device.is_cpu());
        let particles = input.positions.len();
        self.counts.resize_for_overwrite(particles.div_ceil(WARP_SIZE))?;
        let count_ghosts = if is_cpu { cpu::count_ghosts } else { gpu::count_ghosts };
        count_ghosts(input, wrapping, &mut self.counts)?;
        self.scanner.offsets(&self.counts, &mut self.before)?;

        let (all, wrapped) = (particles + self.before.read_one(self.counts.len())? as usize, &mut self.wrapped);
        wrapped.positions.resize_for_overwrite(all)?;
        wrapped.masses.resize_for_overwrite(all)?;
        wrapped.softenings.resize_for_overwrite(input.softenings.map_or(0, |_| all))?;
        wrapped.points.resize_for_overwrite(input.points.map_or(0, |points| points.len()))?;
        let wrap = if is_cpu { cpu::wrap } else { gpu::wrap };
        wrap(input, wrapping, &self.before, wrapped)
    }
}
