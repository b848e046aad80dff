//! The launches of `convolve/convolve.cu`, and their tables.

use std::f64::consts::TAU;

use nearkin_kernels::source::{ConstPtr, Ptr};
use nearkin_kernels::{Arg, Buffer, Grid, Program, Real, Result, Zeroable};
use nearkin_warp_prims::BLOCK_HEADER;

use super::{sharpening, signed};
use crate::cell::Cell;
use crate::part::Part;
use crate::shape::{Shape, radices};
use crate::split::{SPLIT_HEADER, Split};
use crate::transfer::gpu::{NodeSums, SUMS_HEADER};

/// A block's lines take at most this much shared memory, and are read in pieces of at most this much.
const LINES_BYTES: usize = 60 << 10;
const PIECE_BYTES: usize = 128;
/// A block has a thread for about this many values of its lines, but at most this many threads.
const VALUES_PER_THREAD: usize = 16;
const MOST_THREADS: usize = 512;
/// A mesh with fewer nodes cannot fill a GPU that way. There a piece and a thread's share are a quarter of those.
const FEW_NODES: usize = 1 << 20;
/// The tables of this many orders are kept.
const KEPT_TABLES: usize = 2;

shared! {
    header DECLARED = "nearkin-mesh/convolve/gpu.rs", [SUMS_HEADER, SPLIT_HEADER];

    enum Direction {
        Forward,
        Back,
        /// Forward, times the influence function, and back.
        Through,
    }

    /// Entry k of an axis's table. A forward transform leaves each wave in a *slot* with the digits of its index
    /// reversed.
    struct TableEntry<T> {
        /// `exp(-2 pi i k / side)`.
        root: [T; 2],
        /// These two are of the wave in slot k.
        number: T,
        sharpening: T,
        /// That of wave k.
        slot: u64,
    }

    /// How a block holds its lines along one axis. Value k of line l is at `k * pitch + l`.
    struct AxisArgs<T> {
        table: ConstPtr<TableEntry<T>>,
        side: u32,
        /// A block has two to this power of lines.
        line_bits: u32,
        pitch: u32,
        /// The radix of each stage in four bits, the first lowest.
        radices: u32,
    }

    struct StrainArgs {
        /// The energy and the virial, or null.
        totals: Ptr<f64>,
        /// Which of those seven the nodes are to give.
        chosen: u64,
    }

    struct Influence {
        cell: Cell,
        split: Split,
        strain: StrainArgs,
    }
}

static CONVOLVE: Program = program!("convolve/convolve.cu", DECLARED, BLOCK_HEADER);

/// The tables of the three axes, end to end.
#[derive(Debug)]
struct Table<T> {
    sides: [usize; 3],
    order: usize,
    entries: Buffer<TableEntry<T>>,
}

scratch! {
    #[derive(Debug)]
    pub(crate) struct Transforms<T> {
        /// The latest first.
        tables: Vec<Table<T>> = Vec::new(),
    }
}

fn entries<T: Real>(side: usize, order: usize) -> impl Iterator<Item = TableEntry<T>> {
    let slot_of = move |mut wave: usize| {
        let (mut slot, mut span) = (0, side);
        for radix in radices(side as u32).map(|radix| radix as usize) {
            span /= radix;
            (slot, wave) = (slot + wave % radix * span, wave / radix);
        }
        slot
    };
    let mut waves = vec![0; side];
    (0..side).for_each(|wave| waves[slot_of(wave)] = wave);
    waves.into_iter().enumerate().map(move |(k, wave)| {
        let (sin, cos) = (-TAU * signed(k, side) / side as f64).sin_cos();
        TableEntry {
            root: [cos, sin].map(T::from_f64),
            number: T::from_f64(signed(wave, side)),
            sharpening: T::from_f64(sharpening(wave, side, order)),
            slot: slot_of(k) as u64,
        }
    })
}

fn thinning(nodes: usize) -> usize {
    if nodes < FEW_NODES { 4 } else { 1 }
}

impl<T: Real> AxisArgs<T> {
    fn new(table: ConstPtr<TableEntry<T>>, side: usize, nodes: usize) -> Self {
        // An odd pitch spreads a line over the banks.
        let pitch = |line_bits: u32| (1 << line_bits) | 1;
        let fits = |&line_bits: &u32| side * pitch(line_bits) as usize * 2 * size_of::<T>() <= LINES_BYTES;
        let line_bits =
            (0..=(PIECE_BYTES / thinning(nodes) / (2 * size_of::<T>())).ilog2()).rev().find(fits).unwrap_or(0);
        let radices = (0..).zip(radices(side as u32)).map(|(stage, radix)| radix << (4 * stage)).sum();
        Self { table, side: side as u32, line_bits, pitch: pitch(line_bits), radices }
    }

    fn grid(&self, nodes: usize) -> Grid {
        let values = (self.side as usize) << self.line_bits;
        let threads = (values * thinning(nodes) / VALUES_PER_THREAD).next_power_of_two().clamp(32, MOST_THREADS);
        Grid::new(nodes / 2 / values, threads as u32)
            .with_shared_bytes(self.side * self.pitch * 2 * size_of::<T>() as u32)
    }
}

impl<T: Real> Transforms<T> {
    /// Those for `nodes` and `sums` of this shape, and splines of this order.
    pub fn of<'a>(
        &mut self,
        shape: Shape,
        order: usize,
        nodes: &'a Buffer<T>,
        sums: &'a NodeSums<T>,
    ) -> Result<Passes<'a, T>> {
        assert!(nodes.len() == shape.nodes() && sums.words.len() > 2 * nodes.len());
        let sides = shape.sides();
        let table = match self.tables.iter().position(|table| (table.sides, table.order) == (sides, order)) {
            Some(kept) => self.tables.remove(kept),
            None => {
                let all: Vec<_> = sides.into_iter().flat_map(|side| entries(side, order)).collect();
                Table { sides, order, entries: nodes.device().upload(&all)? }
            }
        };
        let first = table.entries.const_ptr();
        self.tables.truncate(KEPT_TABLES - 1);
        self.tables.insert(0, table);
        let axis = |axis: usize| AxisArgs::new(first.offset(sides[..axis].iter().sum()), sides[axis], nodes.len());
        Ok(Passes { axes: [0, 1, 2].map(axis), nodes, sums })
    }
}

/// The passes of a convolution, in their order. The second leaves *waves* in place of the sums, which the rest keep.
pub(crate) struct Passes<'a, T> {
    axes: [AxisArgs<T>; 3],
    nodes: &'a Buffer<T>,
    sums: &'a NodeSums<T>,
}

impl<T: Real> Passes<'_, T> {
    /// From the sums to the nodes. They have about this `mean`, which is taken off so that it adds no rounding.
    pub fn along_z(&self, mean: f64) -> Result<()> {
        self.rows(Direction::Forward, mean)
    }

    /// From the nodes to the waves.
    pub fn along_y(&self) -> Result<()> {
        self.lines(Direction::Forward, (&Zeroable::zeroed(), false), [self.nodes, &self.sums.words])
    }

    /// From the waves, through the influence function, to the nodes. It adds to the `totals`, unless they are empty.
    pub fn and_back(&self, cell: &Cell, (split, part): (&Split, Part), totals: &mut Buffer<f64>) -> Result<()> {
        let strain = StrainArgs { totals: totals.ptr_or_null(), chosen: part.chosen() as u64 };
        let influence = Influence { cell: *cell, split: *split, strain };
        self.lines(Direction::Through, (&influence, part != Part::Sum), [&self.sums.words, self.nodes])?;
        self.lines(Direction::Back, (&Zeroable::zeroed(), false), [self.nodes; 2])?;
        self.rows(Direction::Back, 0.0)
    }

    fn rows(&self, direction: Direction, mean: f64) -> Result<()> {
        let args: [&dyn Arg; 5] = [&self.axes[2], &(direction as u32), &self.sums.args(), &mean, self.nodes];
        self.launch(format!("transform_rows<{}>", T::CUDA_NAME), 2, &args)
    }

    fn lines(
        &self,
        direction: Direction,
        (influence, is_strained): (&Influence, bool),
        [from, to]: [&Buffer<T>; 2],
    ) -> Result<()> {
        let ([x, y, z], axis) = (&self.axes, usize::from(!matches!(direction, Direction::Through)));
        let entry = format!("transform_lines<{}, {is_strained}>", T::CUDA_NAME);
        self.launch(entry, axis, &[x, y, z, &(direction as u32), influence, from, to])
    }

    fn launch(&self, entry: String, axis: usize, args: &[&dyn Arg]) -> Result<()> {
        // SAFETY: the nodes, the sums and the tables are those of the shape, whose lines fill whole blocks.
        unsafe { self.nodes.device().launch(&CONVOLVE, &entry, self.axes[axis].grid(self.nodes.len()), args) }
    }
}
