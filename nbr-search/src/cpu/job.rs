//! A plan as slices. Mirrors `job.cuh`, which explains each field.

use std::array::from_fn;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use nearkin_kernels::data::{Fault, NO_FAULT};
use nearkin_kernels::{Buffer, Device, Real, Result};
use nearkin_octree::layout::{NodeBox, Point};
use nearkin_octree::walk::HostTree;
use nearkin_sfc::space::{Lattice, length};

use crate::cloud::Cloud;
use crate::pair::NO_LABEL;
use crate::piles::MOST_LEVELS;
use crate::plan::{Plan, SourceRadii};
use crate::prepare::Work;
use crate::query::Form;
use crate::{Method, Rule, range};

/// Arrays that are absent are empty.
#[derive(Clone, Copy, Debug)]
pub(super) struct HostCloud<'a, T> {
    pub given: &'a [Point<T>],
    /// Wrapped. The particles' are tagged with their indices.
    pub by_place: &'a [Point<T>],
    pub order: &'a [u32],
    pub wraps: &'a [[i32; 3]],
    pub systems: &'a [u32],
}

impl<'a, T: Real> HostCloud<'a, T> {
    pub fn new<const D: usize>(cloud: &'a Cloud<T, D>) -> Result<Self> {
        Ok(Self {
            given: cloud.given.as_slice()?,
            by_place: cloud.by_place().as_slice()?,
            order: cloud.order().map_or(Ok(&[][..]), Buffer::as_slice)?,
            wraps: cloud.wraps.as_slice()?,
            systems: cloud.systems.as_slice()?,
        })
    }

    #[inline(always)]
    pub fn index_at(&self, place: usize) -> usize {
        self.order.get(place).map_or(place, |&index| index as usize)
    }

    #[inline(always)]
    pub fn system_of(&self, index: usize) -> usize {
        self.systems.get(index).map_or(0, |&system| system as usize)
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Target<T> {
    pub index: usize,
    pub row: usize,
    pub label: u32,
    /// Among the particles, if all of them are the targets.
    pub place: Option<u32>,
    pub system: usize,
    pub radius: f64,
    /// Wrapped.
    pub position: [T; 3],
}

#[derive(Debug)]
pub(crate) struct Job<'a, T> {
    pub(super) device: &'a Device,
    pub(super) sources: HostCloud<'a, T>,
    pub(super) targets: HostCloud<'a, T>,
    /// Absent for brute force.
    pub(super) tree: Option<HostTree<'a, T>>,
    pub(super) lattices: &'a [Lattice],
    pub(super) most_wraps: [u32; 3],
    system_starts: &'a [u64],

    radius: f64,
    radii: &'a [T],
    target_radii: &'a [T],
    /// This and the next two are empty unless the rule reads a source's radius.
    pub(super) radii_by_place: &'a [T],
    pub(super) node_radii: &'a [T],
    system_radii: &'a [[u64; 2]],

    /// Whether to take piles as a whole. The next two are empty if not, and where `Piles` has them empty.
    pub(super) has_piles: bool,
    pub(super) mixed_nodes: &'a [T],
    pub(super) by_radius: [&'a [u32]; MOST_LEVELS],

    pub(super) longest: f64,
    pub(super) row_limit: u64,
    pub(super) has_tiny_coordinate: bool,
    /// A fault slot for the distances that are out of range.
    range_fault: AtomicU64,

    pub(super) rule: Rule,
    pub(super) form: Form,
    are_all_targets: bool,
    /// The entries of a shift that the list stores, or zero.
    pub(super) shift_dims: usize,
}

impl<'a, T: Real> Job<'a, T> {
    pub fn new<const D: usize>(plan: &'a Plan<T, D>, work: &'a Work<T>) -> Result<Self> {
        let mut job = Self::without_piles(plan, &work.source_radii)?;
        if work.piles.are_in_use {
            (job.has_piles, job.mixed_nodes) = (true, work.piles.mixed.as_slice()?);
            for (slice, places) in job.by_radius.iter_mut().zip(&work.piles.by_radius) {
                *slice = places.as_slice()?;
            }
        }
        Ok(job)
    }

    pub fn without_piles<const D: usize>(plan: &'a Plan<T, D>, radii: &'a SourceRadii<T>) -> Result<Self> {
        let tree =
            plan.sources.tree().filter(|_| plan.method == Method::Tree).map(|tree| tree.on_host()).transpose()?;
        let (radii_by_place, node_radii, system_radii) = match plan.has_source_radii() {
            true => (radii.by_place.as_slice()?, radii.of_nodes.as_slice()?, radii.of_systems.as_slice()?),
            false => Default::default(),
        };
        Ok(Self {
            device: plan.device(),
            sources: HostCloud::new(plan.sources)?,
            targets: HostCloud::new(plan.targets())?,
            tree,
            lattices: plan.space.lattices.as_slice()?,
            most_wraps: from_fn(|k| plan.sources.most_wraps[k].max(plan.targets().most_wraps[k])),
            system_starts: plan.system_starts.as_slice()?,
            radius: plan.radius,
            radii: plan.radii.and_then(|radii| radii.on_host()).unwrap_or(&[]),
            target_radii: plan.target_radii.and_then(|radii| radii.on_host()).unwrap_or(&[]),
            radii_by_place,
            node_radii,
            system_radii,
            has_piles: false,
            mixed_nodes: &[],
            by_radius: Default::default(),
            longest: plan.longest,
            row_limit: plan.row_limit.into(),
            has_tiny_coordinate: plan.has_tiny_coordinate(),
            range_fault: NO_FAULT.into(),
            rule: plan.rule,
            form: plan.form,
            are_all_targets: plan.own_targets.is_none(),
            shift_dims: D * usize::from(plan.stores_shifts()),
        })
    }

    #[inline(always)]
    pub(super) fn has_source_radii(&self) -> bool {
        !self.system_radii.is_empty()
    }

    #[inline(always)]
    pub(super) fn particle_of(&self, label: u32) -> usize {
        if self.form.curve_order { self.sources.index_at(label as usize) } else { label as usize }
    }

    #[inline(always)]
    pub(super) fn target_at(&self, place: usize) -> Target<T> {
        let index = self.targets.index_at(place);
        let row = if self.are_all_targets && self.form.curve_order { place } else { index };
        let label = if self.are_all_targets { row as u32 } else { self.targets.given[index].tag() };
        let own =
            if label == NO_LABEL { self.target_radii.get(index) } else { self.radii.get(self.particle_of(label)) };
        let (system, position) = (self.targets.system_of(index), self.targets.by_place[place].position);
        let place = self.are_all_targets.then_some(place as u32);
        Target { index, row, label, place, system, radius: own.map_or(self.radius, |&own| own.into()), position }
    }

    /// The least and the largest radius of a system's particles, if the rule reads them.
    #[inline(always)]
    pub(super) fn radii_of(&self, system: usize) -> Option<[f64; 2]> {
        self.system_radii.get(system).map(|&[largest, least]| [least, !largest].map(f64::from_bits))
    }

    /// A lower bound on the length of a target's row, from the images that every particle has within its reach.
    pub(super) fn least_row(&self, target: &Target<T>) -> f64 {
        let (Some(tree), Some(lattice)) = (&self.tree, self.lattices.get(target.system)) else { return 0.0 };
        let radius = self.rule.combine(target.radius, self.radii_of(target.system).map_or(0.0, |[least, _]| least));
        let NodeBox { lo, hi } = tree.boxes[0];
        let to_corner =
            |k: usize| (target.position[k] - lo.position[k]).max(hi.position[k] - target.position[k]).into();
        let has_open_axis = lattice.inverse_height[..tree.dims].contains(&0.0);
        let across = radius - if has_open_axis { length(from_fn(to_corner)) } else { 0.0 };
        let left_out = 1 + if self.form.half { target.label as usize } else { 0 };
        let particles = self.places_of(target.system).len().saturating_sub(left_out);
        if across > 0.0 { particles as f64 * lattice.least_images(across) } else { 0.0 }
    }

    /// The largest radius of any pair of a target with this radius.
    #[inline(always)]
    pub(super) fn reach_of(&self, radius: f64, system: usize) -> f64 {
        self.radii_of(system).map_or(radius, |[_, largest]| self.rule.combine(radius, largest))
    }

    #[inline(always)]
    pub(super) fn places_of(&self, system: usize) -> Range<usize> {
        match self.system_starts.get(system..system + 2) {
            Some(starts) => starts[0] as usize..starts[1] as usize,
            None => 0..self.sources.given.len(),
        }
    }

    /// The shift of a pair in the image that has `image_shift`.
    #[inline(always)]
    pub(super) fn shift_of(&self, target: &Target<T>, particle: usize, image_shift: [i32; 3]) -> [i32; 3] {
        if self.most_wraps == [0; 3] {
            return image_shift;
        }
        let (own, other) = (self.targets.wraps[target.index], self.sources.wraps[particle]);
        from_fn(|k| image_shift[k] + own[k] - other[k])
    }

    #[inline(always)]
    pub(super) fn lattice_of(&self, system: usize) -> &Lattice {
        self.lattices.get(system).unwrap_or(&Lattice::OPEN)
    }

    /// The label of the particle at a place, and the shift and the pair formula's vector of its pair with a target.
    #[inline(always)]
    pub(super) fn pair_at(&self, target: &Target<T>, place: usize, image_shift: [i32; 3]) -> (u32, [i32; 3], [f64; 3]) {
        let point = &self.sources.by_place[place];
        let particle = point.tag() as usize;
        let [from, to] = match self.most_wraps {
            [0, 0, 0] => [target.position, point.position],
            _ => [self.targets.given[target.index].position, self.sources.given[particle].position],
        };
        let shift = self.shift_of(target, particle, image_shift);
        let label = if self.form.curve_order { place } else { particle };
        (label as u32, shift, self.lattice_of(target.system).vector(from, to, shift))
    }

    /// The pair formula.
    pub(super) fn is_pair(&self, target: &Target<T>, label: u32, image_shift: [i32; 3]) -> bool {
        let particle = self.particle_of(label);
        let (from, to) = (self.targets.given[target.index].position, self.sources.given[particle].position);
        let lattice = self.lattice_of(target.system);
        let source_radius = if self.has_source_radii() { self.radii[particle].into() } else { 0.0 };
        let radius =
            if self.has_source_radii() { self.rule.combine(target.radius, source_radius) } else { target.radius };
        let vector = lattice.vector(from, to, self.shift_of(target, particle, image_shift));
        self.checked_distance(target, vector, radius) < radius
    }

    /// The length of a pair's vector, for comparing with its radius. It notes a fault if that is out of range.
    #[inline(always)]
    pub(super) fn checked_distance(&self, target: &Target<T>, vector: [f64; 3], radius: f64) -> f64 {
        let distance = length(vector);
        if let Some(code) = range::fault_of(vector, distance, radius, self.longest) {
            self.note_range_fault(code, target);
        }
        distance
    }

    #[cold]
    pub(super) fn note_range_fault(&self, code: u8, target: &Target<T>) {
        self.range_fault.fetch_min((target.index as u64) << 8 | u64::from(code), Relaxed);
    }

    pub(super) fn range_fault(&self) -> Option<Fault> {
        Fault::from_slot(self.range_fault.load(Relaxed))
    }
}
