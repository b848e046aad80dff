//! Points in float64, and the space that a set of particles takes.

use bytemuck::{Pod, Zeroable};
use nearkin_kernels::Real;
use nearkin_sfc::space::larger;

use crate::particles::arrays::{Body, ParticleSlices};

pub(super) type Point = [f64; 3];

#[inline(always)]
pub(super) fn each_axis(value: impl Fn(usize) -> f64) -> Point {
    [value(0), value(1), value(2)]
}

#[inline(always)]
pub(super) fn minus(a: Point, b: Point) -> Point {
    each_axis(|axis| a[axis] - b[axis])
}

#[inline(always)]
pub(super) fn times(a: Point, factor: f64) -> Point {
    each_axis(|axis| a[axis] * factor)
}

#[inline(always)]
pub(super) fn square([x, y, z]: Point) -> f64 {
    x * x + y * y + z * z
}

/// One over a length or a mass, or zero if it is too small to have an inverse.
#[inline(always)]
pub(super) fn inverse_or_zero(value: f64) -> f64 {
    if value >= f64::MIN_POSITIVE { 1.0 / value } else { 0.0 }
}

#[inline(always)]
pub(super) fn position<T: Real>(&Body { position: [x, y, z], .. }: &Body<T>) -> Point {
    [x.into(), y.into(), z.into()]
}

/// A box and a sphere, about one middle, that both hold some particles.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Extent {
    pub middle: Point,
    pub half: Point,
    pub radius: f64,
    /// The least and the largest softening, as they are stored.
    pub softenings: [f64; 2],
    /// The least and the largest id.
    pub ids: [u32; 2],
}

impl Extent {
    /// The extent of one particle. `softening2` serves if they have none of their own.
    #[inline]
    pub fn of<T: Real>(particles: &ParticleSlices<T>, index: usize, softening2: f64) -> Self {
        let softening = particles.softenings.get(index).map_or(softening2, |&value| value.into());
        let (middle, ids) = (position(&particles.bodies[index]), [particles.ids[index]; 2]);
        Self { middle, half: [0.0; 3], radius: 0.0, softenings: [softening; 2], ids }
    }

    /// The extent of one or more parts.
    #[inline]
    pub fn around(parts: impl Iterator<Item = Self> + Clone) -> Self {
        let (mut lo, mut hi, mut softenings) = ([f64::MAX; 3], [f64::MIN; 3], [f64::MAX, 0.0]);
        let mut ids = [u32::MAX, 0];
        for part in parts.clone() {
            ids = [ids[0].min(part.ids[0]), ids[1].max(part.ids[1])];
            lo = each_axis(|axis| lo[axis].min(part.middle[axis] - part.half[axis]));
            hi = each_axis(|axis| larger(hi[axis], part.middle[axis] + part.half[axis]));
            softenings = [softenings[0].min(part.softenings[0]), larger(softenings[1], part.softenings[1])];
        }
        // The sizes are measured from the middle as it was rounded.
        let (middle, mut half, mut radius) = (each_axis(|axis| 0.5 * (lo[axis] + hi[axis])), [0.0; 3], 0.0);
        for part in parts {
            let offset = minus(part.middle, middle);
            half = each_axis(|axis| larger(half[axis], offset[axis].abs() + part.half[axis]));
            radius = larger(radius, square(offset).sqrt() + part.radius);
        }
        Self { middle, half, radius: radius.min(square(half).sqrt()), softenings, ids }
    }

    /// The squared distance from the box to a point at this offset from its middle.
    #[inline(always)]
    pub fn gap2(&self, offset: Point) -> f64 {
        square(each_axis(|axis| larger(offset[axis].abs() - self.half[axis], 0.0)))
    }
}
