//! Finds the slot and the nearest image of each exclusion. Mirrors `follow.cu`.
//!
//! The rows of `partners` are in the order of the slots here, so that each step reads them from end to end.

use std::array::from_fn;

use nearkin_kernels::internal::{BufferExt, DisjointSlice};
use nearkin_kernels::{Buffer, Real, Result};
use nearkin_sfc::internal::Lattice;

use super::follow::{dot, widen};
use super::scene::minus;
use super::tasks::for_slots;
use crate::layout::Partner;
use crate::state::State;

/// The shift to the nearest image of the end of `plain`. Among equals it is the first tried. `thinnest` is
/// one over the cell's least height.
fn nearest_shift(lattice: &Lattice, thinnest: f64, plain: [f64; 3]) -> [i32; 3] {
    let try_image = |image: [i32; 3]| {
        let shift = lattice.shift_of(image);
        let [x, y, z] = lattice.vector([0.0; 3], plain, shift);
        (z.mul_add(z, y.mul_add(y, x * x)), shift)
    };
    let rounded = lattice.dual.map(|dual| -dot(dual, plain).round_ties_even() as i32);
    let first = try_image(rounded);
    // No other image is within half of the cell's least height.
    if first.0 * thinnest * thinnest < 0.25 {
        return first.1;
    }
    let around = (0..27).map(|number| try_image(from_fn(|k| rounded[k].saturating_add(number / [9, 3, 1][k] % 3 - 1))));
    around.fold(first, |best, tried| if tried.0 < best.0 { tried } else { best }).1
}

/// Slot s gets the partners from `starts[s]` to `starts[s + 1]`. With no exclusions, `starts` is empty.
pub(super) fn find_partners<T: Real>(state: &mut State<T>, starts: &mut Buffer<u32>) -> Result<()> {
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

    let thinnest = lattice.inverse_height.into_iter().fold(0.0, f64::max);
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
            let plain = minus(widen(points[slot.max(other)].position), widen(points[slot.min(other)].position));
            // Most exclusions are bonds, which no rounding could take to another image.
            let is_bond = dot(plain, plain) * thinnest * thinnest < 0.125;
            let shift = if is_bond { [0; 3] } else { nearest_shift(lattice, thinnest, plain) };
            let shift = if slot < other { shift } else { [-shift[0], -shift[1], -shift[2]] };
            *partner = Partner { shift, ..*partner };
        }
    });
    Ok(())
}
