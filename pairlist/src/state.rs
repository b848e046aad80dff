//! All that a list holds on its device.

use nearkin_kernels::{Buffer, Device, Real, Result};
use nearkin_octree::layout::Point;
use nearkin_sfc::space::{Lattice, check_squares, longest_length, shortest_length};

use crate::boxes::Boxes;
use crate::exclusions::Exclusions;
use crate::layout::{Entry, Item, PairMask, SUPER_CLUSTER, Status};
use crate::reach::Radii;

/// Arrays by slot, padding included, but for `slots`. Every `Point` is tagged with its atom.
#[derive(Debug)]
pub(crate) struct Atoms<T> {
    pub count: usize,
    /// The atom in each slot.
    pub order: Buffer<u32>,
    /// The slot of each atom.
    pub slots: Buffer<u32>,
    /// The latest positions, as given.
    pub given: Buffer<Point<T>>,
    /// The cell vectors that `points` has taken off each, and a zero.
    pub shifts: Buffer<[i32; 4]>,
    /// The image of each that is nearest to where it was at the build, rounded.
    pub points: Buffer<Point<T>>,
    /// `points` at the build, where they were wrapped around the origin.
    pub at_build: Buffer<Point<T>>,
    /// `points` at the last build or prune that the automatic schedule counts on. The others leave it empty.
    pub at_prune: Buffer<Point<T>>,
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
        self.shifts.resize_for_overwrite(padded)?;
        self.at_prune.truncate(0);
        let mut points = [&mut self.given, &mut self.points, &mut self.at_build].into_iter();
        points.try_for_each(|points| points.resize_for_overwrite(padded))
    }
}

#[derive(Debug)]
pub(crate) struct Tiles {
    pub entries: Buffer<Entry>,
    pub items: Buffer<Item>,
    pub masks: Buffer<PairMask>,
}

#[derive(Debug)]
pub(crate) struct State<T> {
    pub device: Device,
    pub radii: Radii,
    /// The latest cell.
    pub lattice: Lattice,
    /// No entry, and no exclusion within reach, has a longer shift along any cell vector.
    pub longest_shift: [i32; 3],
    pub atoms: Atoms<T>,
    pub exclusions: Exclusions,
    pub boxes: Boxes<T>,
    pub tiles: Tiles,
    /// One value.
    pub status: Buffer<Status>,
}

impl<T: Real> State<T> {
    pub fn new(device: &Device, radii: Radii, exclusions: Exclusions) -> Result<Self> {
        let [given, points, at_build, at_prune] = std::array::from_fn(|_| Buffer::new(device));
        let (order, slots, shifts) = (Buffer::new(device), Buffer::new(device), Buffer::new(device));
        Ok(Self {
            device: device.clone(),
            radii,
            lattice: Lattice::OPEN,
            longest_shift: [0; 3],
            atoms: Atoms { count: 0, order, slots, given, shifts, points, at_build, at_prune },
            exclusions,
            boxes: Boxes::new(device),
            tiles: Tiles { entries: Buffer::new(device), items: Buffer::new(device), masks: Buffer::new(device) },
            status: device.upload(&[Status::fresh()])?,
        })
    }

    /// Refuses a cutoff whose square `U` cannot hold, if two atoms could be at such a distance too. Only then it waits.
    pub fn check_squares<U: Real>(&self) -> Result<()> {
        let Err(error) = check_squares::<U>("cutoff", "the cutoff", self.radii.cutoff) else { return Ok(()) };
        let is_safe = |size: f64| match self.radii.cutoff > 1.0 {
            true => size <= longest_length::<U>() / 4.0,
            // Two such coordinates are equal, or differ by no less than their last digit.
            false => size == 0.0 || size * T::epsilon().into() / 2.0 >= shortest_length::<U>(),
        };
        let given = self.atoms.given.to_vec()?;
        if given.iter().flat_map(|atom| atom.position).all(|x| is_safe(x.abs().into())) { Ok(()) } else { Err(error) }
    }

    /// The part of [`State::slack`] that comes from the float64 sums in a shift's offset.
    pub fn shift_rounding(&self) -> f64 {
        self.lattice.rounding([0.0; 3], self.longest_shift)
    }

    /// A bound on the error of `points[j] - (points[i] - offset)` before its last subtraction, for a pair in reach.
    ///
    /// Each point errs by half of `status.rounding`. The offset, no longer than both points and the radius together,
    /// and the shifted point add three such halves, and an epsilon of the radius that a `Reach` allows for.
    pub fn slack(&self, status: &Status) -> f64 {
        3.0 * status.rounding + self.shift_rounding()
    }
}
