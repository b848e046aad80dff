//! Takes the caller's positions into the list: wrapped at a build, and as their nearest images at each step after it.
//! Mirrors `follow.cu`.

use std::ops::Range;

use nearkin_kernels::data::{Fault, Resident};
use nearkin_kernels::host::DisjointSlice;
use nearkin_kernels::host::simd::simd_level;
use nearkin_kernels::{Buffer, Real, Result};
use nearkin_octree::layout::Point;
use nearkin_sfc::space::Lattice;

use super::placer::Placer;
use super::scene::{Quad, minus};
use super::simd::{Kernel, Lanes, Scalar};
use super::tasks::{Shared, try_slots};
use crate::layout::{QUAD, SUPER_CLUSTER, Status};
use crate::state::State;
use crate::strain::Strain;

/// As `record_fault` of the prelude: the lowest atom wins.
pub(super) fn record_fault(slot: &mut u64, fault: Fault) {
    *slot = (*slot).min(fault.index << 8 | u64::from(fault.code));
}

#[inline(always)]
fn raise(highest: &mut f64, value: f64) {
    *highest = if value > *highest { value } else { *highest };
}

/// Adds what one task has found to the status.
fn merge(status: &mut Status, found: &Status) {
    status.position_fault = status.position_fault.min(found.position_fault);
    raise(&mut status.rounding, found.rounding);
    raise(&mut status.spread, found.spread);
    raise(&mut status.moved[0], found.moved[0]);
    raise(&mut status.moved[1], found.moved[1]);
}

#[inline(always)]
pub(super) fn widen<T: Real>([x, y, z]: [T; 3]) -> [f64; 3] {
    [x.into(), y.into(), z.into()]
}

#[inline(always)]
pub(super) fn dot(a: [f64; 3], b: [f64; 3]) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

pub(super) fn wrap<T: Scalar>(state: &mut State<T>, positions: Resident<T>, out: &mut Buffer<Point<T>>) -> Result<()> {
    let (level, lattice, out) = (simd_level(), &state.lattice, DisjointSlice::new(out.as_mut_slice()?));
    let status = Shared::new(&mut state.status.as_mut_slice()?[0]);
    try_slots(&state.device, positions.len(), &|atoms| {
        // SAFETY: the tasks' ranges do not overlap.
        let (first, out) = (atoms.start, unsafe { out.part(atoms) });
        let found = T::dispatch(level, Wrap { lattice, positions, first, out });
        merge(&mut status.lock(), &found);
    })
}

struct Wrap<'a, T> {
    lattice: &'a Lattice,
    positions: Resident<'a, T>,
    first: usize,
    out: &'a mut [Point<T>],
}

impl<T: Scalar> Kernel<T> for Wrap<'_, T> {
    type Output = Status;

    #[inline(always)]
    fn run<L: Lanes<T>>(self, _: L) -> Status {
        let (mut placer, mut spread, mut shift) = (Placer::new(self.lattice), 0.0, [0; 3]);
        for (atom, out) in (self.first..).zip(self.out) {
            let wrapped;
            (wrapped, shift) = placer.place((atom, self.positions.get(atom)), [0.0; 3], shift).unwrap_or_default();
            *out = Point::new(wrapped, 0);
            for dual in &self.lattice.dual {
                raise(&mut spread, dot(*dual, widen(wrapped)).abs());
            }
        }
        Status { spread, ..placer.finish() }
    }
}

/// It also copies the points to `quads`.
pub(super) fn follow<T: Scalar>(
    state: &mut State<T>,
    positions: Resident<T>,
    strains: &[Strain; 2],
    quads: &mut Buffer<Quad<T>>,
) -> Result<()> {
    let (level, slots, atoms) = (simd_level(), state.atoms.padded(), &mut state.atoms);
    quads.resize_for_overwrite(slots / QUAD)?;
    let follower = Follower {
        lattice: &state.lattice,
        positions,
        strains,
        at_build: atoms.at_build.as_slice()?,
        at_prune: atoms.at_prune.as_slice()?,
        given: DisjointSlice::new(atoms.given.as_mut_slice()?),
        points: DisjointSlice::new(atoms.points.as_mut_slice()?),
        shifts: DisjointSlice::new(atoms.shifts.as_mut_slice()?),
        quads: DisjointSlice::new(quads.as_mut_slice()?),
    };
    let status = Shared::new(&mut state.status.as_mut_slice()?[0]);
    try_slots(&state.device, slots, &|slots| {
        let found = T::dispatch(level, Follow(&follower, slots));
        merge(&mut status.lock(), &found);
    })
}

struct Follower<'a, T> {
    lattice: &'a Lattice,
    positions: Resident<'a, T>,
    strains: &'a [Strain; 2],
    at_build: &'a [Point<T>],
    at_prune: &'a [Point<T>],
    given: DisjointSlice<'a, Point<T>>,
    points: DisjointSlice<'a, Point<T>>,
    shifts: DisjointSlice<'a, [i32; 4]>,
    quads: DisjointSlice<'a, Quad<T>>,
}

/// Whole super-clusters, which no other task has.
struct Follow<'a, T>(&'a Follower<'a, T>, Range<usize>);

impl<T: Scalar> Kernel<T> for Follow<'_, T> {
    type Output = Status;

    #[inline(always)]
    fn run<L: Lanes<T>>(self, _: L) -> Status {
        let Self(all, slots) = self;
        let (mut placer, mut moved) = (Placer::new(all.lattice), [0.0; 2]);
        for first in slots.step_by(SUPER_CLUSTER) {
            let slots = first..first + SUPER_CLUSTER;
            // SAFETY: this task alone has these slots.
            let (given, points, shifts, quads) = unsafe {
                let quads = all.quads.part(first / QUAD..slots.end / QUAD);
                (all.given.part(slots.clone()), all.points.part(slots.clone()), all.shifts.part(slots.clone()), quads)
            };
            // In a loop of their own, the scattered reads wait for memory together.
            let starts = &all.at_build[slots];
            for (given, start) in given.iter_mut().zip(starts) {
                *given = Point::new(all.positions.get(start.tag() as usize), start.tag());
            }
            for (k, start) in starts.iter().enumerate() {
                let center = all.strains[0].apply(widen(start.position));
                let [a, b, c, _] = shifts[k];
                let placed = placer.place((start.tag() as usize, given[k].position), center, [a, b, c]);
                if placed.is_none() {
                    given[k] = *start;
                }
                let (wrapped, shift) = placed.unwrap_or((start.position, [0; 3]));
                (points[k], shifts[k]) = (Point::new(wrapped, start.tag()), [shift[0], shift[1], shift[2], 0]);
                let [xs, ys, zs] = &mut quads[k / QUAD];
                [xs[k % QUAD], ys[k % QUAD], zs[k % QUAD]] = wrapped;
                let Some(at_prune) = all.at_prune.get(first + k) else { continue };
                let since_build = minus(widen(wrapped), center);
                let since_prune = minus(widen(wrapped), all.strains[1].apply(widen(at_prune.position)));
                raise(&mut moved[0], dot(since_build, since_build));
                raise(&mut moved[1], dot(since_prune, since_prune));
            }
        }
        Status { moved, ..placer.finish() }
    }
}
