//! Finds the slot and the nearest image of each exclusion.
//!
//! The rows of `partners` are in the order of the slots here, so that each step reads them from end to end.

use std::mem::replace;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use nearkin_kernels::host::DisjointSlice;
use nearkin_kernels::{Buffer, Real, Result};
use nearkin_sfc::space::dot;

use crate::state::ListState;
use crate::state::cpu::{HostList, minus, widen};
use crate::state::layout::{Partner, PartnerRow};
use crate::tiles::cpu::tasks::for_slots;

pub(crate) fn check<T: Real>(state: &mut ListState<T>) -> Result<()> {
    let (list, is_stale) = (HostList::new(state)?, AtomicBool::new(false));
    for_slots(list.count, &|slots| {
        for slot in slots {
            list.for_each_excluded(slot, |other| {
                if other.has_changed && other.is_in_range {
                    is_stale.store(true, Relaxed);
                }
            });
        }
    });
    state.status.on_host()?.has_stale_mask |= u64::from(is_stale.into_inner());
    Ok(())
}

pub(crate) fn find<T: Real>(state: &mut ListState<T>) -> Result<()> {
    state.exclusions.partner_rows.resize_for_overwrite(state.atoms.count)?;
    // The two outputs leave the state for a while, so that the rest of it can be borrowed.
    let mut rows = replace(&mut state.exclusions.partner_rows, Buffer::new(&state.device));
    let mut partners = replace(&mut state.exclusions.partners, Buffer::new(&state.device));
    let outcome = rows.as_mut_slice().and_then(|rows| write_partners(state, rows, partners.as_mut_slice()?));
    (state.exclusions.partner_rows, state.exclusions.partners) = (rows, partners);
    outcome
}

fn write_partners<T: Real>(state: &ListState<T>, rows: &mut [PartnerRow], partners: &mut [Partner]) -> Result<()> {
    let (list, ListState { atoms, exclusions, .. }) = (HostList::new(state)?, state);
    let (order, slots) = (atoms.order.as_slice()?, atoms.slots.as_slice()?);
    let (starts, others) = (exclusions.starts.as_slice()?, exclusions.others.as_slice()?);
    let others_of = |slot: usize| {
        let atom = order[slot] as usize;
        starts.get(atom..atom + 2).map_or(&[][..], |row| &others[row[0] as usize..row[1] as usize])
    };

    let lengths = DisjointSlice::new(rows);
    for_slots(atoms.count, &|range| {
        // SAFETY: the tasks' ranges do not overlap.
        range.for_each(|slot| unsafe { lengths.set(slot, PartnerRow { begin: 0, end: others_of(slot).len() as u32 }) })
    });
    let mut end = 0;
    for row in rows.iter_mut() {
        (row.begin, row.end) = (end, end + row.end);
        end = row.end;
    }

    let partners = DisjointSlice::new(partners);
    for_slots(atoms.count, &|range| {
        // SAFETY: the rows of different slots do not overlap.
        let partners = unsafe { partners.part(rows[range.start].begin as usize..rows[range.end - 1].end as usize) };
        // In a loop of their own, the scattered reads wait for memory together.
        let others = range.clone().flat_map(others_of);
        partners.iter_mut().zip(others).for_each(|(partner, &other)| partner.slot = slots[other as usize]);
        let owners = range.flat_map(|slot| (rows[slot].begin..rows[slot].end).map(move |_| slot));
        for (partner, slot) in partners.iter_mut().zip(owners) {
            let other = partner.slot as usize;
            let plain = minus(widen(list.points[other].position), widen(list.points[slot].position));
            // Most exclusions are bonds, which no rounding could take to another image.
            let is_bond = dot(plain, plain) < list.surely_nearest2.into();
            partner.shift = if is_bond { [0; 3] } else { list.nearest_shift(slot, other) };
        }
    });
    Ok(())
}
