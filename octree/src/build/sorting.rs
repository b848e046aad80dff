//! Unsorted positions to a tree, with finer keys wherever one key would hold a crowd.
//!
//! Keys resolve 21 levels of the bounding cube in three dimensions, so a few outliers or a tight clump can put most
//! particles in one deepest leaf. Then the particles of each such leaf get new keys within that leaf's own box,
//! behind a short prefix that keeps the leaf's place, and the tree is built again.

use nearkin_kernels::data::Resident;
use nearkin_kernels::{Buffer, Device, Real, Result};
use nearkin_sfc::internal::{DeviceTable, KeyOptions, bounds_on_cpu, keys_on_cpu, measure};
use nearkin_sfc::{Curve, Key};
use nearkin_warp_prims::Sorter;

use crate::crowding::Crowding;
use crate::layout::Point;
use crate::nodes::Nodes;
use crate::{cpu, gpu};

/// A leaf of over this many buckets is crowded.
const CROWD_IN_BUCKETS: u32 = 2;
/// New keys are worth a second build once crowded leaves hold this many pairs for each particle of the tree.
const PAIRS_PER_PARTICLE: u64 = 8;
/// In up to this many rounds the prefix is the leaf's path without the levels that do not branch, which keeps every
/// other node as it is. Where a path branches at most levels that frees few digits, so the prefix is an index
/// instead: that of the first particle of the largest subtree that has no crowd and whose levels fit behind an index.
/// Such subtrees stay as they are, and only the nodes above them are no cells of an octree.
const PATH_ROUNDS: usize = 2;
/// A round by index resolves at least 10 more levels, so this many span all of float64.
const MAX_ROUNDS: usize = 220;

/// For each particle, which of `count` separate systems it belongs to. A tree keeps each system's particles together.
#[derive(Clone, Copy, Debug)]
pub struct Systems<'a> {
    /// One index below `count` for each particle, on the tree's device.
    pub of_particles: &'a Buffer<u32>,
    /// The number of systems.
    pub count: usize,
}

#[derive(Debug)]
pub(crate) struct Sorting<T, const D: usize> {
    pub order: Buffer<u32>,
    pub points: Buffer<Point<T>>,
    /// The ordered pairs within large piles of particles at one position.
    pub coincident_pairs: u64,
    keys: Buffer<u64>,
    table: DeviceTable<D>,
    sorter: Sorter,
    crowding: Buffer<Crowding>,
    /// In a round by index, one for each node that is above the subtrees which stay.
    is_above: Buffer<u8>,
}

/// The digits that it takes to number `count` things.
fn levels_for(count: usize, dims: usize) -> u32 {
    count.next_power_of_two().ilog2().div_ceil(dims as u32)
}

impl<T: Real, const D: usize> Sorting<T, D> {
    pub fn new(device: &Device) -> Self {
        Self {
            order: Buffer::new(device),
            points: Buffer::new(device),
            coincident_pairs: 0,
            keys: Buffer::new(device),
            table: DeviceTable::new(device, Curve::Hilbert),
            sorter: Sorter::new(device),
            crowding: Buffer::new(device),
            is_above: Buffer::new(device),
        }
    }

    pub fn build(&mut self, positions: Resident<T>, systems: Option<Systems>, nodes: &mut Nodes<T, D>) -> Result<()> {
        let (device, bits) = (nodes.device.clone(), 0..D as u32 * u64::levels(D));
        let task = device.task(10);
        task.part(2, || self.encode(positions, systems, nodes))?;
        task.part(4, || self.sorter.sort_with_order(&mut self.keys, &mut self.order, bits.clone()))?;
        let mut pairs_before_index = None;
        for round in 0.. {
            // Few trees need more rounds, and nothing tells how many, so only the first has a share.
            let share = |units: usize| if round == 0 { units } else { 0 };
            task.part(share(3), || self.gather(positions))?;
            let points = Resident::from_rows(&self.points, D);
            let is_overfull = task.part(share(1), || nodes.build(&self.keys, points, true))?;
            self.coincident_pairs = 0;
            if !is_overfull || round == MAX_ROUNDS || !self.rekey_if_crowded(nodes, round, &mut pairs_before_index)? {
                break;
            }
            self.sorter.sort_pairs(&mut self.keys, &mut self.order, bits.clone())?;
        }
        Ok(())
    }

    fn encode(&mut self, positions: Resident<T>, systems: Option<Systems>, nodes: &mut Nodes<T, D>) -> Result<()> {
        assert!(systems.is_none_or(|systems| systems.of_particles.len() == positions.len()));
        let system_levels = systems.map_or(0, |systems| levels_for(systems.count, D));
        self.keys.resize_for_overwrite(positions.len())?;
        if nodes.device.is_cpu() {
            let (device, keys) = (&nodes.device, self.keys.as_mut_slice()?);
            let task = device.task(4);
            let bounds = task.part(1, || bounds_on_cpu(device, positions))?;
            task.part(3, || keys_on_cpu::<T, u64, D>(device, Curve::Hilbert, positions, &bounds, keys))?;
            if let Some(systems) = systems {
                cpu::particles::prefix_systems::<D>(keys, systems.of_particles.as_slice()?, system_levels);
            }
            return Ok(());
        }
        let systems = systems.map_or(0, |systems| systems.of_particles.address());
        let options = KeyOptions { measured: nodes.gpu.begin()?, systems, system_levels, ..KeyOptions::default() };
        // SAFETY: `begin` gave a fresh extent, and the keys and systems are as long as the positions.
        unsafe {
            measure::<T, D>(&nodes.device, positions, options.measured)?;
            self.table.encode(positions, options, &mut self.keys)
        }
    }

    fn gather(&mut self, positions: Resident<T>) -> Result<()> {
        self.points.resize_for_overwrite(positions.len())?;
        if self.points.device().is_cpu() {
            return cpu::particles::gather_points(positions, &self.order, self.points.as_mut_slice()?);
        }
        // SAFETY: the sort left a permutation of the positions in `order`.
        unsafe { gpu::particles::gather_points(positions, &self.order, &mut self.points) }
    }

    /// Returns whether the keys changed. `pairs_before_index` has the crowding before the last round, if that was by
    /// index. On a GPU it waits.
    fn rekey_if_crowded(
        &mut self,
        nodes: &mut Nodes<T, D>,
        round: usize,
        pairs_before_index: &mut Option<u64>,
    ) -> Result<bool> {
        let crowd = nodes.shape.bucket_size.saturating_mul(CROWD_IN_BUCKETS);
        let crowding = match nodes.device.is_cpu() {
            true => cpu::particles::crowding::<T, D>(&nodes.on_host()?, self.keys.as_slice()?, crowd),
            // SAFETY: the tree was just built from these keys.
            false => unsafe { gpu::particles::crowding::<T, D>(nodes.arg(), &self.keys, crowd, &mut self.crowding)? },
        };
        self.coincident_pairs = crowding.coincident_pairs;
        // A round by index splits every crowd, except one whose box is too small to divide in float64.
        let is_stuck = pairs_before_index.is_some_and(|before| crowding.pairs >= before);
        let many_pairs = PAIRS_PER_PARTICLE * self.keys.len() as u64;
        if is_stuck || crowding.pairs < many_pairs {
            return Ok(false);
        }
        let is_by_index =
            round >= PATH_ROUNDS || pairs_before_index.is_some() || crowding.pairs_on_long_paths >= many_pairs;
        *pairs_before_index = is_by_index.then_some(crowding.pairs);
        let index_levels = if is_by_index { levels_for(self.keys.len(), D) } else { 0 };
        self.is_above.resize_filled(if is_by_index { nodes.boxes.len() } else { 0 }, 0)?;
        if nodes.device.is_cpu() {
            let (tree, keys, is_above) = (nodes.on_host()?, self.keys.as_mut_slice()?, self.is_above.as_mut_slice()?);
            cpu::particles::mark_above_subtrees::<D>(tree.links, crowd, u64::levels(D) - index_levels, is_above);
            cpu::particles::rekey::<T, D>(&tree, &self.points, crowd, (index_levels, is_above), keys)?;
        } else {
            let (table, index) = (self.table.entries()?, (index_levels, &mut self.is_above));
            // SAFETY: the tree was just built from these keys and points, and the marks were sized for it.
            unsafe { gpu::particles::rekey::<T, D>(nodes.arg(), &self.points, crowd, index, table, &mut self.keys)? };
            nodes.gpu.begin()?;
        }
        Ok(true)
    }
}
