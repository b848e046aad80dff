//! Takes the caller's positions into the list: wrapped at a build, and as their nearest images at each step after it.

mod images;
pub(crate) mod partners;

use std::ops::Range;
use std::sync::Mutex;

use nearkin_kernels::data::Resident;
use nearkin_kernels::host::simd::simd_level;
use nearkin_kernels::host::{DisjointSlice, lock};
use nearkin_kernels::{Real, Result, dispatch};
use nearkin_octree::layout::Point;
use nearkin_sfc::space::{Lattice, dot, larger};

use self::images::ImageFinder;
use crate::follow::strain::Strain;
use crate::state::ListState;
use crate::state::cpu::{minus, widen};
use crate::state::layout::{PairListStatus, QUAD, QuadPoints, SUPER_CLUSTER, Wrap};
use crate::tiles::cpu::tasks::try_slots;

/// Adds what one task has found to the status.
fn merge(status: &mut PairListStatus, found: &PairListStatus) {
    status.position_fault = status.position_fault.min(found.position_fault);
    status.rounding = larger(found.rounding, status.rounding);
    status.spread = larger(found.spread, status.spread);
    status.moved[0] = larger(found.moved[0], status.moved[0]);
    status.moved[1] = larger(found.moved[1], status.moved[1]);
}

pub(crate) fn wrap<T: Real>(state: &mut ListState<T>, positions: Resident<T>, out: &mut [Point<T>]) -> Result<()> {
    let (level, lattice, out) = (simd_level(), &state.lattice, DisjointSlice::new(out));
    let status = Mutex::new(state.status.on_host()?);
    try_slots(&state.device, positions.len(), &|atoms| {
        // SAFETY: the tasks' ranges do not overlap.
        let (first, out) = (atoms.start, unsafe { out.part(atoms) });
        let found = dispatch!(level, _simd => wrap_atoms(lattice, positions, first, out));
        merge(&mut lock(&status), &found);
    })
}

/// Wraps the atoms from `first` on.
#[inline(always)]
fn wrap_atoms<T: Real>(
    lattice: &Lattice,
    positions: Resident<T>,
    first: usize,
    out: &mut [Point<T>],
) -> PairListStatus {
    let (mut finder, mut spread, mut shift) = (ImageFinder::new(lattice), 0.0, [0; 3]);
    for (atom, out) in (first..).zip(out) {
        let wrapped;
        (wrapped, shift) = finder.find((atom, positions.get(atom)), [0.0; 3], shift).unwrap_or_default();
        *out = Point::new(wrapped, 0);
        for dual in &lattice.dual {
            spread = larger(dot(*dual, widen(wrapped)).abs(), spread);
        }
    }
    PairListStatus { spread, ..finder.finish() }
}

pub(super) fn follow<T: Real>(state: &mut ListState<T>, positions: Resident<T>, strains: &[Strain; 2]) -> Result<()> {
    let (level, slots, atoms) = (simd_level(), state.atoms.padded(), &mut state.atoms);
    atoms.quads.resize_for_overwrite(slots / QUAD)?;
    let arrays = FollowArrays {
        lattice: &state.lattice,
        positions,
        strains,
        at_build: atoms.at_build.as_slice()?,
        at_prune: atoms.at_prune.as_slice()?,
        given: DisjointSlice::new(atoms.given.as_mut_slice()?),
        points: DisjointSlice::new(atoms.points.as_mut_slice()?),
        wraps: DisjointSlice::new(atoms.wraps.as_mut_slice()?),
        quads: DisjointSlice::new(atoms.quads.as_mut_slice()?),
    };
    let status = Mutex::new(state.status.on_host()?);
    try_slots(&state.device, slots, &|slots| {
        // SAFETY: the tasks' ranges start with super-clusters, and do not overlap.
        let found = dispatch!(level, _simd => unsafe { follow_slots(&arrays, slots) });
        merge(&mut lock(&status), &found);
    })
}

struct FollowArrays<'a, T> {
    lattice: &'a Lattice,
    positions: Resident<'a, T>,
    strains: &'a [Strain; 2],
    at_build: &'a [Point<T>],
    at_prune: &'a [Point<T>],
    given: DisjointSlice<'a, Point<T>>,
    points: DisjointSlice<'a, Point<T>>,
    wraps: DisjointSlice<'a, Wrap>,
    quads: DisjointSlice<'a, QuadPoints<T>>,
}

/// # Safety
/// The `slots` are whole super-clusters, which no other thread has.
#[inline(always)]
unsafe fn follow_slots<T: Real>(all: &FollowArrays<T>, slots: Range<usize>) -> PairListStatus {
    let (mut finder, mut moved) = (ImageFinder::new(all.lattice), [0.0; 2]);
    for first in slots.step_by(SUPER_CLUSTER) {
        let slots = first..first + SUPER_CLUSTER;
        // SAFETY: this task alone has these slots.
        let (given, points, wraps, quads) = unsafe {
            let quads = all.quads.part(first / QUAD..slots.end / QUAD);
            (all.given.part(slots.clone()), all.points.part(slots.clone()), all.wraps.part(slots.clone()), quads)
        };
        // In a loop of their own, the scattered reads wait for memory together.
        let starts = &all.at_build[slots];
        for (given, start) in given.iter_mut().zip(starts) {
            *given = Point::new(all.positions.get(start.tag() as usize), start.tag());
        }
        for (k, start) in starts.iter().enumerate() {
            let center = all.strains[0].apply(widen(start.position));
            let found = finder.find((start.tag() as usize, given[k].position), center, wraps[k].shift);
            if found.is_none() {
                given[k] = *start;
            }
            let (wrapped, shift) = found.unwrap_or((start.position, [0; 3]));
            (points[k], wraps[k]) = (Point::new(wrapped, start.tag()), Wrap { shift, unused: 0 });
            let [xs, ys, zs] = &mut quads[k / QUAD];
            [xs[k % QUAD], ys[k % QUAD], zs[k % QUAD]] = wrapped;
            let Some(at_prune) = all.at_prune.get(first + k) else { continue };
            let since_build = minus(widen(wrapped), center);
            let since_prune = minus(widen(wrapped), all.strains[1].apply(widen(at_prune.position)));
            moved[0] = larger(dot(since_build, since_build), moved[0]);
            moved[1] = larger(dot(since_prune, since_prune), moved[1]);
        }
    }
    PairListStatus { moved, ..finder.finish() }
}
