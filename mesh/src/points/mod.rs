//! Positions as fixed-point fractions of the cell, sorted into bins.
//!
//! A fraction is counted in *ticks*, of which a vector of the cell has 2^32 in float32 and 2^64 in float64. So the
//! difference of two is exact, and wraps to the nearer side by itself.

mod cpu;
mod gpu;

use bytemuck::{bytes_of, pod_read_unaligned};
use nearkin_kernels::data::Resident;
use nearkin_kernels::{Buffer, Cause, Pod, Positions, Real, Result, Values, Zeroable};
use nearkin_warp_prims::Sorter;

pub use self::gpu::{POINTS_HEADER, PointsArgs};
use crate::cell::Cell;
use crate::shape::Shape;

/// A position in the cell, and its weight.
#[derive(Clone, Copy, Debug)]
#[repr(C, align(16))]
pub struct CellPoint<T> {
    /// The bits of three unsigned integers.
    ticks: [T; 3],
    /// Its mass or charge.
    pub weight: T,
}

// SAFETY: it is four plain values of one type, which fill whole multiples of its alignment.
unsafe impl<T: Real> Zeroable for CellPoint<T> {}
// SAFETY: as above.
unsafe impl<T: Real> Pod for CellPoint<T> {}

impl<T: Real> CellPoint<T> {
    /// The share of a cell vector that a position is rounded to: by its ticks, or by the float64 that they come from.
    pub const RESOLUTION: f64 = if size_of::<T>() == 4 { 1.0 / (1_u64 << 32) as f64 } else { f64::EPSILON };

    #[inline(always)]
    fn new(fractions: [u64; 3], weight: T) -> Self {
        let bits = |fraction: u64| match size_of::<T>() {
            4 => pod_read_unaligned(bytes_of(&((fraction >> 32) as u32))),
            _ => pod_read_unaligned(bytes_of(&fraction)),
        };
        Self { ticks: fractions.map(bits), weight }
    }

    /// Its fraction of one of the cell's vectors, times 2^64.
    #[inline(always)]
    pub fn fraction(&self, axis: usize) -> u64 {
        match size_of::<T>() {
            4 => u64::from(pod_read_unaligned::<u32>(bytes_of(&self.ticks[axis]))) << 32,
            _ => pod_read_unaligned(bytes_of(&self.ticks[axis])),
        }
    }

    /// The fractions from `origin` to it, each from -1/2 to 1/2.
    #[inline(always)]
    pub fn fractions_from(&self, origin: &Self) -> [f64; 3] {
        let along = |axis: usize| self.fraction(axis).wrapping_sub(origin.fraction(axis)) as i64 as f64 / WHOLE;
        [along(0), along(1), along(2)]
    }

    /// Which of some even `parts` of an axis it is in, and the share of that part that lies before it.
    #[inline(always)]
    pub fn part(&self, axis: usize, parts: usize) -> (usize, f64) {
        let scaled = u128::from(self.fraction(axis)) * parts as u128;
        ((scaled >> 64) as usize, (scaled as u64 >> 11) as i64 as f64 * (2048.0 / WHOLE))
    }

    /// Its bin, by the last axis first.
    #[inline(always)]
    fn bin(&self, shape: &Shape) -> usize {
        shape.bins().into_iter().enumerate().fold(0, |bin, (axis, bins)| bin * bins + self.part(axis, bins).0)
    }
}

/// A GPU spreads points one by one, with no sort, until they touch this many nodes.
const MOST_UNSORTED_TOUCHES: usize = 12 << 20;
/// 2^64.
const WHOLE: f64 = 18_446_744_073_709_551_616.0;

/// The caller's arrays, from which some [`Points`] are made. Each position must be finite for its point to mean
/// anything.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Entries<'a, S> {
    positions: Place<'a, S>,
    weights: Option<(Values<'a, S>, f64)>,
    selection: Option<Values<'a, u32>>,
}

#[derive(Clone, Copy, Debug)]
enum Place<'a, S> {
    Anywhere(Positions<'a, S, 3>),
    OnDevice(Resident<'a, S>),
}

impl<'a, S: Real> Entries<'a, S> {
    /// Every position, with no weight.
    pub fn new(positions: impl Into<Positions<'a, S, 3>>) -> Self {
        Self { positions: Place::Anywhere(positions.into()), weights: None, selection: None }
    }

    /// The same for positions that a sibling crate has on the device of the points already.
    pub fn resident(positions: Resident<'a, S>) -> Self {
        Self { positions: Place::OnDevice(positions), weights: None, selection: None }
    }

    /// A weight for each position, which is taken times `scale`.
    pub fn weights(self, weights: impl Into<Values<'a, S>>, scale: f64) -> Self {
        Self { weights: Some((weights.into(), scale)), ..self }
    }

    /// Takes only the positions with these indices. One beyond the last stands for the last.
    pub fn selection(self, indices: impl Into<Values<'a, u32>>) -> Self {
        Self { selection: Some(indices.into()), ..self }
    }
}

/// [`Entries`] on the device in use.
#[derive(Clone, Copy)]
struct Staged<'a, S> {
    positions: Resident<'a, S>,
    weights: Option<Values<'a, S>>,
    weight_scale: f64,
    selection: Option<Values<'a, u32>>,
}

scratch! {
    /// Points in order of their bins, on a device. Reuse it, and it allocates only to grow.
    #[derive(Debug)]
    pub struct Points<T> {
        points: Buffer<CellPoint<T>>,
        order: Buffer<u32>,
        /// The bin of each point.
        keys: Buffer<u32>,
        /// Empty until they are asked for.
        starts: Buffer<u32>,
        /// On a GPU, the parts of the sum of the weights' sizes.
        gross: Buffer<f64>,
        is_sorted: bool = true,
        sorter: Sorter,
        cell: Cell = Zeroable::zeroed(),
        shape: Shape = Shape::SMALLEST,
    }
}

impl<T: Real> Points<T> {
    /// Makes a point of each entry, and sorts them. It does not wait.
    ///
    /// # Errors
    ///
    /// If there is not one weight for each position, or a selection has no positions to take from.
    pub fn sort<S: Real>(&mut self, cell: &Cell, shape: Shape, entries: Entries<S>) -> Result<()> {
        self.take(cell, shape, entries, 0)
    }

    /// As [`Points::sort`], for points that only a [`Mesh`](crate::Mesh) with splines of this `order` will read. A GPU
    /// leaves them in their order if they are too few for a sort to pay.
    pub fn arrange<S: Real>(&mut self, cell: &Cell, shape: Shape, entries: Entries<S>, order: usize) -> Result<()> {
        let least_sorted =
            if self.order.device().is_cpu() { 0 } else { MOST_UNSORTED_TOUCHES / order.clamp(1, 12).pow(3) };
        self.take(cell, shape, entries, least_sorted)
    }

    fn take<S: Real>(&mut self, cell: &Cell, shape: Shape, entries: Entries<S>, least_sorted: usize) -> Result<()> {
        let device = self.order.device().clone();
        let (mut positions, mut weights, mut selection) =
            (Buffer::<S>::new(&device), Buffer::new(&device), Buffer::new(&device));
        let entries = Staged {
            positions: match entries.positions {
                Place::Anywhere(given) => Resident::new(given, &mut positions)?,
                Place::OnDevice(resident) => resident,
            },
            weights: entries.weights.map(|(given, _)| given.resident(&mut weights, "weights")).transpose()?,
            weight_scale: entries.weights.map_or(0.0, |(_, scale)| scale),
            selection: entries.selection.map(|given| given.resident(&mut selection, "selection")).transpose()?,
        };
        let given = entries.positions.len();
        let count = entries.selection.map_or(given, |selection| selection.len());
        if entries.weights.is_some_and(|weights| weights.len() != given) || (given == 0 && count > 0) {
            let message = format!("the weights or the selection do not fit the {given} positions; give one for each");
            return Err(Cause::WrongLength.error("positions", message));
        }
        (self.cell, self.shape, self.is_sorted) = (*cell, shape, count >= least_sorted);
        self.starts.truncate(0);
        self.fill(&entries, count).inspect_err(|_| self.points.truncate(0))
    }

    fn fill<S: Real>(&mut self, entries: &Staged<S>, count: usize) -> Result<()> {
        let (is_cpu, bins) = (self.order.device().is_cpu(), self.shape.bins().iter().product::<usize>());
        self.points.resize_for_overwrite(count)?;
        if !self.is_sorted {
            return self.order.resize_for_overwrite(count).and_then(|()| gpu::make_points(self, entries));
        }
        self.keys.resize_for_overwrite(count)?;
        if is_cpu { cpu::find_keys(self, entries) } else { gpu::find_keys(self, entries) }?;
        self.sorter.sort_with_order(&mut self.keys, &mut self.order, 0..bins.next_power_of_two().ilog2())?;
        if is_cpu { cpu::make_points(self, entries) } else { gpu::make_points(self, entries) }
    }

    pub(crate) fn is_sorted(&self) -> bool {
        self.is_sorted
    }

    /// Finds where each bin starts, unless that is known or the points were left in their order. It does not wait.
    pub fn find_starts(&mut self) -> Result<()> {
        if !self.starts.is_empty() || !self.is_sorted {
            return Ok(());
        }
        self.keys.truncate(self.points.len());
        self.starts.resize_for_overwrite(self.shape.bins().iter().product::<usize>() + 1)?;
        let found = if self.order.device().is_cpu() { cpu::find_starts(self) } else { gpu::find_starts(self) };
        found.inspect_err(|_| self.starts.truncate(0))
    }

    /// The points, in their order.
    pub fn points(&self) -> &Buffer<CellPoint<T>> {
        &self.points
    }

    /// For each point, its entry: an index into the selection, or else into the positions.
    pub fn order(&self) -> &Buffer<u32> {
        &self.order
    }

    /// After [`Points::find_starts`], the first point of each bin, and then their number.
    pub fn starts(&self) -> &Buffer<u32> {
        &self.starts
    }

    /// The cell that they are fractions of.
    pub fn cell(&self) -> &Cell {
        &self.cell
    }

    /// The shape that they are sorted by.
    pub fn shape(&self) -> Shape {
        self.shape
    }
}
