//! A curve as a state machine that takes several levels in one step.
//!
//! A step reads [`STEP_LEVELS`] bits of each coordinate, packed with x lowest, and writes as many digits. An entry
//! holds the next state above the digits, so the next index is that entry with new coordinates in its low bits.

use std::sync::OnceLock;

use nearkin_kernels::source::shared;

use super::key::Key;

shared! {
    pub(super) header STEPS = "nearkin-sfc/curve/table.rs", [];

    /// The levels in one step, in one to three dimensions: as many as keep the table within a block's shared memory.
    const STEP_LEVELS: [usize; 3] = [8, 4, 3];
}

/// The steps of one curve in `D` dimensions.
#[derive(Debug)]
pub struct CurveTable<const D: usize> {
    steps: &'static Steps,
}

/// Long enough for any 13-bit index, which lets the compiler drop bounds checks.
const CAPACITY: usize = 1 << 13;

#[derive(Debug)]
struct Steps {
    forward: Box<[u16; CAPACITY]>,
    backward: Box<[u16; CAPACITY]>,
    len: usize,
}

/// How a cell's piece of the Hilbert curve is turned (Hamilton 2006, "Compact Hilbert indices"): the corner where it
/// enters, and by how many steps its axes are rotated.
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

#[inline(always)]
fn low_bits<K: Key>(key: K) -> usize {
    key.as_()
}

impl Steps {
    /// `descend` defines the curve, as [`Orientation::descend`] does Hilbert's.
    fn new(dims: usize, descend: fn(Orientation, usize, usize) -> (usize, Orientation)) -> Self {
        let levels = STEP_LEVELS[dims - 1];
        let width = dims * levels;
        let mut steps = Self { forward: Box::new([0; CAPACITY]), backward: Box::new([0; CAPACITY]), len: 0 };
        let mut states = vec![Orientation::default()];
        while steps.len < states.len() << width {
            let (state, packed) = (steps.len >> width, steps.len % (1 << width));
            let (mut digits, mut orientation) = (0, states[state]);
            for level in (0..levels).rev() {
                let corner = (0..dims).map(|axis| (packed >> (axis * levels + level) & 1) << axis).sum();
                let digit;
                (digit, orientation) = descend(orientation, corner, dims);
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

impl<const D: usize> CurveTable<D> {
    const LEVELS: usize = STEP_LEVELS[D - 1];
    const STEP_MASK: usize = (1 << (D * Self::LEVELS)) - 1;

    pub(super) fn hilbert() -> Self {
        static BUILT: [OnceLock<Steps>; 3] = [const { OnceLock::new() }; 3];
        Self { steps: BUILT[D - 1].get_or_init(|| Steps::new(D, Orientation::descend)) }
    }

    pub(super) fn morton() -> Self {
        static BUILT: [OnceLock<Steps>; 3] = [const { OnceLock::new() }; 3];
        Self { steps: BUILT[D - 1].get_or_init(|| Steps::new(D, |unturned, corner, _| (corner, unturned))) }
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
                let bits = |axis: usize| low_bits(cells[axis][i] >> below) as u32 & ((1 << levels) - 1);
                *entry = (0..D)
                    .fold(*entry & !step_mask, |index, axis| index | bits(axis) << (unused + axis * Self::LEVELS));
            }
            for entry in &mut entries {
                *entry = self.steps.forward[*entry as usize % CAPACITY].into();
            }
            for (key, entry) in keys.iter_mut().zip(&entries) {
                *key = *key << (D * levels) | ((entry & step_mask) >> (D * unused)).into();
            }
        }
        keys
    }

    /// The cell of a key that is in range.
    pub fn decode<K: Key>(&self, key: K) -> [K; D] {
        let (mut cell, mut entry) = ([K::zero(); D], 0);
        for (levels, below) in Self::plan::<K>() {
            let unused = Self::LEVELS - levels;
            let digits = (low_bits(key >> (D * below)) & ((1 << (D * levels)) - 1)) << (D * unused);
            entry = self.steps.backward[(entry & !Self::STEP_MASK | digits) % CAPACITY] as usize;
            for (axis, coordinate) in cell.iter_mut().enumerate() {
                let bits = entry >> (axis * Self::LEVELS + unused) & ((1 << levels) - 1);
                *coordinate = *coordinate << levels | (bits as u32).into();
            }
        }
        cell
    }
}
