//! What every loop over a built list reads. Mirrors `scene.cuh`.

use std::ops::Range;

use fearless_simd::Level;
use nearkin_kernels::host::simd::simd_level;
use nearkin_kernels::progress::Task;
use nearkin_kernels::{Buffer, Device, Real, Result};
use nearkin_octree::layout::Point;
use nearkin_sfc::space::{Lattice, length};

use super::partners::{End, nearest_shift};
use super::simd::Row;
use super::tasks;
use super::tuning::{ENTRIES_PER_CHECK, ITEMS_PER_TASK};
use crate::boxes::Boxes;
use crate::exclusions::Exclusions;
use crate::layout::{Entry, Item, PairMask, Partner};
use crate::reach::{Radii, Reach};
use crate::state::{Atoms, State, Tiles};

/// The x, y and z of a quad's atoms.
pub(super) type Quad<T> = [Row<T>; 3];

/// What the CPU keeps beside the state, in the form that its loops read.
#[derive(Debug)]
pub(super) struct Copies<T> {
    /// The state's `points`.
    pub quads: Buffer<Quad<T>>,
    /// Where each slot's `partners` start.
    pub partner_starts: Buffer<u32>,
}

/// The atoms. `state.rs` explains the arrays.
#[derive(Clone, Copy)]
pub(super) struct Scene<'a, T> {
    pub device: &'a Device,
    pub level: Level,
    pub lattice: &'a Lattice,
    pub radii: Radii,
    /// The bounds of the three radii.
    pub cutoff: Reach<T>,
    pub inner: Reach<T>,
    pub outer: Reach<T>,
    pub count: usize,
    pub points: &'a [Point<T>],
    pub quads: &'a [Quad<T>],
    given: &'a [Point<T>],
    shifts: &'a [[i32; 4]],
    partner_starts: &'a [u32],
    partners: &'a [Partner],
    half_spacing: f64,
    /// An image whose squared distance is below this is the nearest.
    surely_nearest2: T,
    pub masks_every_image: bool,
}

/// The nearest image of the other atom of an exclusion.
pub(super) struct Excluded<T> {
    pub slot: usize,
    pub shift: [i32; 3],
    pub vector: [T; 3],
    pub distance2: T,
    /// Whether it is within the cutoff.
    pub is_in_range: bool,
    /// Whether another was the nearest at the build.
    pub has_changed: bool,
}

impl<'a, T: Real> Scene<'a, T> {
    /// The state's tiles stay free to be written.
    pub fn with_tiles(state: &'a mut State<T>, copies: &'a Copies<T>) -> Result<(Self, &'a Boxes<T>, &'a mut Tiles)> {
        let slack = state.slack(&state.status.as_slice()?[0]);
        let State { lattice, radii, atoms, exclusions, boxes, tiles, .. } = state;
        Ok((Self::of_parts(lattice, (*radii, slack), atoms, exclusions, copies)?, boxes, tiles))
    }

    pub fn with_list(state: &'a State<T>, copies: &'a Copies<T>) -> Result<(Self, List<'a>)> {
        let (slack, Tiles { entries, items, masks }) = (state.slack(&state.status.as_slice()?[0]), &state.tiles);
        let list = List { entries: entries.as_slice()?, items: items.as_slice()?, masks: masks.as_slice()? };
        Ok((Self::of_parts(&state.lattice, (state.radii, slack), &state.atoms, &state.exclusions, copies)?, list))
    }

    fn of_parts(
        lattice: &'a Lattice,
        (radii, slack): (Radii, f64),
        atoms: &'a Atoms<T>,
        exclusions: &'a Exclusions,
        copies: &'a Copies<T>,
    ) -> Result<Self> {
        let [cutoff, inner, outer] = [radii.cutoff, radii.inner, radii.outer].map(|radius| Reach::new(radius, slack));
        Ok(Self {
            device: atoms.order.device(),
            level: simd_level(),
            lattice,
            radii,
            cutoff,
            inner,
            outer,
            count: atoms.count,
            points: atoms.points.as_slice()?,
            quads: copies.quads.as_slice()?,
            given: atoms.given.as_slice()?,
            shifts: atoms.shifts.as_slice()?,
            partner_starts: copies.partner_starts.as_slice()?,
            partners: exclusions.partners.as_slice()?,
            half_spacing: exclusions.half_spacing,
            surely_nearest2: Reach::new(exclusions.half_spacing, slack).sure,
            masks_every_image: exclusions.masks_every_image,
        })
    }

    /// What is taken off atom i of a pair with this shift.
    #[inline(always)]
    pub fn offset(&self, shift: [i32; 3]) -> [T; 3] {
        if shift == [0; 3] {
            return [T::zero(); 3];
        }
        let [x, y, z] = self.lattice.offset(shift);
        [T::from_f64(x), T::from_f64(y), T::from_f64(z)]
    }

    /// The vector from slot i, less `offset`, to slot j, and its squared length.
    #[inline(always)]
    pub fn vector(&self, i: usize, j: usize, offset: [T; 3]) -> ([T; 3], T) {
        let [x, y, z] = minus(self.points[j].position, minus(self.points[i].position, offset));
        ([x, y, z], (x * x + y * y) + z * z)
    }

    /// The shift of a pair of slots, as the given positions need it.
    #[inline(always)]
    pub fn given_shift(&self, i: usize, j: usize, [a, b, c]: [i32; 3]) -> [i32; 3] {
        let (from, to) = (self.shifts[i], self.shifts[j]);
        [a - to[0] + from[0], b - to[1] + from[1], c - to[2] + from[2]]
    }

    /// Whether a pair of slots is within the cutoff, by the pair formula.
    #[cold]
    pub fn is_pair(&self, i: usize, j: usize, shift: [i32; 3]) -> bool {
        let vector = self.lattice.vector(self.given[i].position, self.given[j].position, self.given_shift(i, j, shift));
        length(vector) < self.radii.cutoff
    }

    /// The other ends of a slot's exclusions. Padding has none.
    #[inline(always)]
    pub fn partners_of(&self, slot: usize) -> &'a [Partner] {
        match self.partner_starts.get(slot..slot + 2) {
            Some(row) => &self.partners[row[0] as usize..row[1] as usize],
            None => &[],
        }
    }

    /// Calls `visit` with each exclusion of a slot.
    #[inline(always)]
    pub fn for_each_excluded(&self, slot: usize, mut visit: impl FnMut(Excluded<T>)) {
        for partner in self.partners_of(slot) {
            let (other, mut shift) = (partner.slot as usize, partner.shift);
            let (mut vector, mut distance2) = self.vector(slot, other, self.offset(shift));
            if distance2 >= self.surely_nearest2 {
                let ends = [slot, other].map(|k| End::of(k, self.points, self.given, self.shifts));
                shift = nearest_shift(self.lattice, self.half_spacing, ends);
                (vector, distance2) = self.vector(slot, other, self.offset(shift));
            }
            let is_in_range =
                distance2 < self.cutoff.sure || (distance2 <= self.cutoff.maybe && self.is_pair(slot, other, shift));
            visit(Excluded { slot: other, shift, vector, distance2, is_in_range, has_changed: shift != partner.shift });
        }
    }
}

#[inline(always)]
pub(super) fn minus<T: Real>(a: [T; 3], b: [T; 3]) -> [T; 3] {
    [a[0] - b[0], a[1] - b[1], a[2] - b[2]]
}

/// The tiles, or those of a run of entries. Entries are in the order of their super-clusters, and of their items.
#[derive(Clone, Copy)]
pub(super) struct List<'a> {
    pub entries: &'a [Entry],
    items: &'a [Item],
    masks: &'a [PairMask],
}

#[inline(always)]
pub(super) fn item_range(entry: &Entry) -> Range<usize> {
    entry.first_item as usize..entry.first_item as usize + usize::from(entry.items)
}

impl<'a> List<'a> {
    pub fn tasks(&self) -> usize {
        tasks::count_for(self.items.len(), ITEMS_PER_TASK)
    }

    /// One of `tasks` runs of entries, which have about as many items each.
    pub fn share(&self, task: usize, tasks: usize) -> Self {
        let items = tasks::share(self.items.len(), task, tasks);
        let entry_at = |item: usize| self.entries.partition_point(|entry| (entry.first_item as usize) < item);
        Self { entries: &self.entries[entry_at(items.start)..entry_at(items.end)], ..*self }
    }

    /// Does `work` on a few entries at a time, and counts them as done in `task`, whose units are entries.
    pub fn in_steps(&self, task: &Task, mut work: impl FnMut(Self) -> Result<()>) -> Result<()> {
        let mut steps = self.entries.chunks(ENTRIES_PER_CHECK);
        steps.try_for_each(|entries| work(Self { entries, ..*self }).and_then(|()| task.advance(entries.len())))
    }

    #[inline(always)]
    pub fn items_of(&self, entry: &Entry) -> &'a [Item] {
        &self.items[item_range(entry)]
    }

    #[inline(always)]
    pub fn masks_of(&self, entry: &Entry) -> &'a [PairMask] {
        &self.masks[entry.first_mask as usize..][..entry.masked_items.into()]
    }
}
