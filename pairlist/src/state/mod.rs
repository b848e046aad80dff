//! All that a list holds on its device. It is read as a `HostList` on the CPU and as `PairListArgs` on a GPU.

pub(crate) mod boxes;
pub(crate) mod cpu;
pub(crate) mod exclusions;
pub(crate) mod fault;
pub(crate) mod gpu;
pub(crate) mod layout;
pub(crate) mod radii;

use nearkin_kernels::data::{FaultSlot, Status, StatusRecord};
use nearkin_kernels::{Buffer, Cause, Device, Real, Result, scratch};
use nearkin_octree::layout::Point;
use nearkin_sfc::space::{Lattice, check_squares, longest_length, shortest_length};

use self::boxes::Boxes;
use self::exclusions::Exclusions;
use self::fault::describe;
use self::layout::{Entry, Item, PairListStatus, PairMask, QuadPoints, SUPER_CLUSTER, Wrap};
use self::radii::Radii;

scratch! {
    /// Arrays by slot, padding included, but for `slots`. Every `Point` is tagged with its atom.
    #[derive(Debug)]
    pub(crate) struct Atoms<T> {
        pub count: usize = 0,
        /// The atom in each slot.
        pub order: Buffer<u32>,
        /// The slot of each atom.
        pub slots: Buffer<u32>,
        /// The latest positions, as given.
        pub given: Buffer<Point<T>>,
        /// The cell vectors that `points` has taken off each.
        pub wraps: Buffer<Wrap>,
        /// The image of each that is nearest to where it was at the build, rounded.
        pub points: Buffer<Point<T>>,
        /// On the CPU, `points` again, as its loops read them.
        pub quads: Buffer<QuadPoints<T>>,
        /// `points` at the build, where they were wrapped around the origin.
        pub at_build: Buffer<Point<T>>,
        /// `points` at the last build or prune that the automatic schedule counts on. The others leave it empty.
        pub at_prune: Buffer<Point<T>>,
    }
}

impl<T: Real> Atoms<T> {
    pub fn super_clusters(&self) -> usize {
        self.count.div_ceil(SUPER_CLUSTER)
    }

    /// The slots, padding included.
    pub fn padded(&self) -> usize {
        self.super_clusters() * SUPER_CLUSTER
    }

    pub fn resize(&mut self, count: usize) -> Result<()> {
        self.count = count;
        let padded = self.padded();
        self.order.resize_for_overwrite(padded)?;
        self.slots.resize_for_overwrite(count)?;
        self.wraps.resize_for_overwrite(padded)?;
        self.at_prune.truncate(0);
        let mut points = [&mut self.given, &mut self.points, &mut self.at_build].into_iter();
        points.try_for_each(|points| points.resize_for_overwrite(padded))
    }
}

scratch! {
    #[derive(Debug)]
    pub(crate) struct TileBuffers {
        pub entries: Buffer<Entry>,
        pub items: Buffer<Item>,
        pub masks: Buffer<PairMask>,
    }
}

impl TileBuffers {
    /// The entries, items and masks that fit, whatever the lengths are.
    pub fn room(&self) -> [u64; 3] {
        [self.entries.capacity(), self.items.capacity(), self.masks.capacity().min(u32::MAX as usize)]
            .map(|len| len as u64)
    }

    /// Gives them the lengths that a search on a GPU has `found`, and keeps their contents. Returns whether they fit.
    pub fn take_lengths(&mut self, found: [u64; 3]) -> Result<bool> {
        if found.into_iter().zip(self.room()).any(|(found, room)| found > room) {
            return Ok(false);
        }
        self.entries.resize_for_overwrite(found[0] as usize)?;
        self.items.resize_for_overwrite(found[1] as usize)?;
        self.masks.resize_for_overwrite(found[2] as usize).map(|()| true)
    }
}

scratch! {
    #[derive(Debug)]
    pub(crate) struct ListState<T> {
        pub device: Device => Device::clone,
        pub radii: Radii = Radii::around(0.0),
        /// The latest cell.
        pub lattice: Lattice = Lattice::OPEN,
        /// No entry, and no exclusion within reach, has a longer shift along any cell vector.
        pub longest_shift: [i32; 3] = [0; 3],
        /// The last image on each axis of the reduced cell that a build searches.
        pub images: [i32; 3] = [0; 3],
        pub atoms: Atoms<T>,
        pub boxes: Boxes<T>,
        pub exclusions: Exclusions,
        pub tiles: TileBuffers,
        pub status: Status<PairListStatus>,
        /// On a GPU, the cells of `at_build` and `at_prune`.
        pub earlier: Buffer<Lattice>,
        /// The builds and the rolling prunes so far, without those that a GPU has decided on.
        pub builds: u64 = 0,
        pub prunes: u64 = 0,
        /// Those that it has, as far as the host has read.
        pub decided: [u64; 2] = [0; 2],
        /// Whether it may have built the list anew, so that the lengths of `tiles` are only a guess.
        pub is_ahead: bool = false,
        /// The updates since the last build of the host's, or `None` if the list has to be built before it is used.
        pub age: Option<usize> = None,
    }
}

impl<T: Real> ListState<T> {
    pub fn set_cell(&mut self, lattice: &Lattice) -> Result<()> {
        lattice.check_range::<T>()?;
        if self.lattice != *lattice {
            self.lattice = *lattice;
            self.exclusions.set_cell(lattice);
        }
        Ok(())
    }

    pub fn all_builds(&self) -> u64 {
        self.builds + self.decided[0]
    }

    pub fn expect_built(&self) -> Result<()> {
        let message = "the list is empty, because its last update failed; update it again";
        self.age.map(drop).ok_or_else(|| Cause::NotReady.error("self", message))
    }

    /// Waits for the status. A fault in it is returned once, and a bad position calls for a new build.
    pub fn read_status(&mut self) -> Result<PairListStatus> {
        let mut status = self.status.read_unchecked()?;
        self.decided = [status.builds, status.prunes];
        let Err(error) = status.fault().check(describe) else { return Ok(status) };
        self.age = self.age.filter(|_| status.position_fault == FaultSlot::EMPTY);
        (status.position_fault, status.force_fault) = (FaultSlot::EMPTY, FaultSlot::EMPTY);
        self.status.write(status)?;
        Err(error)
    }

    /// The CPU has nothing to wait for, so it returns a fault at once.
    pub fn check_on_cpu(&mut self) -> Result<()> {
        if self.device.is_cpu() { self.read_status().map(drop) } else { Ok(()) }
    }

    /// Refuses a cutoff whose square `U` cannot hold, if two atoms could be at such a distance too. Only then it waits.
    pub fn check_squares<U: Real>(&self) -> Result<()> {
        let Err(error) = check_squares::<U>("cutoff", "the cutoff", self.radii.cutoff) else { return Ok(()) };
        let is_safe = |size: f64| match self.radii.cutoff > 1.0 {
            true => size <= longest_length::<U>() / 4.0,
            // Two such coordinates are equal, or differ by no less than their last digit.
            false => size == 0.0 || size * T::epsilon().into() / 2.0 >= shortest_length::<U>(),
        };
        if self.are_all_sizes(is_safe)? { Ok(()) } else { Err(error) }
    }

    /// Whether the absolute value of every coordinate `is_safe`. It waits.
    pub fn are_all_sizes(&self, is_safe: impl Fn(f64) -> bool) -> Result<bool> {
        Ok(self.atoms.given.to_vec()?.iter().flat_map(|atom| atom.position).all(|x| is_safe(x.abs().into())))
    }

    /// The part of [`ListState::slack`] that comes from the float64 sums in a shift's offset.
    pub fn shift_rounding(&self) -> f64 {
        self.lattice.rounding([0.0; 3], self.longest_shift)
    }

    /// A bound on the error of `points[j] - (points[i] - offset)` before its last subtraction, for a pair in reach.
    ///
    /// Each point errs by half of `status.rounding`. The offset, no longer than both points and the radius together,
    /// and the shifted point add three such halves, and an epsilon of the radius that `RadiusBounds` allows for.
    pub fn slack(&self) -> Result<f64> {
        Ok(3.0 * self.status.read_unchecked()?.rounding + self.shift_rounding())
    }
}
