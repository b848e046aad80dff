//! Gathers the items of a search into entries, with the masks of those in which not every pair is live.

use std::array::from_fn;
use std::mem::take;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use nearkin_kernels::host::reserve;
use nearkin_kernels::{Device, Error, Real, Result};

use crate::state::cpu::HostList;
use crate::state::layout::{CLUSTER, CLUSTERS, Entry, Item, MAX_ITEMS, PairMask, QUAD, QUADS, SUPER_CLUSTER, bytes_of};

/// The tasks hold one copy of the list, and the state another.
pub(super) const COPIES: usize = 2;
/// A task tells the others what it has found in steps of this many bytes.
const BYTES_PER_REPORT: usize = 1 << 16;

/// The bytes that the tasks of one search have found.
pub(super) struct ByteBudget<'a> {
    device: &'a Device,
    spent: AtomicUsize,
    limit: usize,
}

impl<'a> ByteBudget<'a> {
    pub fn new(device: &'a Device, limit: usize) -> Self {
        Self { device, spent: AtomicUsize::new(0), limit }
    }

    /// Fails once the limit is passed.
    pub fn spend(&self, bytes: usize) -> Result<()> {
        let spent = self.spent.fetch_add(bytes, Relaxed).saturating_add(bytes);
        if spent <= self.limit {
            Ok(())
        } else {
            Err(Error::out_of_memory(spent as u128 * COPIES as u128, self.device))
        }
    }
}

/// One task's part of the list. It has cache lines of its own.
#[derive(Debug, Default)]
#[repr(align(128))]
pub(super) struct TaskTiles {
    pub entries: Vec<Entry>,
    pub items: Vec<Item>,
    pub masks: Vec<PairMask>,
    /// Where those three go in the whole list.
    pub starts: [usize; 3],
    pub stack: Vec<(u32, u32)>,
}

pub(super) struct EntryWriter<'a, T> {
    list: &'a HostList<'a, T>,
    found: &'a mut TaskTiles,
    budget: &'a ByteBudget<'a>,
    unreported: usize,
    /// An error once the budget or the memory has run out.
    outcome: Result<()>,
    super_cluster: usize,
    shift: [i32; 3],
    /// The items of the entry so far, by ascending quad.
    count: usize,
    quads: [u32; MAX_ITEMS],
    tiles: [u8; MAX_ITEMS],
    /// A bit for each item that has one of `masks`.
    masked: u128,
    masks: [PairMask; MAX_ITEMS],
}

impl<'a, T: Real> EntryWriter<'a, T> {
    /// It overwrites `found`.
    pub fn new(list: &'a HostList<'a, T>, found: &'a mut TaskTiles, budget: &'a ByteBudget) -> Self {
        found.entries.clear();
        found.items.clear();
        found.masks.clear();
        Self {
            list,
            found,
            budget,
            unreported: 0,
            outcome: Ok(()),
            super_cluster: 0,
            shift: [0; 3],
            count: 0,
            quads: [0; MAX_ITEMS],
            tiles: [0; MAX_ITEMS],
            masked: 0,
            masks: [PairMask::ALL_LIVE; MAX_ITEMS],
        }
    }

    pub fn begin(&mut self, super_cluster: usize, shift: [i32; 3]) {
        (self.super_cluster, self.shift) = (super_cluster, shift);
    }

    /// Adds the quad unless it has no tiles.
    #[inline(always)]
    pub fn add(&mut self, quad: u32, tiles: u8) {
        (self.quads[self.count], self.tiles[self.count]) = (quad, tiles);
        self.count += usize::from(tiles != 0);
        if self.count == MAX_ITEMS {
            self.flush();
        }
    }

    #[inline(always)]
    pub fn has_stopped(&self) -> bool {
        self.outcome.is_err()
    }

    pub fn finish(self) -> Result<()> {
        self.outcome.and_then(|()| self.budget.spend(self.unreported))
    }

    /// Ends the entry.
    #[inline(never)]
    pub fn flush(&mut self) {
        if self.count > 0 && !self.has_stopped() {
            self.mask_dead_slots();
            self.mask_exclusions();
            self.outcome = self.write();
        }
        (self.count, self.masked) = (0, 0);
    }

    /// Masks the pairs that have padding, or are in the other half of the list.
    fn mask_dead_slots(&mut self) {
        let (count, first_slot) = (self.list.count, self.super_cluster * SUPER_CLUSTER);
        for index in 0..self.count {
            let quad = self.quads[index] as usize;
            let is_diagonal = quad / QUADS == self.super_cluster && self.shift == [0; 3];
            if is_diagonal {
                self.tiles[index] &= u8::MAX >> (CLUSTERS - 1 - quad % QUADS / 2);
            } else if ((quad + 1) * QUAD).max(first_slot + SUPER_CLUSTER) <= count {
                continue;
            }
            // Each atom j is live with this many of the first members of the super-cluster.
            let members: [usize; QUAD] = from_fn(|k| match quad * QUAD + k {
                j if j >= count => 0,
                j if is_diagonal => j - first_slot,
                _ => (count - first_slot).min(SUPER_CLUSTER),
            });
            self.masked |= 1 << index;
            self.masks[index].live_clusters =
                from_fn(|pair| ((1_u32 << ((members[pair % QUAD] + CLUSTER - 1 - pair / QUAD) / CLUSTER)) - 1) as u8);
        }
    }

    fn mask_exclusions(&mut self) {
        let quads = &self.quads[..self.count];
        let slots = quads[0] as usize * QUAD..(quads[self.count - 1] as usize + 1) * QUAD;
        for member in 0..SUPER_CLUSTER {
            let slot = self.super_cluster * SUPER_CLUSTER + member;
            for partner in self.list.partners_of(slot) {
                let other = partner.slot as usize;
                let is_masked_image = self.list.masks_every_image | (partner.shift == self.shift);
                if !(slots.contains(&other) & is_masked_image & (other > slot || self.shift != [0; 3])) {
                    continue;
                }
                let Ok(index) = quads.binary_search(&((other / QUAD) as u32)) else { continue };
                if self.masked >> index & 1 == 0 {
                    (self.masked, self.masks[index]) = (self.masked | 1 << index, PairMask::ALL_LIVE);
                }
                self.masks[index].live_clusters[member % CLUSTER * QUAD + other % QUAD] &= !(1 << (member / CLUSTER));
            }
        }
    }

    /// Masked items come first.
    fn write(&mut self) -> Result<()> {
        let (found, masked_items) = (&mut *self.found, self.masked.count_ones() as usize);
        reserve(&mut found.entries, 1)?;
        reserve(&mut found.items, self.count)?;
        reserve(&mut found.masks, masked_items)?;
        found.entries.push(Entry {
            first_item: found.items.len() as u64,
            first_mask: found.masks.len() as u32,
            super_cluster: self.super_cluster as u32,
            shift: self.shift,
            items: self.count as u16,
            masked_items: masked_items as u16,
        });
        let item = |index: usize| {
            let tiles = self.tiles[index];
            Item { quad: self.quads[index], built: tiles, outer: tiles, inner: tiles, unused: 0 }
        };
        found.items.extend(set_bits(self.masked).map(item));
        found.items.extend(set_bits(!self.masked & u128::MAX >> (u128::BITS as usize - self.count)).map(item));
        found.masks.extend(set_bits(self.masked).map(|index| self.masks[index]));
        self.unreported += bytes_of(1, self.count, masked_items);
        if self.unreported < BYTES_PER_REPORT { Ok(()) } else { self.budget.spend(take(&mut self.unreported)) }
    }
}

fn set_bits(mut bits: u128) -> impl Iterator<Item = usize> {
    (0..bits.count_ones()).map(move |_| {
        let index = bits.trailing_zeros() as usize;
        bits &= bits - 1;
        index
    })
}
