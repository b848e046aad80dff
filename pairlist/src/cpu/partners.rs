//! Finds the slot and the nearest image of each exclusion. Mirrors `follow.cu`.
//!
//! The rows of `partners` are in the order of the slots here, so that each step reads them from end to end.

use std::array::from_fn;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use nearkin_kernels::host::DisjointSlice;
use nearkin_kernels::{Buffer, Real, Result};
use nearkin_octree::layout::Point;
use nearkin_sfc::space::{Lattice, length};

use super::follow::{dot, widen};
use super::scene::{Scene, minus};
use super::tasks::for_slots;
use crate::layout::Partner;
use crate::reach::Reach;
use crate::state::State;

/// One atom of an exclusion.
#[derive(Clone, Copy)]
pub(super) struct End<T> {
    point: [T; 3],
    given: Point<T>,
    wraps: [i32; 4],
}

impl<T: Real> End<T> {
    pub fn of(slot: usize, points: &[Point<T>], given: &[Point<T>], shifts: &[[i32; 4]]) -> Self {
        Self { point: points[slot].position, given: given[slot], wraps: shifts[slot] }
    }
}

/// The shift to the nearest image of the second end from the first, by the pair formula. Among equals it is the least
/// from the lower atom.
#[cold]
pub(super) fn nearest_shift<T: Real>(lattice: &Lattice, half_spacing: f64, [from, to]: [End<T>; 2]) -> [i32; 3] {
    if from.given.tag() > to.given.tag() {
        return nearest_shift(lattice, half_spacing, [to, from]).map(|cells| -cells);
    }
    let try_image = |image: [i32; 3]| {
        let shift = lattice.shift_of(image);
        let given_shift = from_fn(|k| shift[k] - to.wraps[k] + from.wraps[k]);
        (length(lattice.vector(from.given.position, to.given.position, given_shift)), shift)
    };
    let back = |dual| dot(dual, widen(from.point)) - dot(dual, widen(to.point));
    let rounded = lattice.dual.map(|dual| back(dual).round_ties_even() as i32);
    let first = try_image(rounded);
    if first.0 < half_spacing {
        return first.1;
    }
    let around = (0..27).map(|number| try_image(from_fn(|k| rounded[k].saturating_add(number / [9, 3, 1][k] % 3 - 1))));
    around.fold(first, |best, tried| if tried < best { tried } else { best }).1
}

/// Whether an exclusion's nearest image is in range, and is not the one that the build masked.
pub(super) fn has_stale_mask<T: Real>(scene: &Scene<T>) -> bool {
    let is_stale = AtomicBool::new(false);
    for_slots(scene.count, &|slots| {
        for slot in slots {
            scene.for_each_excluded(slot, |other| {
                if other.has_changed && other.is_in_range {
                    is_stale.store(true, Relaxed);
                }
            });
        }
    });
    is_stale.into_inner()
}

/// Slot s gets the partners from `starts[s]` to `starts[s + 1]`. With no exclusions, `starts` is empty.
pub(super) fn find_partners<T: Real>(state: &mut State<T>, starts: &mut Buffer<u32>) -> Result<()> {
    let (half_spacing, slack) = (state.exclusions.half_spacing, state.slack(&state.status.as_slice()?[0]));
    let State { lattice, atoms, exclusions, .. } = state;
    if exclusions.others.is_empty() {
        return starts.resize_for_overwrite(0);
    }
    let (order, slots, points) = (atoms.order.as_slice()?, atoms.slots.as_slice()?, atoms.points.as_slice()?);
    let (rows, others) = (exclusions.starts.as_slice()?, exclusions.others.as_slice()?);
    let others_of = |slot: usize| {
        let atom = order[slot] as usize;
        rows.get(atom..atom + 2).map_or(&[][..], |row| &others[row[0] as usize..row[1] as usize])
    };

    starts.resize_for_overwrite(atoms.count + 1)?;
    let starts = starts.as_mut_slice()?;
    let counts = DisjointSlice::new(starts);
    for_slots(atoms.count, &|range| {
        // SAFETY: the tasks' ranges do not overlap.
        range.for_each(|slot| unsafe { counts.set(slot + 1, others_of(slot).len() as u32) })
    });
    starts[0] = 0;
    (0..atoms.count).for_each(|slot| starts[slot + 1] += starts[slot]);

    let (given, shifts) = (atoms.given.as_slice()?, atoms.shifts.as_slice()?);
    let surely_nearest2: f64 = Reach::<T>::new(half_spacing, slack).sure.into();
    let partners = DisjointSlice::new(exclusions.partners.as_mut_slice()?);
    for_slots(atoms.count, &|range| {
        // SAFETY: the rows of different slots do not overlap.
        let partners = unsafe { partners.part(starts[range.start] as usize..starts[range.end] as usize) };
        // In a loop of their own, the scattered reads wait for memory together.
        let others = range.clone().flat_map(others_of);
        partners.iter_mut().zip(others).for_each(|(partner, &other)| partner.slot = slots[other as usize]);
        let owners = range.flat_map(|slot| (starts[slot]..starts[slot + 1]).map(move |_| slot));
        for (partner, slot) in partners.iter_mut().zip(owners) {
            let other = partner.slot as usize;
            let plain = minus(widen(points[other].position), widen(points[slot].position));
            let ends = || [slot, other].map(|k| End::of(k, points, given, shifts));
            // Most exclusions are bonds, which no rounding could take to another image.
            let is_bond = dot(plain, plain) < surely_nearest2;
            let shift = if is_bond { [0; 3] } else { nearest_shift(lattice, half_spacing, ends()) };
            *partner = Partner { shift, ..*partner };
        }
    });
    Ok(())
}
