//! Turns pair masks into terms that the inner loop adds to its squared distances, so that it needs no branch for them.

use fearless_simd::prelude::*;

use super::inner::AHEAD;
use crate::state::layout::{CLUSTER, MAX_ITEMS, PairMask, QUAD};
use crate::tiles::cpu::select::{SelectedItems, TileIndices, live_in_tile};
use crate::tiles::cpu::simd::{TileLanes, TileScalar};

/// The number that has these as its lowest bits.
#[inline(always)]
fn with_bits<T: TileScalar>(bits: u32) -> T {
    if size_of::<T>() == 4 { bytemuck::cast(bits) } else { bytemuck::cast(u64::from(bits)) }
}

/// The tiles of one cluster that have a mask. They are its first.
pub(super) struct MaskedTiles<T: TileScalar, L: TileLanes<T>> {
    lanes: L,
    len: usize,
    /// Each tile's bits for its live pairs, in a number as wide as a lane.
    live: [T; MAX_ITEMS],
    /// All zeros from `len` on.
    dead: [L::Vector; MAX_ITEMS + AHEAD],
    /// The bit of each pair of a tile.
    pair_bits: [[T; QUAD]; CLUSTER],
}

impl<T: TileScalar, L: TileLanes<T>> MaskedTiles<T, L> {
    #[inline(always)]
    pub fn new(lanes: L) -> Self {
        let pair_bits = std::array::from_fn(|i| std::array::from_fn(|j| with_bits(1 << (i * QUAD + j))));
        Self { lanes, len: 0, live: [T::zero(); MAX_ITEMS], dead: [lanes.splat(0.0); MAX_ITEMS + AHEAD], pair_bits }
    }

    #[inline(always)]
    pub fn read(&mut self, masks: &[PairMask], selected: &SelectedItems, (cluster, indices): (usize, &TileIndices)) {
        let mut len = 0;
        for index in indices.iter() {
            if index >= selected.masked {
                break;
            }
            self.live[len] = with_bits(live_in_tile(self.lanes.simd(), &masks[selected.item(index)], cluster));
            len += 1;
        }
        for dead in &mut self.dead[len..self.len.max(len)] {
            *dead = self.lanes.splat(0.0);
        }
        self.len = len;
    }

    /// For the rows of these `members` of the cluster: NaN in each tile's lanes that are not live, and zero in the
    /// others. The tiles with no mask follow.
    #[inline(always)]
    pub fn dead_lanes(&mut self, members: &[u8]) -> &[L::Vector; MAX_ITEMS + AHEAD] {
        let (lanes, mut rows) = (self.lanes, [[T::zero(); QUAD]; CLUSTER / 2]);
        for row in 0..L::ROWS {
            rows[row] = self.pair_bits[usize::from(members[row]) % CLUSTER];
        }
        let (pair_bits, zero, nan) = (lanes.load(&rows, 0).to_bits(), lanes.splat(0.0), lanes.splat(f64::NAN));
        for (dead, &live) in self.dead.iter_mut().zip(&self.live[..self.len]) {
            let live = L::Vector::splat(lanes.simd(), live).to_bits() & pair_bits;
            *dead = live.simd_eq(zero.to_bits()).select(nan, zero);
        }
        &self.dead
    }
}
