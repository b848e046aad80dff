//! The argument of every search kernel. Mirrors `job.cuh`, which explains each field.

use bytemuck::{Pod, Zeroable};
use nearkin_kernels::progress::Watch;
use nearkin_kernels::{Buffer, Real};
use nearkin_octree::layout::Tree;

use crate::NeighborList;
use crate::cloud::Cloud;
use crate::piles::{MOST_LEVELS, Piles};
use crate::plan::Plan;

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(super) struct CloudArg {
    given: u64,
    probes: u64,
    sorted: u64,
    wraps: u64,
    systems: u64,
    status: u64,
    count: u64,
}

impl CloudArg {
    fn new<T: Real, const D: usize>(cloud: &Cloud<T, D>) -> Self {
        Self {
            given: cloud.given.address(),
            probes: cloud.derived.address(),
            sorted: cloud.by_place().address(),
            wraps: cloud.wraps.address_or_null(),
            systems: cloud.systems.address_or_null(),
            status: cloud.status.address(),
            count: cloud.len() as u64,
        }
    }
}

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Job {
    sources: CloudArg,
    targets: CloudArg,
    tree: Tree<f32>,
    order: u64,
    system_starts: u64,
    lattices: u64,

    radius: f64,
    radii: u64,
    target_radii: u64,
    pub sorted_radii: u64,
    pub node_radii: u64,
    pub system_radii: u64,

    pub starts: u64,
    pub counts: u64,
    pub indices: u64,
    pub shifts: u64,
    pub capacity: u64,
    pub limit: u64,
    pub tally: u64,
    pub deferred: u64,
    pub part_counts: u64,
    pub watch: Watch,
    longest: f64,

    mixed_nodes: u64,
    by_radius: [u64; MOST_LEVELS],

    rule: u32,
    flags: u32,
    dims: u32,
    pub parts: u32,
    row_limit: u32,
    unused: u32,
}

static_assertions::assert_eq_size!(Job, [u64; 53]);

impl Job {
    /// The inputs of `plan`. The public fields are left null.
    pub fn new<T: Real, const D: usize>(plan: &Plan<T, D>) -> Self {
        let form = plan.form;
        let flags =
            [form.half, form.with_self, form.curve_order, plan.own_targets.is_none(), form.stats, !form.counts_only];
        Self {
            sources: CloudArg::new(plan.sources),
            targets: CloudArg::new(plan.targets()),
            tree: plan.sources.tree().map_or(Tree::zeroed(), |tree| bytemuck::cast(tree.kernel_arg())),
            order: plan.sources.order().map_or(0, Buffer::address),
            system_starts: plan.system_starts.address_or_null(),
            lattices: plan.space.lattices.address_or_null(),
            radius: plan.radius,
            radii: plan.radii.map_or(0, |radii| radii.address()),
            target_radii: plan.target_radii.map_or(0, |radii| radii.address()),
            rule: plan.rule as u32,
            flags: flags.iter().enumerate().map(|(bit, &is_set)| u32::from(is_set) << bit).sum(),
            dims: D as u32,
            longest: plan.longest,
            row_limit: plan.row_limit,
            ..Self::zeroed()
        }
    }

    /// Enters the piles if they are in use, and returns whether they are.
    pub fn take_piles<T: Real>(&mut self, piles: &Piles<T>) -> bool {
        if piles.are_in_use {
            self.mixed_nodes = piles.mixed.address_or_null();
            self.by_radius.iter_mut().zip(&piles.by_radius).for_each(|(level, places)| *level = places.address());
        }
        piles.are_in_use
    }

    /// Makes `list`, which was begun for `plan`, the output.
    pub fn write_to<T: Real, const D: usize>(&mut self, plan: &Plan<T, D>, list: &NeighborList<T, D>) {
        (self.starts, self.counts) = (list.starts.address(), list.counts.address());
        (self.indices, self.capacity) = (list.columns.indices.address(), list.capacity());
        self.shifts = if plan.stores_shifts() { list.columns.shifts.address() } else { 0 };
    }
}
