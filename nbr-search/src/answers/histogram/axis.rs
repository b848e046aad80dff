//! The edges along one axis of a histogram, and each device's table for finding a value among them.

use nearkin_kernels::host::collect;
use nearkin_kernels::source::{ConstPtr, shared};
use nearkin_kernels::{Buffer, Cause, Header, Result, header, scratch};
use nearkin_warp_prims::WARP_HEADER;

pub(super) const AXIS_HEADER: Header = header!("answers/histogram/axis.cuh", AXIS_ARGS);

/// A table has this many cells for each edge, so that few cells hold two edges...
const CELLS_PER_EDGE: usize = 16;
/// ...but no more than this.
const MOST_CELLS: usize = 1 << 14;
/// Edges are even if none is more bins than this from its place.
const EVEN: f64 = 1e-3;

shared! {
    header AXIS_ARGS = "nearkin-nbr-search/answers/histogram/axis.rs", [WARP_HEADER];

    /// The first edge from the start of a cell on, with the edges around it and the bin that it ends.
    fields Hint {
        lower: f32,
        edge: f32,
        upper: f32,
        bin: i32,
    }

    pub(super) fields AxisArgs {
        edges: ConstPtr<f64>,
        /// For cells that are even in a float's bits, and so nearly in its logarithm. Null if the edges are even.
        hints: ConstPtr<Hint>,
        bins: u32,
        first_bits: u32,
        cell_bits: u32,
        last_cell: u32,
        /// Among even edges a value is at `value * per_length + start`.
        per_length: f32,
        start: f32,
        /// How far from the middle of a bin that may be, for the bin to be sure in spite of rounding.
        margin: f32,
        unused: u32,
    }
}

scratch! {
    #[derive(Debug)]
    pub(crate) struct Axis {
        pub edges: Buffer<f64>,
        /// The first edge and the last.
        pub ends: [f64; 2] = [0.0; 2],
        /// The CPU's.
        pub table: EdgeTable = EdgeTable::default(),
        /// A GPU's, with the numbers that go with it.
        hints: Buffer<Hint>,
        numbers: AxisArgs = bytemuck::Zeroable::zeroed(),
    }
}

impl Axis {
    /// `edges` have passed [`check_edges`].
    pub fn set(&mut self, edges: &[f64]) -> Result<()> {
        self.edges.write(edges)?;
        let (bins, [first, last]) = (edges.len() - 1, [edges[0], edges[edges.len() - 1]]);
        self.ends = [first, last];
        if self.edges.device().is_cpu() {
            self.table.set(edges);
            return Ok(());
        }
        let per_length = bins as f64 / (last - first);
        let off_even = |(number, edge): (usize, &f64)| ((edge - first) * per_length - number as f64).abs();
        let unevenness = edges.iter().enumerate().map(off_even).fold(0.0, f64::max);
        let rounding = 4.0 * f64::from(f32::EPSILON) * (last.max(-first) * per_length + 2.0);
        let margin = if (1e-30..1e30).contains(&per_length) { 0.5 - rounding - unevenness } else { 0.0 };
        let (per_length, start, margin) = (per_length as f32, (-first * per_length) as f32, margin as f32);
        self.numbers = AxisArgs { per_length, start, margin, ..self.numbers };
        if unevenness < EVEN || last <= 0.0 { self.hints.write(&[]) } else { self.set_hints(edges) }
    }

    fn set_hints(&mut self, edges: &[f64]) -> Result<()> {
        let (least, last) = (edges.partition_point(|&edge| edge <= 0.0), edges.len() - 1);
        let (first_bits, last_bits) = ((edges[least] as f32).to_bits(), (edges[last] as f32).to_bits());
        let cells = edges.len().saturating_mul(CELLS_PER_EDGE).min(MOST_CELLS) as u32;
        let cell_bits = (last_bits - first_bits).div_ceil(cells).next_power_of_two().ilog2();
        let last_cell = (last_bits - first_bits) >> cell_bits;
        let hint = |cell: u32| {
            let start = f32::from_bits(first_bits + (cell << cell_bits));
            let at = edges.partition_point(|&edge| (edge as f32) < start).clamp(least, last);
            let lower = at.checked_sub(1).map_or(f32::NEG_INFINITY, |below| edges[below] as f32);
            let upper = edges.get(at + 1).map_or(f32::INFINITY, |&above| above as f32);
            Hint { lower, edge: edges[at] as f32, upper, bin: at as i32 - 1 }
        };
        self.numbers = AxisArgs { first_bits, cell_bits, last_cell, ..self.numbers };
        self.hints.write(&collect((0..=last_cell).map(hint))?)
    }

    /// It is one if the axis has no edges.
    pub fn bins(&self) -> usize {
        self.edges.len().max(2) - 1
    }

    /// Whether a GPU finds a bin with no hints.
    pub(super) fn is_even(&self) -> bool {
        self.hints.is_empty()
    }

    pub(super) fn args(&self) -> AxisArgs {
        let (edges, hints) = (self.edges.const_ptr(), self.hints.ptr_or_null().into());
        AxisArgs { edges, hints, bins: self.bins() as u32, ..self.numbers }
    }
}

/// They are the `argument` of this name.
pub(crate) fn check_edges(edges: &[f64], argument: &'static str) -> Result<()> {
    if !(2..=u32::MAX as usize / 2).contains(&edges.len()) {
        let message = format!("there are {} bin edges; give at least two, and under 2^31", edges.len());
        return Err(Cause::WrongLength.error(argument, message));
    }
    if let Some(at) = edges.iter().position(|edge| !edge.is_finite()) {
        let message = format!("bin edge {at} is {:?}; every edge must be finite", edges[at]);
        return Err(Cause::OutOfRange.error(argument, message).at(at as u64));
    }
    let Some(at) = (1..edges.len()).find(|&at| edges[at - 1] >= edges[at]) else { return Ok(()) };
    let (edge, before) = (edges[at], edges[at - 1]);
    let message = format!("bin edge {at} is {edge:?}, after {before:?}; the edges must ascend, with none repeated");
    Err(Cause::Inconsistent.error(argument, message).at(at as u64))
}

/// Finds a distance among some edges, through equal cells from zero to the last edge.
#[derive(Debug, Default)]
pub(crate) struct EdgeTable {
    cells_per_length: f64,
    /// The number of edges in the cells before each.
    edges_before: Vec<u32>,
}

impl EdgeTable {
    pub fn set(&mut self, edges: &[f64]) {
        let cells = edges.len().saturating_mul(CELLS_PER_EDGE).min(MOST_CELLS);
        self.cells_per_length = (cells as f64 / edges[edges.len() - 1]).clamp(0.0, f64::MAX);
        self.edges_before.clear();
        for (before, &edge) in (0..).zip(edges) {
            self.edges_before.resize(self.cell_of(edge) + 1, before);
        }
    }

    /// It never descends, so an edge in an earlier cell than a distance is below it.
    #[inline(always)]
    fn cell_of(&self, length: f64) -> usize {
        (length * self.cells_per_length) as u32 as usize
    }

    /// The number of `edges` up to `distance`, which is below the last.
    #[inline(always)]
    pub fn edges_up_to(&self, edges: &[f64], distance: f64) -> usize {
        let cell = self.cell_of(distance);
        let mut passed = self.edges_before[cell] as usize;
        passed += usize::from(edges[passed] <= distance);
        if edges[passed] <= distance {
            let end = self.edges_before.get(cell + 1).map_or(edges.len(), |&end| end as usize);
            passed += edges[passed..end].partition_point(|&edge| edge <= distance);
        }
        passed
    }

    /// The bin of any value that is not negative, if it is in one.
    #[inline(always)]
    pub fn bin_of(&self, edges: &[f64], value: f64) -> Option<usize> {
        (value < edges[edges.len() - 1]).then(|| self.edges_up_to(edges, value))?.checked_sub(1)
    }
}
