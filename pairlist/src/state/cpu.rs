//! A built list as the CPU's loops read it.

use std::array::from_fn;

use fearless_simd::Level;
use nearkin_kernels::host::simd::simd_level;
use nearkin_kernels::{Device, Real, Result};
use nearkin_octree::layout::Point;
use nearkin_sfc::space::{Lattice, dot, length};

use super::layout::{Partner, PartnerRow, QuadPoints, Wrap};
use super::radii::{Radii, RadiusBounds};
use crate::state::ListState;

/// All of a [`ListState`] but its tiles.
#[derive(Clone, Copy)]
pub(crate) struct HostList<'a, T> {
    pub device: &'a Device,
    pub level: Level,
    pub lattice: &'a Lattice,
    pub radii: Radii,
    /// The bounds of the three radii.
    pub cutoff: RadiusBounds<T>,
    pub inner: RadiusBounds<T>,
    pub outer: RadiusBounds<T>,
    pub count: usize,
    pub points: &'a [Point<T>],
    pub quads: &'a [QuadPoints<T>],
    given: &'a [Point<T>],
    wraps: &'a [Wrap],
    partner_rows: &'a [PartnerRow],
    partners: &'a [Partner],
    half_spacing: f64,
    /// An image whose squared distance is below this is the nearest.
    pub surely_nearest2: T,
    pub masks_every_image: bool,
}

/// The nearest image of the other atom of an exclusion.
pub(crate) struct Excluded<T> {
    pub slot: usize,
    pub shift: [i32; 3],
    pub vector: [T; 3],
    pub distance2: T,
    /// Whether it is within the cutoff.
    pub is_in_range: bool,
    /// Whether another was the nearest at the build.
    pub has_changed: bool,
}

impl<'a, T: Real> HostList<'a, T> {
    pub fn new(state: &'a ListState<T>) -> Result<Self> {
        let ListState { device, lattice, atoms, exclusions, .. } = state;
        let (radii, slack) = (state.radii, state.slack()?);
        let [cutoff, inner, outer] =
            [radii.cutoff, radii.inner, radii.outer].map(|radius| RadiusBounds::new(radius, slack));
        Ok(Self {
            device,
            level: simd_level(),
            lattice,
            radii,
            cutoff,
            inner,
            outer,
            count: atoms.count,
            points: atoms.points.as_slice()?,
            quads: atoms.quads.as_slice()?,
            given: atoms.given.as_slice()?,
            wraps: atoms.wraps.as_slice()?,
            partner_rows: exclusions.partner_rows.as_slice()?,
            partners: exclusions.partners.as_slice()?,
            half_spacing: exclusions.half_spacing,
            surely_nearest2: RadiusBounds::new(exclusions.half_spacing, slack).sure,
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
        let (from, to) = (self.wraps[i].shift, self.wraps[j].shift);
        [a - to[0] + from[0], b - to[1] + from[1], c - to[2] + from[2]]
    }

    /// The distance of a pair of slots, by the pair formula.
    fn distance(&self, i: usize, j: usize, shift: [i32; 3]) -> f64 {
        length(self.lattice.vector(self.given[i].position, self.given[j].position, self.given_shift(i, j, shift)))
    }

    #[cold]
    pub fn is_pair(&self, i: usize, j: usize, shift: [i32; 3]) -> bool {
        self.distance(i, j, shift) < self.radii.cutoff
    }

    /// The shift to the nearest image of slot j from slot i. Among equals it is the least from the lower atom.
    #[cold]
    pub fn nearest_shift(&self, i: usize, j: usize) -> [i32; 3] {
        if self.given[i].tag() > self.given[j].tag() {
            return self.nearest_shift(j, i).map(|cells| -cells);
        }
        let try_image = |image: [i32; 3]| {
            let shift = self.lattice.shift_of(image);
            (self.distance(i, j, shift), shift)
        };
        let back = |dual| dot(dual, widen(self.points[i].position)) - dot(dual, widen(self.points[j].position));
        let rounded = self.lattice.dual.map(|dual| back(dual).round_ties_even() as i32);
        let first = try_image(rounded);
        if first.0 < self.half_spacing {
            return first.1;
        }
        let image = |number: i32| from_fn(|k| rounded[k].saturating_add(number / [9, 3, 1][k] % 3 - 1));
        (0..27).map(image).map(try_image).fold(first, |best, tried| if tried < best { tried } else { best }).1
    }

    /// The other ends of a slot's exclusions. Padding has none.
    #[inline(always)]
    pub fn partners_of(&self, slot: usize) -> &'a [Partner] {
        self.partner_rows.get(slot).map_or(&[], |row| &self.partners[row.begin as usize..row.end as usize])
    }

    /// Calls `visit` with each exclusion of a slot.
    #[inline(always)]
    pub fn for_each_excluded(&self, slot: usize, mut visit: impl FnMut(Excluded<T>)) {
        for partner in self.partners_of(slot) {
            let (other, mut shift) = (partner.slot as usize, partner.shift);
            let (mut vector, mut distance2) = self.vector(slot, other, self.offset(shift));
            if distance2 >= self.surely_nearest2 {
                shift = self.nearest_shift(slot, other);
                (vector, distance2) = self.vector(slot, other, self.offset(shift));
            }
            let is_in_range =
                distance2 < self.cutoff.sure || (distance2 <= self.cutoff.maybe && self.is_pair(slot, other, shift));
            visit(Excluded { slot: other, shift, vector, distance2, is_in_range, has_changed: shift != partner.shift });
        }
    }
}

#[inline(always)]
pub(crate) fn minus<T: Real>(a: [T; 3], b: [T; 3]) -> [T; 3] {
    [a[0] - b[0], a[1] - b[1], a[2] - b[2]]
}

#[inline(always)]
pub(crate) fn widen<T: Real>([x, y, z]: [T; 3]) -> [f64; 3] {
    [x.into(), y.into(), z.into()]
}
