//! A search's own copy of a set of points: its particles, or the targets of one query.

use nearkin_kernels::data::{Fault, FaultSlot, Resident, Status, StatusRecord};
use nearkin_kernels::source::{ConstPtr, Ptr, Vec3, shared};
use nearkin_kernels::{Buffer, Device, Error, Real, Result, Values, scratch};
use nearkin_octree::Octree;
use nearkin_octree::layout::Point;
use nearkin_warp_prims::Sorter;

use super::cells::{CellArgs, CheckedCell};
use super::columns::Columns;
use super::fault::{describe, is_of_cell};

/// The most particles in a leaf.
const BUCKET_SIZE: u32 = 64;

shared! {
    pub(crate) header POINTS = "nearkin-nbr-search/particles/points.rs", [];

    /// The id of a target that is none of the particles.
    pub(crate) const NO_ID: u32 = 0x7fff_ffff;

    /// Packed positions are in groups of this many, and are followed by as many more as a filter may read past the end.
    const PACKED_GROUP: usize = 128;
    const PACKED_PADDING: usize = 1024;

    /// A wrapped point's fractional coordinates in the reduced cell. They are zero on an open axis.
    pub(crate) fields Fractions {
        along: Vec3<f32>,
        system: u32,
    }

    /// The lowest index of a system's particles, and the complement of one more than the highest. All ones is empty.
    pub(crate) fields Span {
        first: u32,
        end_complement: u32,
    }

    /// A maximum. A fresh status is all ones, as a fault slot is, so this holds the complement.
    pub(crate) fields Largest {
        pub complement: u64,
    }

    pub(crate) fields PointSetStatus {
        fault: FaultSlot,
        /// It ends up in `fault`.
        cell_fault: FaultSlot,
        /// The most reduced vectors that wrapping took off, on each axis.
        wraps: [Largest; 3],
        lacks_tiny_coordinate: u64,
        /// The sum of the squares of the systems' spans, which is what brute force costs. It is zero unless a batch.
        pub tests: f64,
    }

    /// A [`PointSet`] as kernels see it. What open space or one system has no use for is null.
    pub(crate) fields PointSetArgs<T> {
        given: ConstPtr<Point<T>>,
        wrapped: ConstPtr<Point<T>>,
        fractions: ConstPtr<Fractions>,
        packed: ConstPtr<u32>,
        spans: ConstPtr<Span>,
        /// Wrapped, in curve order, and tagged with an index into `given`.
        pub sorted: ConstPtr<Point<T>>,
        wraps: ConstPtr<Vec3<i32>>,
        systems: ConstPtr<u32>,
        status: ConstPtr<PointSetStatus>,
        count: u64,
    }
}

impl StatusRecord for PointSetStatus {
    fn fault(&self) -> FaultSlot {
        self.fault
    }
}

/// The length of the packed positions of this many points.
pub(super) fn packed_len(points: usize) -> usize {
    points.next_multiple_of(PACKED_GROUP) + PACKED_PADDING
}

/// What is done for a search's particles, and not for targets.
pub(crate) struct Update<'a> {
    /// Those that a GPU has to make the space's lattices of.
    pub cells: Option<CellArgs>,
    /// The CPU counts the particles of each system of a batch.
    pub system_sizes: &'a mut Buffer<u32>,
    /// A GPU sets these words, and this many, to all ones.
    pub search_status: (Ptr<u64>, u32),
}

/// Where the points of a point set come from. Every array is on its device.
#[derive(Clone, Copy, Debug)]
pub(crate) struct IngestInput<'a, T> {
    pub positions: Resident<'a, T>,
    /// The system of each position, in a batch.
    pub systems: Option<Values<'a, u32>>,
    /// The ids to take, or else `count` of them from `first_pick`.
    pub picks: Option<Values<'a, u32>>,
    pub first_pick: usize,
    pub count: usize,
    /// From an id to a position, unless they are the same.
    pub order: Option<&'a Buffer<u32>>,
    /// Whether the points are particles of the search, rather than separate targets.
    pub are_particles: bool,
}

impl<'a, T: Real> IngestInput<'a, T> {
    /// All of `positions`, in their order.
    pub fn all(positions: Resident<'a, T>, systems: Option<Values<'a, u32>>, are_particles: bool) -> Self {
        Self { positions, systems, picks: None, first_pick: 0, count: positions.len(), order: None, are_particles }
    }
}

scratch! {
    /// The arrays are in the order given. Those that open space or a single system has no use for are empty.
    #[derive(Debug)]
    pub(crate) struct PointSet<T, const D: usize> {
        /// "particle" or "target".
        pub what: &'static str = "particle",
        /// The positions as given, tagged with their ids.
        pub given: Buffer<Point<T>>,
        /// The wrapped positions.
        pub derived: Buffer<Point<T>>,
        /// What brute force on a GPU needs in a cell. They are empty until it does. `points.cuh` describes the second.
        pub(super) fractions: Buffer<Fractions>,
        pub(super) packed: Buffer<u32>,
        /// On a GPU, those of each system of a batch of particles.
        pub(super) spans: Buffer<Span>,
        /// Where `ingest` gathers the spans and the status, and counts its blocks. It leaves them as it found them.
        pub(super) open_spans: Buffer<Span>,
        pub(super) open_status: Status<PointSetStatus>,
        pub(super) arrivals: Buffer<u32>,
        /// The shift that wrapping took off each position.
        pub wraps: Buffer<[i32; 3]>,
        pub systems: Buffer<u32>,
        /// The cells of the particles, if a kernel has checked them.
        pub cells: Buffer<CheckedCell>,
        /// Whether they are those of a batch.
        pub(super) is_batch: bool = false,
        pub status: Status<PointSetStatus>,
        /// On the CPU, what `status` holds on a GPU: the most reduced vectors that wrapping took off, on each axis.
        pub most_wraps: [u32; 3] = [0; 3],
        /// Likewise, whether a coordinate is [tiny](super::range::is_tiny).
        pub has_tiny_coordinate: bool = false,

        pub(super) tree: Octree<T, D> => |device| Octree::for_walks(device, BUCKET_SIZE),
        pub(super) has_tree: bool = false,
        pub(super) is_tree_fixed: bool = false,
        pub(super) grouping: Grouping<T>,
        pub(super) columns: Columns<T>,
        /// Whether the sorted order is the grid's, for now.
        pub(super) uses_columns: bool = false,
    }
}

scratch! {
    /// An order with no tree, on the CPU: that of a batch by system alone, or that which targets take from the particles.
    #[derive(Debug)]
    pub(super) struct Grouping<T> {
        pub is_current: bool = false,
        pub sorter: Sorter,
        pub keys: Buffer<u32>,
        pub order: Buffer<u32>,
        /// The wrapped positions in that order.
        pub points: Buffer<Point<T>>,
    }
}

impl<T: Real, const D: usize> PointSet<T, D> {
    pub fn for_targets(device: &Device) -> Self {
        Self { what: "target", ..Self::new(device) }
    }

    pub fn len(&self) -> usize {
        self.given.len()
    }

    pub fn is_on_cpu(&self) -> bool {
        self.given.device().is_cpu()
    }

    /// Returns the fault that `ingest` met on a GPU, if any. It waits.
    pub fn check(&self) -> Result<()> {
        if self.is_on_cpu() { Ok(()) } else { self.check_slot(self.status.read_unchecked()?.fault) }
    }

    /// The fault that `given` has inherited, or else the error for what `ingest` left in a fault slot.
    pub fn check_slot(&self, slot: FaultSlot) -> Result<()> {
        self.given.check().and_then(|()| slot.check(|fault| self.describe(fault)))
    }

    /// The kernel argument.
    pub fn args(&self) -> PointSetArgs<T> {
        PointSetArgs {
            given: self.given.const_ptr(),
            wrapped: if self.derived.is_empty() { &self.given } else { &self.derived }.const_ptr(),
            fractions: self.fractions.const_ptr(),
            packed: self.packed.const_ptr(),
            spans: self.spans.ptr_or_null().into(),
            sorted: self.sorted().const_ptr(),
            wraps: self.wraps.ptr_or_null().into(),
            systems: self.systems.ptr_or_null().into(),
            status: self.status.ptr().into(),
            count: self.len() as u64,
        }
    }

    /// `ingest` leaves a bad pick or system in the tag of its point.
    pub fn describe(&self, fault: Fault) -> Error {
        if is_of_cell(fault) {
            let cell = self.cells.read_one(fault.index as usize).ok();
            let error = cell.and_then(|cell| cell.error::<T, D>(self.is_batch.then_some(fault.index)));
            return error.unwrap_or_else(|| describe(self.what, fault, None));
        }
        let value = self.given.read_one(fault.index as usize).ok().map(|point| point.tag().to_string());
        describe(self.what, fault, value)
    }

    pub fn tree(&self) -> Option<&Octree<T, D>> {
        self.has_tree.then_some(&self.tree)
    }

    pub fn columns(&self) -> Option<&Columns<T>> {
        self.uses_columns.then_some(&self.columns)
    }

    /// From a sorted index to a point, unless they are the same. Each system's points are together.
    pub fn order(&self) -> Option<&Buffer<u32>> {
        let of_columns = self.columns().map(|columns| &columns.order);
        of_columns.or(self.tree().and_then(Octree::order)).or(self.grouping.is_current.then_some(&self.grouping.order))
    }

    /// The wrapped positions in sorted order: wherever there is a tree or a grid, and always on the CPU.
    pub fn sorted(&self) -> &Buffer<Point<T>> {
        match self.tree() {
            _ if self.uses_columns => &self.columns.sorted,
            Some(tree) => tree.points(),
            None if self.grouping.is_current => &self.grouping.points,
            None if self.derived.is_empty() => &self.given,
            None => &self.derived,
        }
    }
}
