//! Unsorted positions to a tree: keys, a sort, and the nodes, with finer keys wherever too many particles share one.
//!
//! Keys resolve 21 levels of the bounding cube in three dimensions, so a few outliers or a tight clump can put most
//! particles in one deepest leaf, which is then *crowded*. Its particles get new keys within that leaf's own box,
//! behind a short prefix that keeps the leaves in order, and the tree is built again. There are two kinds of prefix:
//!
//! - **By path**: the leaf's digits, without the levels that do not branch. That keeps every other node as it is.
//! - **By index**, where a path branches at most levels and so frees few digits. The tree is cut into the largest
//!   subtrees that have no large leaf and whose levels fit behind an index, and the prefix is the index of a subtree's
//!   first particle. The subtrees stay as they are, and only the nodes above them are no cubes of an octree.
//!
//! Only the host can decide on another round, so a fixed build, which never waits, keeps its first keys.

mod cpu;
mod crowding;
mod gpu;

use nearkin_kernels::data::{Resident, Status};
use nearkin_kernels::source::{ConstPtr, Kernel};
use nearkin_kernels::{Buffer, Cause, Real, Result, scratch};
use nearkin_sfc::encode::gpu::{DeviceTable, KeyArgs};
use nearkin_sfc::{Curve, Key, encode};
use nearkin_warp_prims::{Scanner, Sorter};

use self::crowding::CrowdingStatus;
use crate::fold;
use crate::layout::Point;
use crate::link::{self, Linker};
use crate::storage::Nodes;
pub use crate::storage::check_particle_count;

/// New keys are worth a second build once crowded leaves hold this many pairs for each particle of the tree.
const PAIRS_PER_PARTICLE: u64 = 8;
/// The most rounds by path.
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

scratch! {
    /// The particles of a tree that sorts them itself, and the scratch of any build.
    #[derive(Debug)]
    pub(crate) struct TreeBuild<T, const D: usize> {
        pub order: Buffer<u32>,
        pub points: Buffer<Point<T>>,
        /// The ordered pairs within large piles.
        pub coincident_pairs: u64 = 0,
        keys: Buffer<u64>,
        table: DeviceTable<D>,
        sorter: Sorter,
        pub linker: Linker,
        crowding: Status<CrowdingStatus>,
        /// In a round by index, one for each node that is above the subtrees which stay.
        is_above: Buffer<u8>,
    }
}

/// Fails unless the `argument` of this name, whose entries the message calls `what`, has one for each position.
pub(crate) fn expect_one_each(len: usize, what: &str, argument: &'static str, positions: usize) -> Result<()> {
    if len == positions {
        return Ok(());
    }
    let message = format!("there are {len} {what}s and {positions} positions; give one {what} for each");
    Err(Cause::WrongLength.error(argument, message))
}

/// The digits that it takes to number `count` things.
fn levels_for(count: usize, dims: usize) -> u32 {
    count.next_power_of_two().ilog2().div_ceil(dims as u32)
}

impl<T: Real, const D: usize> TreeBuild<T, D> {
    /// The kernels to compile side by side, if this is a GPU's first build.
    pub fn first_kernels(&self, particles: usize) -> Vec<Kernel<'static>> {
        if self.keys.device().is_cpu() || self.keys.capacity() > 0 || particles == 0 {
            return Vec::new();
        }
        let mut kernels = self.sorter.order_kernels::<u64>(particles);
        kernels.extend(DeviceTable::<D>::kernels::<T, u64>());
        kernels.extend([gpu::gather_kernel::<T>(), Scanner::offsets_kernel()]);
        kernels.extend(link::gpu::kernels::<u64, D>());
        kernels.extend(fold::gpu::box_kernels::<T>());
        kernels
    }

    /// Sorts the positions into `order` and `points`, and builds the nodes.
    pub fn sort_and_link(
        &mut self,
        positions: Resident<T>,
        systems: Option<Systems>,
        nodes: &mut Nodes<T>,
    ) -> Result<()> {
        check_particle_count(positions.len())?;
        let (device, bits) = (self.order.device().clone(), 0..D as u32 * u64::levels(D));
        let task = device.task(10);
        task.part(2, || self.encode(positions, systems, &mut nodes.shape.side))?;
        task.part(4, || self.sorter.sort_with_order(&mut self.keys, &mut self.order, bits.clone()))?;
        let mut pairs_before_index = None;
        for round in 0.. {
            // Few trees need more rounds, and nothing tells how many, so only the first has a share.
            let share = |units: usize| if round == 0 { units } else { 0 };
            task.part(share(3), || self.gather(positions))?;
            let points = Resident::from_rows(&self.points, D);
            task.part(share(1), || self.linker.link::<T, u64, D>(&self.keys, points, false, nodes))?;
            self.coincident_pairs = 0;
            let may_rekey = nodes.shape.is_overfull && round < MAX_ROUNDS;
            if !may_rekey || !self.rekey_if_crowded(nodes, round, &mut pairs_before_index)? {
                break;
            }
            nodes.shape.side = 0.0;
            self.sorter.sort_pairs(&mut self.keys, &mut self.order, bits.clone())?;
        }
        Ok(())
    }

    /// As `sort_and_link` on a GPU, with a fixed shape and no wait.
    pub fn sort_and_link_fixed(
        &mut self,
        positions: Resident<T>,
        systems: Option<Systems>,
        Nodes { shape, boxes }: &mut Nodes<T>,
    ) -> Result<()> {
        check_particle_count(positions.len())?;
        self.encode(positions, systems, &mut shape.side)?;
        self.sorter.sort_with_order(&mut self.keys, &mut self.order, 0..D as u32 * u64::levels(D))?;
        self.gather(positions)?;
        (shape.particle_count, self.coincident_pairs) = (positions.len(), 0);
        // SAFETY: `encode` began the build and made keys in range, which are now sorted.
        unsafe { self.linker.gpu.link_fixed::<D>(&self.keys, shape)? };
        fold::gpu::boxes(shape, Resident::from_rows(&self.points, D), false, boxes)
    }

    /// The CPU also gives the `side` of the keys' cube, which a GPU learns when it links.
    fn encode(&mut self, positions: Resident<T>, systems: Option<Systems>, side: &mut f64) -> Result<()> {
        let system_levels = systems.map_or(0, |systems| levels_for(systems.count, D));
        let (device, systems) = (self.order.device(), systems.map(|systems| systems.of_particles));
        if let Some(systems) = systems {
            device.expect_same(systems.device(), "systems")?;
            expect_one_each(systems.len(), "system", "systems", positions.len())?;
        }
        self.keys.resize_for_overwrite(positions.len())?;
        if device.is_cpu() {
            let keys = self.keys.as_mut_slice()?;
            *side = encode::cpu::encode::<T, u64, D>(device, Curve::Hilbert, positions, None, keys)?.longest_side();
            if let Some(systems) = systems {
                cpu::prefix_systems::<D>(keys, systems.as_slice()?, system_levels);
            }
            return Ok(());
        }
        let (measured, systems) = (self.linker.gpu.begin()?, systems.map_or(ConstPtr::NULL, Buffer::const_ptr));
        let args = KeyArgs { measured, systems, system_levels: system_levels.into(), ..KeyArgs::default() };
        // SAFETY: `begin` gave a fresh status, and the keys and systems are as long as the positions.
        unsafe { self.table.encode(positions, args, &mut self.keys) }
    }

    fn gather(&mut self, positions: Resident<T>) -> Result<()> {
        self.points.resize_for_overwrite(positions.len())?;
        if self.points.device().is_cpu() {
            return cpu::gather_points(positions, &self.order, self.points.as_mut_slice()?);
        }
        // SAFETY: the sort left a permutation of the positions in `order`.
        unsafe { gpu::gather_points(positions, &self.order, &mut self.points) }
    }

    /// Returns whether the keys changed. `pairs_before_index` has the crowding before the last round, if that was by
    /// index. On a GPU it waits.
    fn rekey_if_crowded(
        &mut self,
        nodes: &Nodes<T>,
        round: usize,
        pairs_before_index: &mut Option<u64>,
    ) -> Result<bool> {
        let limit = nodes.shape.large_limit();
        let crowding = match self.keys.device().is_cpu() {
            true => cpu::crowding::<T, D>(&nodes.on_host()?, self.keys.as_slice()?, limit),
            // SAFETY: the tree was just built from these keys.
            false => unsafe { gpu::crowding::<T, D>(nodes.kernel_arg(), &self.keys, limit, &mut self.crowding)? },
        };
        self.coincident_pairs = crowding.coincident_pairs;
        // A round by index splits every crowded leaf, except one whose box is too small to divide in float64.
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
        if self.keys.device().is_cpu() {
            let (tree, keys, is_above) = (nodes.on_host()?, self.keys.as_mut_slice()?, self.is_above.as_mut_slice()?);
            cpu::mark_above_subtrees::<D>(tree.links, limit, u64::levels(D) - index_levels, is_above);
            cpu::rekey::<T, D>(&tree, &self.points, limit, (index_levels, is_above), keys)?;
        } else {
            let (table, index) = (self.table.entries()?, (index_levels, &mut self.is_above));
            // SAFETY: the tree was just built from these keys and points, and the marks were sized for it.
            unsafe { gpu::rekey::<T, D>(nodes.kernel_arg(), &self.points, limit, index, table, &mut self.keys)? };
            self.linker.gpu.begin()?;
        }
        Ok(true)
    }
}
