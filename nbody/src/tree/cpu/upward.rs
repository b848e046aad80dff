//! The passes from the leaves to the root: each node's extent, its center of mass and its moments.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use nearkin_kernels::host::tasks::try_chunks;
use nearkin_kernels::{Buffer, Real, Result};
use nearkin_octree::layout::Link;
use nearkin_sfc::space::larger;

use super::geometry::{Extent, Point, each_axis, inverse_or_zero, minus, position, square, times};
use super::terms::{add_moments, powers, under};
use super::tuning::NODE_CHUNK;
use crate::particles::ParticleSet;
use crate::particles::arrays::ParticleSlices;

/// A sorted set and the links of its tree.
#[derive(Clone, Copy)]
pub(super) struct SortedTree<'a, T> {
    pub particles: ParticleSlices<'a, T>,
    pub links: &'a [Link],
    pub set: &'a ParticleSet<T>,
}

/// During a pass, gives the values of a node in a deeper level.
type Below<'a, V> = dyn Fn(usize) -> &'a [V] + Sync + 'a;
/// Fills in the values of one node.
type Visit<'a, V> = dyn Fn(usize, &Below<V>, &mut [V]) + Sync + 'a;

/// A node of sources, as a walk sees it. An empty one has no particles.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(super) struct SourceNode {
    /// The center of mass is at `center + fine`, where `fine` is what rounding left out.
    pub center: Point,
    pub fine: Point,
    pub mass: f64,
    /// From the center: the farthest particle, and the mass-weighted norm of all, of the series' order.
    pub radius: f64,
    pub spread: f64,
    /// As in an [`Extent`], and the mean of those softenings by mass.
    pub softenings: [f64; 2],
    pub ids: [u32; 2],
    pub mean_softening: f64,
    pub link: Link,
}

impl SourceNode {
    /// From `point` to the center of mass.
    #[inline(always)]
    pub fn offset(&self, point: Point) -> Point {
        each_axis(|axis| (self.center[axis] - point[axis]) + self.fine[axis])
    }

    /// From the center of mass of `part` to this one.
    #[inline(always)]
    fn shift(&self, part: &Self) -> Point {
        minus(self.offset(part.center), part.fine)
    }

    #[inline(always)]
    fn particle<T: Real>(particles: &ParticleSlices<T>, index: usize) -> Self {
        let (body, mean_softening) =
            (&particles.bodies[index], particles.softenings.get(index).map_or(0.0, |&own| own.into()));
        Self { center: position(body), mass: body.mass.into(), mean_softening, ..Self::default() }
    }

    /// The node that one or more parts make up.
    #[inline]
    fn around(parts: impl Iterator<Item = Self> + Clone, extent: &Extent, link: Link, order: usize) -> Self {
        let (mut mass, mut moment, mut softening) = (0.0, [0.0; 3], 0.0);
        for part in parts.clone() {
            let offset = part.offset(extent.middle);
            softening += part.mass * part.mean_softening;
            (mass, moment) = (mass + part.mass, each_axis(|axis| moment[axis] + part.mass * offset[axis]));
        }
        let offset = times(moment, inverse_or_zero(mass));
        let center = each_axis(|axis| extent.middle[axis] + offset[axis]);
        let fine = minus(offset, minus(center, extent.middle));
        let Extent { softenings, ids, .. } = *extent;
        let mean_softening = (softening * inverse_or_zero(mass)).max(softenings[0]).min(softenings[1]);
        let node = Self { center, fine, mass, radius: 0.0, spread: 0.0, softenings, ids, mean_softening, link };

        let corner = square(each_axis(|axis| offset[axis].abs() + extent.half[axis])).sqrt();
        let (per_corner, mut radius, mut norm) = (inverse_or_zero(corner), 0.0, 0.0);
        for part in parts {
            let distance2 = square(node.shift(&part));
            radius = larger(radius, distance2.sqrt() + part.radius);
            norm += part.mass * power((distance2 + part.spread * part.spread).sqrt() * per_corner, order);
        }
        let spread = corner * (norm * inverse_or_zero(mass)).powf(1.0 / order as f64);
        Self { radius: radius.min(corner), spread, ..node }
    }
}

/// `base` to a power under 16, with no loop.
#[inline(always)]
pub(super) fn power(base: f64, exponent: usize) -> f64 {
    let factor = |bit: usize, value: f64| if exponent & bit == 0 { 1.0 } else { value };
    let (second, fourth) = (base * base, (base * base) * (base * base));
    (factor(1, base) * factor(2, second)) * (factor(4, fourth) * factor(8, fourth * fourth))
}

impl<'a, T: Real> SortedTree<'a, T> {
    pub fn new(set: &'a ParticleSet<T>) -> Result<Self> {
        Ok(Self { particles: set.particles.slices()?, links: set.links().as_slice()?, set })
    }

    /// The children of a node that are not empty.
    pub fn children(&self, node: usize) -> impl Iterator<Item = usize> + Clone {
        self.links[node].children(3).filter(|&child| self.links[child].begin < self.links[child].end)
    }

    /// The particles of a leaf, and none for an inner node.
    pub fn leaf(&self, node: usize) -> Range<usize> {
        if self.links[node].first_child == 0 { self.links[node].particles() } else { 0..0 }
    }

    /// A value for each thing that a node is made of: its particles, or its children.
    fn parts<V: Copy>(
        &self,
        node: usize,
        below: &Below<V>,
        of_particle: impl Fn(usize) -> V + Clone,
    ) -> impl Iterator<Item = V> + Clone {
        self.leaf(node).map(of_particle).chain(self.children(node).map(|child| below(child)[0]))
    }

    /// Visits each node that is not empty after its children, to fill in its `width` values.
    pub fn ascend<V: Send + Sync>(&self, values: &mut [V], width: usize, visit: &Visit<V>) -> Result<()> {
        let task = self.set.device().task(self.links.len());
        for level in self.set.levels().into_iter().rev() {
            let (own, deeper) = values[level.start * width..].split_at_mut(level.len() * width);
            let below = |node: usize| &deeper[(node - level.end) * width..][..width];
            try_chunks(own, NODE_CHUNK * width, &|first, values| {
                task.advance(values.len() / width)?;
                for (node, values) in (level.start + first / width..).zip(values.chunks_mut(width)) {
                    if !self.links[node].particles().is_empty() {
                        visit(node, &below, values);
                    }
                }
                Ok(())
            })?;
        }
        Ok(())
    }

    pub fn find_extents(&self, softening2: f64, out: &mut Buffer<Extent>) -> Result<()> {
        out.resize_for_overwrite(self.links.len())?;
        self.ascend(out.as_mut_slice()?, 1, &|node, below, out| {
            out[0] = Extent::around(self.parts(node, below, |index| Extent::of(&self.particles, index, softening2)));
        })
    }

    pub fn find_sources(&self, extents: &[Extent], order: usize, out: &mut Buffer<SourceNode>) -> Result<()> {
        out.resize_filled(self.links.len(), 0)?;
        self.ascend(out.as_mut_slice()?, 1, &|node, below, out| {
            let parts = self.parts(node, below, |index| SourceNode::particle(&self.particles, index));
            out[0] = SourceNode::around(parts, &extents[node], self.links[node], order);
        })
    }

    /// Gives each node its moments, `under(order)` of them.
    pub fn find_moments(&self, sources: &[SourceNode], order: usize, out: &mut Buffer<T>) -> Result<()> {
        let width = under(order);
        out.resize_for_overwrite(self.links.len().saturating_mul(width))?;
        self.ascend(out.as_mut_slice()?, width, &|node, below, out| {
            let (source, mut sum, mut own) = (&sources[node], [0.0; 256], [0.0; 256]);
            let per_radius = inverse_or_zero(source.radius);
            for body in &self.particles.bodies[self.leaf(node)] {
                powers(times(source.offset(position(body)), per_radius), body.mass.into(), width, &mut own);
                sum[..width].iter_mut().zip(&own).for_each(|(sum, own)| *sum += own);
            }
            for child in self.children(node) {
                let (shift, ratio) = (source.shift(&sources[child]), sources[child].radius * per_radius);
                add_moments(order, below(child), times(shift, per_radius), ratio, &mut sum);
            }
            out.iter_mut().zip(sum).for_each(|(out, sum)| *out = T::from_f64(sum));
        })
    }
}
