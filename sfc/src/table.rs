//! A curve as a state machine that takes several levels in one step. Mirrors `curve.cuh`.
//!
//! A step reads [`step_levels`] bits of each coordinate, packed with x lowest, and writes as many digits. An entry
//! holds the next state above the digits, so the next index is that entry with new coordinates in its low bits.

use std::sync::OnceLock;

use crate::{Curve, Key};

/// The levels in one step: as many as keep the table within a GPU block's shared memory.
pub(crate) const fn step_levels(dims: usize) -> usize {
    [8, 4, 3][dims - 1]
}

/// The steps of one curve in `D` dimensions.
#[derive(Debug)]
pub struct Table<const D: usize> {
    pub(crate) steps: &'static Steps,
}

/// Long enough for any 13-bit index, which lets the compiler drop bounds checks.
const CAPACITY: usize = 1 << 13;

#[derive(Debug)]
pub(crate) struct Steps {
    forward: Box<[u16; CAPACITY]>,
    backward: Box<[u16; CAPACITY]>,
    len: usize,
}

/// How a cell's piece of the Hilbert curve is turned (Hamilton 2006, "Compact Hilbert indices"): the corner where it
/// enters, and by how many places its axes are rotated.
#[derive(Clone, Copy, Default, PartialEq)]
struct Orientation {
    entry: usize,
    rotation: usize,
}

impl Orientation {
    /// The digit of the child at `corner`, and that child's orientation.
    fn descend(self, corner: usize, dims: usize) -> (usize, Self) {
        let rotate_left = |bits: usize, by: usize| (bits << by | bits >> (dims - by)) & ((1 << dims) - 1);
        let gray = rotate_left(corner ^ self.entry, (dims - self.rotation) % dims);
        let digit = gray ^ gray >> 1 ^ gray >> 2;
        let (entry, axis) = match digit {
            0 => (0, 0),
            _ => {
                let even = (digit - 1) & !1;
                (even ^ even >> 1, (even + 1).trailing_ones() as usize % dims)
            }
        };
        let entry = self.entry ^ rotate_left(entry, self.rotation);
        (digit, Self { entry, rotation: (self.rotation + axis + 1) % dims })
    }
}

impl Steps {
    fn new(curve: Curve, dims: usize) -> Self {
        let levels = step_levels(dims);
        let width = dims * levels;
        let mut steps = Self { forward: Box::new([0; CAPACITY]), backward: Box::new([0; CAPACITY]), len: 0 };
        let mut states = vec![Orientation::default()];
        while steps.len < states.len() << width {
            let (state, packed) = (steps.len >> width, steps.len % (1 << width));
            let (mut digits, mut orientation) = (0, states[state]);
            for level in (0..levels).rev() {
                let corner = (0..dims).map(|axis| (packed >> (axis * levels + level) & 1) << axis).sum();
                let digit;
                (digit, orientation) = match curve {
                    Curve::Hilbert => orientation.descend(corner, dims),
                    Curve::Morton => (corner, orientation),
                };
                digits = digits << dims | digit;
            }
            let next = states.iter().position(|&known| known == orientation).unwrap_or_else(|| {
                states.push(orientation);
                states.len() - 1
            });
            steps.forward[steps.len] = (next << width | digits) as u16;
            steps.backward[state << width | digits] = (next << width | packed) as u16;
            steps.len += 1;
        }
        steps
    }
}

impl<const D: usize> Table<D> {
    const LEVELS: usize = step_levels(D);
    const STEP_MASK: usize = (1 << (D * Self::LEVELS)) - 1;

    /// The table of `curve`, built on first use.
    pub fn of(curve: Curve) -> Self {
        const { assert!(D >= 1 && D <= 3, "curves have 1 to 3 dimensions") };
        static BUILT: [[OnceLock<Steps>; 3]; 2] = [const { [const { OnceLock::new() }; 3] }; 2];
        Self { steps: BUILT[curve as usize][D - 1].get_or_init(|| Steps::new(curve, D)) }
    }

    /// The entries that encode.
    pub fn entries(&self) -> &'static [u16] {
        &self.steps.forward[..self.steps.len]
    }

    /// For each step, coarsest first: the levels that it covers, and the levels below those.
    #[inline(always)]
    fn plan<K: Key>() -> impl Iterator<Item = (usize, usize)> {
        let total = K::levels(D) as usize;
        (0..total.div_ceil(Self::LEVELS)).map(move |step| {
            let left = total - step * Self::LEVELS;
            (left.min(Self::LEVELS), left.saturating_sub(Self::LEVELS))
        })
    }

    /// The key of a cell whose coordinates are in range.
    #[inline(always)]
    pub fn encode<K: Key>(&self, cell: [K; D]) -> K {
        self.encode_many(&cell.map(|coordinate| [coordinate]))[0]
    }

    /// The keys of `N` cells, given axis by axis. One key is a chain of lookups that each wait for the last, so the
    /// cells take each step together: their lookups overlap, and the arithmetic around them vectorizes.
    #[inline(always)]
    pub(crate) fn encode_many<K: Key, C: Key, const N: usize>(&self, cells: &[[C; N]; D]) -> [K; N] {
        if D == 1 {
            return cells[0].map(|cell| num_traits::cast(cell).unwrap_or(K::zero()));
        }
        let (mut keys, mut entries, step_mask) = ([K::zero(); N], [0_u32; N], Self::STEP_MASK as u32);
        for (levels, below) in Self::plan::<K>() {
            let unused = Self::LEVELS - levels;
            for (i, entry) in entries.iter_mut().enumerate() {
                let bits = |axis: usize| (cells[axis][i] >> below).low_bits() as u32 & ((1 << levels) - 1);
                *entry = (0..D)
                    .fold(*entry & !step_mask, |index, axis| index | bits(axis) << (unused + axis * Self::LEVELS));
            }
            for entry in &mut entries {
                *entry = self.steps.forward[*entry as usize % CAPACITY].into();
            }
            for (key, entry) in keys.iter_mut().zip(&entries) {
                *key = *key << (D * levels) | K::from_u32((entry & step_mask) >> (D * unused));
            }
        }
        keys
    }

    /// The cell of a key that is in range.
    pub fn decode<K: Key>(&self, key: K) -> [K; D] {
        let (mut cell, mut entry) = ([K::zero(); D], 0);
        for (levels, below) in Self::plan::<K>() {
            let unused = Self::LEVELS - levels;
            let digits = ((key >> (D * below)).low_bits() & ((1 << (D * levels)) - 1)) << (D * unused);
            entry = self.steps.backward[(entry & !Self::STEP_MASK | digits) % CAPACITY] as usize;
            for (axis, coordinate) in cell.iter_mut().enumerate() {
                let bits = entry >> (axis * Self::LEVELS + unused) & ((1 << levels) - 1);
                *coordinate = *coordinate << levels | K::from_u32(bits as u32);
            }
        }
        cell
    }
}
