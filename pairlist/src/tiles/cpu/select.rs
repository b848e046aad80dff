//! Turns an entry's items into a list of tiles for each cluster.
//!
//! The loops go cluster by cluster, so that a cluster's atoms stay in registers and no branch depends on a mask.

use fearless_simd::prelude::*;
use fearless_simd::u8x32;

use super::simd::{TileLanes, TileScalar, length2};
use crate::state::cpu::{HostList, minus};
use crate::state::layout::{CLUSTER, Entry, Item, MAX_ITEMS, PairMask, QUAD, QuadPoints};

const EACH_BYTE: u64 = u64::MAX / 0xff;

/// The numbers of a byte's set bits, a byte each, from the lowest.
static SET_BITS: [u64; 256] = {
    let (mut table, mut byte) = ([0; 256], 1_usize);
    while byte < 256 {
        table[byte] = table[byte & (byte - 1)] << 8 | byte.trailing_zeros() as u64;
        byte += 1;
    }
    table
};

/// Bit `bit` of each of eight bytes.
#[inline(always)]
fn bit_of_each(bytes: [u8; 8], bit: usize) -> u8 {
    ((u64::from_le_bytes(bytes) >> bit & EACH_BYTE).wrapping_mul(0x0102_0408_1020_4080) >> 56) as u8
}

/// A bit for each live pair of a tile.
#[inline(always)]
pub(crate) fn live_in_tile<S: Simd>(simd: S, mask: &PairMask, cluster: usize) -> u32 {
    let bit = u8x32::splat(simd, 1 << cluster);
    (u8x32::load_array_ref(simd, &mask.live_clusters) & bit).simd_eq(bit).to_bitmask() as u32
}

/// The items of an entry that have tiles to go over. They keep their order, and are indexed anew.
pub(crate) struct SelectedItems {
    pub len: usize,
    /// The first this many have a mask.
    pub masked: usize,
    /// The item with each index, counted within the entry.
    pub items: [u8; MAX_ITEMS],
    tiles: [u8; MAX_ITEMS + 8],
}

/// The indices of the selected items that have a tile with one cluster, ascending.
pub(crate) struct TileIndices {
    len: usize,
    indices: [u8; MAX_ITEMS + 8],
}

impl TileIndices {
    pub const EMPTY: Self = Self { len: 0, indices: [0; MAX_ITEMS + 8] };

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    /// A few past the end can be read too, and are still below `MAX_ITEMS`.
    #[inline(always)]
    pub fn get(&self, number: usize) -> usize {
        usize::from(self.indices[number]) % MAX_ITEMS
    }

    #[inline(always)]
    pub fn iter(&self) -> impl Iterator<Item = usize> {
        self.indices[..self.len].iter().map(|&index| usize::from(index) % MAX_ITEMS)
    }
}

impl SelectedItems {
    pub const EMPTY: Self = Self { len: 0, masked: 0, items: [0; MAX_ITEMS], tiles: [0; MAX_ITEMS + 8] };

    #[inline(always)]
    pub fn fill(&mut self, entry: &Entry, items: &[Item], tiles_of: impl Fn(&Item) -> u8) {
        let (mut len, mut masked) = (0, 0);
        for (number, item) in items.iter().enumerate() {
            let tiles = tiles_of(item);
            (self.items[len % MAX_ITEMS], self.tiles[len % MAX_ITEMS]) = (number as u8, tiles);
            len += usize::from(tiles != 0);
            masked = if number < entry.masked_items.into() { len } else { masked };
        }
        self.tiles[len..len + 8].fill(0);
        (self.len, self.masked) = (len, masked);
    }

    #[inline(always)]
    pub fn item(&self, index: usize) -> usize {
        self.items[index].into()
    }

    /// Lists the tiles of one cluster in `out`.
    #[inline(always)]
    pub fn indices<'a>(&self, cluster: usize, out: &'a mut TileIndices) -> &'a TileIndices {
        let (mut len, mut first) = (0, 0);
        for &tiles in &self.tiles.as_chunks::<8>().0[..self.len.div_ceil(8)] {
            let bits = bit_of_each(tiles, cluster);
            out.indices[len..len + 8].copy_from_slice(&(SET_BITS[usize::from(bits)] + first).to_le_bytes());
            (len, first) = (len + bits.count_ones() as usize, first + 8 * EACH_BYTE);
        }
        out.len = len;
        out
    }
}

/// The shifted atoms of one cluster, as vectors.
pub(crate) struct Cluster<T: TileScalar, L: TileLanes<T>> {
    lanes: L,
    /// Only the first `Self::VECTORS` are used.
    vectors: [[L::Vector; 3]; CLUSTER],
}

impl<T: TileScalar, L: TileLanes<T>> Cluster<T, L> {
    pub const VECTORS: usize = CLUSTER / L::ROWS;

    #[inline(always)]
    pub fn new(lanes: L, list: &HostList<T>, first_slot: usize, offset: [T; 3]) -> Self {
        let mut rows = [[[T::zero(); QUAD]; CLUSTER]; 3];
        for (row, point) in list.points[first_slot..first_slot + CLUSTER].iter().enumerate() {
            let [x, y, z] = minus(point.position, offset);
            (rows[0][row], rows[1][row], rows[2][row]) = ([x; QUAD], [y; QUAD], [z; QUAD]);
        }
        let ([xs, ys, zs], mut vectors) = (&rows, [[lanes.splat(0.0); 3]; CLUSTER]);
        for (k, vector) in vectors[..Self::VECTORS].iter_mut().enumerate() {
            *vector = [lanes.load(xs, k * L::ROWS), lanes.load(ys, k * L::ROWS), lanes.load(zs, k * L::ROWS)];
        }
        Self { lanes, vectors }
    }

    /// The squared distances in one vector of the tile with `quad`.
    #[inline(always)]
    pub fn distances2(&self, vector: usize, [xs, ys, zs]: &QuadPoints<T>) -> L::Vector {
        let (lanes, [x, y, z]) = (self.lanes, self.vectors[vector]);
        length2([lanes.repeat(xs) - x, lanes.repeat(ys) - y, lanes.repeat(zs) - z])
    }

    /// The least of each lane over the whole tile.
    #[inline(always)]
    pub fn least_distances2(&self, quad: &QuadPoints<T>) -> L::Vector {
        let mut least = self.distances2(0, quad);
        for vector in 1..Self::VECTORS {
            least = least.min(self.distances2(vector, quad));
        }
        least
    }
}
