//! Unsorted positions to a tree, with finer keys wherever one key would hold a crowd.
//!
//! Keys resolve 21 levels of the bounding cube in three dimensions, so a few outliers or a tight clump can put most
//! particles in one deepest leaf. Then the particles of each such leaf get new keys within that leaf's own box,
//! behind a short prefix that keeps the leaf's place, and the tree is built again.

use nearkin_kernels::internal::{BufferExt, Resident};
use nearkin_kernels::{Buffer, Device, Real, Result};
use nearkin_sfc::internal::{DeviceTable, KeyOptions, bounds_on_cpu, keys_on_cpu, measure};
use nearkin_sfc::{Curve, Key};
use nearkin_warp_prims::Sorter;

use crate::layout::Point;
use crate::nodes::Nodes;
use crate::{cpu, gpu};

/// A leaf of over this many buckets is crowded.
const CROWD_IN_BUCKETS: u32 = 2;
/// New keys are worth a second build once crowded leaves hold this many pairs for each particle of the tree.
const PAIRS_PER_PARTICLE: u64 = 8;
/// In this many rounds the prefix is the leaf's path without the levels that do not branch, which keeps every other
/// node as it is. Where the tree branches at each level that frees no digits, so later rounds use an index instead.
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
    keys: Buffer<u64>,
    table: DeviceTable<D>,
    sorter: Sorter,
    crowding: Buffer<u64>,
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
            keys: Buffer::new(device),
            table: DeviceTable::new(device, Curve::Hilbert),
            sorter: Sorter::new(device),
            crowding: Buffer::new(device),
        }
    }

    pub fn build(&mut self, positions: Resident<T>, systems: Option<Systems>, nodes: &mut Nodes<T, D>) -> Result<()> {
        let bits = 0..D as u32 * u64::levels(D);
        self.encode(positions, systems, nodes)?;
        self.sorter.sort_with_order(&mut self.keys, &mut self.order, bits.clone())?;
        let mut pairs = u64::MAX;
        for round in 0.. {
            self.gather(positions)?;
            let is_overfull = nodes.build(&self.keys, Resident::from_rows(&self.points, D), true)?;
            if !is_overfull || round == MAX_ROUNDS || !self.rekey_if_crowded(nodes, round, &mut pairs)? {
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
            let keys = self.keys.as_mut_slice()?;
            keys_on_cpu::<T, u64, D>(Curve::Hilbert, positions, &bounds_on_cpu(positions)?, keys)?;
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
            cpu::particles::gather_points(positions, self.order.as_slice()?, self.points.as_mut_slice()?);
            return Ok(());
        }
        // SAFETY: the sort left a permutation of the positions in `order`.
        unsafe { gpu::particles::gather_points(positions, &self.order, &mut self.points) }
    }

    /// Returns whether the keys changed. `last_pairs` carries the crowding between rounds. On a GPU it waits.
    fn rekey_if_crowded(&mut self, nodes: &mut Nodes<T, D>, round: usize, last_pairs: &mut u64) -> Result<bool> {
        let crowd = nodes.shape.bucket_size.saturating_mul(CROWD_IN_BUCKETS);
        let pairs = match nodes.device.is_cpu() {
            true => cpu::particles::crowding(nodes.boxes.as_slice()?, crowd),
            // SAFETY: the tree was just built on this device.
            false => unsafe { gpu::particles::crowding::<T>(nodes.arg(), crowd, &mut self.crowding)? },
        };
        // A round by index splits every crowd, except one whose box is too small to divide in float64.
        let is_stuck = round > PATH_ROUNDS && pairs >= *last_pairs;
        if is_stuck || pairs < PAIRS_PER_PARTICLE * self.keys.len() as u64 {
            return Ok(false);
        }
        *last_pairs = pairs;
        let index_levels = if round < PATH_ROUNDS { 0 } else { levels_for(self.keys.len(), D) };
        if nodes.device.is_cpu() {
            let (tree, points) = (nodes.on_host()?, self.points.as_slice()?);
            cpu::particles::rekey::<T, D>(
                tree.links,
                tree.boxes,
                points,
                crowd,
                index_levels,
                self.keys.as_mut_slice()?,
            );
        } else {
            let table = self.table.entries()?;
            // SAFETY: the tree was just built from these keys and points.
            unsafe {
                gpu::particles::rekey::<T, D>(nodes.arg(), &self.points, crowd, index_levels, table, &mut self.keys)?
            };
            nodes.gpu.begin()?;
        }
        Ok(true)
    }
}
