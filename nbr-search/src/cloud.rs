//! A search's own copy of a set of points: its particles, or the targets of one query.

use nearkin_kernels::data::{Fault, Resident};
use nearkin_kernels::{Buffer, Device, Error, Real, Result, Values, invalid};
use nearkin_octree::Octree;
use nearkin_octree::build::{Systems, check_particle_count};
use nearkin_octree::layout::Point;
use nearkin_warp_prims::{Sorter, gather};

use crate::fault::{self, NO_SUCH_PARTICLE, NO_SUCH_SYSTEM};
use crate::gpu::ingest::CloudStatus;
use crate::space::Space;
use crate::{cpu, gpu};

/// The most particles in a leaf.
const BUCKET_SIZE: u32 = 64;

/// Where the points of a cloud come from. Every array is on the cloud's device.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Intake<'a, T> {
    pub positions: Resident<'a, T>,
    /// The system of each position, in a batch.
    pub systems: Option<Values<'a, u32>>,
    /// The labels to take, or else `count` of them from `first_pick`.
    pub picks: Option<Values<'a, u32>>,
    pub first_pick: usize,
    pub count: usize,
    /// From a label to a position, unless they are the same.
    pub order: Option<&'a Buffer<u32>>,
    /// Whether the points are particles of the search, rather than separate targets.
    pub is_labeled: bool,
}

impl<'a, T: Real> Intake<'a, T> {
    /// All of `positions`, in their order.
    pub fn all(positions: Resident<'a, T>, systems: Option<Values<'a, u32>>, is_labeled: bool) -> Self {
        Self { positions, systems, picks: None, first_pick: 0, count: positions.len(), order: None, is_labeled }
    }
}

/// The arrays are in the order given. Those that open space or a single system has no use for are empty.
#[derive(Debug)]
pub(crate) struct Cloud<T, const D: usize> {
    /// "particle" or "target".
    pub what: &'static str,
    /// The positions as given, tagged with their labels.
    pub given: Buffer<Point<T>>,
    /// The wrapped positions or, if `has_probes`, what brute force on a GPU compares instead.
    pub derived: Buffer<Point<T>>,
    pub has_probes: bool,
    /// The shift that wrapping took off each position.
    pub wraps: Buffer<[i32; 3]>,
    pub systems: Buffer<u32>,
    pub status: Buffer<CloudStatus>,
    /// On the CPU, what `status` holds on a GPU: the most reduced vectors that wrapping took off, on each axis.
    pub most_wraps: [u32; 3],
    /// Likewise, whether a coordinate is [tiny](crate::range::is_tiny).
    pub has_tiny_coordinate: bool,

    tree: Octree<T, D>,
    has_tree: bool,
    grouping: Grouping<T>,
}

/// The order of a batch with no tree: by system alone.
#[derive(Debug)]
struct Grouping<T> {
    is_current: bool,
    sorter: Sorter,
    keys: Buffer<u32>,
    order: Buffer<u32>,
    /// The wrapped positions in that order, on the CPU.
    points: Buffer<Point<T>>,
}

impl<T: Real, const D: usize> Cloud<T, D> {
    pub fn new(device: &Device, what: &'static str) -> Self {
        Self {
            what,
            given: Buffer::new(device),
            derived: Buffer::new(device),
            has_probes: false,
            wraps: Buffer::new(device),
            systems: Buffer::new(device),
            status: Buffer::new(device),
            most_wraps: [0; 3],
            has_tiny_coordinate: false,
            tree: Octree::for_walks(device, BUCKET_SIZE),
            has_tree: false,
            grouping: Grouping {
                is_current: false,
                sorter: Sorter::new(device),
                keys: Buffer::new(device),
                order: Buffer::new(device),
                points: Buffer::new(device),
            },
        }
    }

    pub fn len(&self) -> usize {
        self.given.len()
    }

    fn is_on_cpu(&self) -> bool {
        self.given.device().is_cpu()
    }

    /// Copies, checks and wraps the points, and counts those of each system in `system_sizes`. It does not wait.
    /// `for_tree` is a guess at the method, which saves a launch when it is right.
    pub fn ingest(
        &mut self,
        intake: Intake<T>,
        space: &Space,
        for_tree: bool,
        system_sizes: Option<&mut Buffer<u32>>,
    ) -> Result<()> {
        (self.has_tree, self.grouping.is_current) = (false, false);
        self.check_intake(&intake, space)?;
        let count_if = |is_needed: bool| if is_needed { intake.count } else { 0 };
        self.given.resize_for_overwrite(intake.count)?;
        self.has_probes = !for_tree && !self.is_on_cpu();
        self.derived.resize_for_overwrite(count_if(space.is_periodic() || self.has_probes))?;
        self.wraps.resize_for_overwrite(count_if(space.is_periodic()))?;
        self.systems.resize_for_overwrite(count_if(space.batch.is_some()))?;
        let system_sizes =
            system_sizes.map(|sizes| sizes.resize_filled(space.batch.unwrap_or(0), 0).map(|()| sizes)).transpose()?;
        if self.is_on_cpu() {
            return cpu::ingest::ingest(self, &intake, space, system_sizes);
        }
        // SAFETY: the intake was checked, and the outputs were sized for it.
        unsafe { gpu::ingest::ingest(self, &intake, space, system_sizes) }
    }

    /// Kernels replace a bad pick or system by the first, so there has to be one.
    fn check_intake(&self, intake: &Intake<T>, space: &Space) -> Result<()> {
        check_particle_count(intake.count)?;
        if let Some(systems) = intake.systems.filter(|systems| systems.len() != intake.positions.len()) {
            let (indices, what, count) = (systems.len(), self.what, intake.positions.len());
            return Err(invalid(format!("there are {indices} batch indices and {count} {what}s; give one for each")));
        }
        match (intake.count, intake.positions.len(), space.batch) {
            (1.., 0, _) => Err(fault::describe(self.what, fault::fault(NO_SUCH_PARTICLE, 0), None)),
            (1.., _, Some(0)) => Err(fault::describe(self.what, fault::fault(NO_SUCH_SYSTEM, 0), None)),
            _ => Ok(()),
        }
    }

    /// Returns the fault that `ingest` met on a GPU, if any. It waits.
    pub fn check(&self) -> Result<()> {
        if self.is_on_cpu() { Ok(()) } else { self.check_slot(self.status.read_one(0)?.fault) }
    }

    /// The fault that `given` has inherited, or else the error for what `ingest` left in a fault slot.
    pub fn check_slot(&self, slot: u64) -> Result<()> {
        self.given.check()?;
        Fault::from_slot(slot).map_or(Ok(()), |fault| Err(self.describe(fault)))
    }

    /// `ingest` leaves a bad pick or system in the tag of its point.
    pub fn describe(&self, fault: Fault) -> Error {
        fault::describe(
            self.what,
            fault,
            self.given.read_one(fault.index as usize).ok().map(|point| point.tag().to_string()),
        )
    }

    /// Builds the tree, unless that is done. On a GPU it waits.
    pub fn build_tree(&mut self, space: &Space) -> Result<()> {
        if self.has_tree {
            return Ok(());
        }
        self.derive(space, false)?;
        let wrapped = if space.is_periodic() { &self.derived } else { &self.given };
        let systems = space.batch.map(|count| Systems { of_particles: &self.systems, count });
        // The tree would call a target a particle, so a fault of our own goes first.
        self.tree
            .sort_and_build(Resident::from_rows(wrapped, D), systems)
            .or_else(|error| self.check().and(Err(error)))?;
        self.has_tree = true;
        Ok(())
    }

    /// Makes what brute force needs. It goes over the particles system by system, and so does the CPU over targets.
    pub fn prepare_brute_force(&mut self, space: &Space, are_sources: bool) -> Result<()> {
        self.derive(space, !self.is_on_cpu())?;
        let is_needed = (are_sources || self.is_on_cpu()) && !self.has_tree && !self.grouping.is_current;
        let Some(systems) = space.batch.filter(|_| is_needed) else { return Ok(()) };
        let Grouping { sorter, keys, order, points, is_current } = &mut self.grouping;
        keys.copy_from(&self.systems)?;
        sorter.sort_with_order(keys, order, 0..systems.next_power_of_two().ilog2().min(u32::BITS))?;
        if self.given.device().is_cpu() {
            gather(if space.is_periodic() { &self.derived } else { &self.given }, order, points)?;
        }
        *is_current = true;
        Ok(())
    }

    fn derive(&mut self, space: &Space, probes: bool) -> Result<()> {
        if self.has_probes == probes {
            return Ok(());
        }
        if probes || space.is_periodic() {
            self.derived.resize_for_overwrite(self.len())?;
            self.has_probes = probes;
            // SAFETY: the cloud was ingested in this space, and only a GPU's changes between probes and positions.
            unsafe { gpu::ingest::derive_again(self, space) }.inspect_err(|_| self.has_probes = !probes)?;
        }
        self.has_probes = probes;
        Ok(())
    }

    pub fn tree(&self) -> Option<&Octree<T, D>> {
        self.has_tree.then_some(&self.tree)
    }

    /// From a place to a point, unless they are the same. Each system's points are together.
    pub fn order(&self) -> Option<&Buffer<u32>> {
        self.tree().and_then(Octree::order).or(self.grouping.is_current.then_some(&self.grouping.order))
    }

    /// The wrapped positions by place: wherever there is a tree, and always on the CPU.
    pub fn by_place(&self) -> &Buffer<Point<T>> {
        match self.tree() {
            Some(tree) => tree.points(),
            None if self.grouping.is_current => &self.grouping.points,
            None if self.derived.is_empty() => &self.given,
            None => &self.derived,
        }
    }
}

/// Makes an optional array readable on the device of `staging`.
pub(crate) fn resident<'a, V: bytemuck::Pod>(
    values: Option<Values<'a, V>>,
    staging: &'a mut Buffer<V>,
    what: &'static str,
) -> Result<Option<Values<'a, V>>> {
    values.map(|values| values.resident(staging, what)).transpose()
}
