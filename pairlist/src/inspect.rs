//! A list's tiles, spelled out on the host: for tests, and for loops of your own to compare with.

use nearkin_kernels::{Real, Result};

use crate::list::PairList;
use crate::state::layout::{CLUSTERS, PairMask, TILE};

/// A tile that the build found.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tile {
    /// Its atoms i are in the slots from eight times this.
    pub cluster: u32,
    /// Its atoms j are in the slots from four times this.
    pub quad: u32,
    /// The shift of a pair, as the caller's positions need it, is this less j's wrap and plus i's.
    pub shift: [i32; 3],
    /// Whether it is in the outer mask.
    pub is_outer: bool,
    /// Whether it is in the inner mask.
    pub is_inner: bool,
    /// Bit `4 * i + j` is set if that pair is computed: it is in the list's half, not excluded, and has no padding.
    pub live: u32,
    /// The entry that holds it, which decides its part.
    pub entry: usize,
}

/// All of a list.
#[derive(Clone, Debug)]
pub struct Contents {
    /// The atom in each slot, without the padding.
    pub order: Vec<u32>,
    /// The cell vectors taken off the latest position in each slot.
    pub wraps: Vec<[i32; 3]>,
    /// Sorted.
    pub tiles: Vec<Tile>,
}

/// Copies the list to the host.
pub fn contents<T: Real>(list: &mut PairList<T>) -> Result<Contents> {
    list.check()?;
    let (atoms, found) = (&list.state.atoms, &list.state.tiles);
    let order = atoms.order.to_vec()?[..atoms.count].to_vec();
    let wraps = atoms.wraps.to_vec()?[..atoms.count].iter().map(|wrap| wrap.shift).collect();
    let entries = if atoms.count == 0 { Vec::new() } else { found.entries.to_vec()? };
    let (items, masks, mut tiles) = (found.items.to_vec()?, found.masks.to_vec()?, Vec::new());
    for (number, entry) in entries.iter().enumerate() {
        for (k, item) in items[entry.first_item as usize..][..entry.items.into()].iter().enumerate() {
            let mask =
                if k < entry.masked_items.into() { masks[entry.first_mask as usize + k] } else { PairMask::ALL_LIVE };
            tiles.extend((0..CLUSTERS as u32).filter(|cluster| item.built >> cluster & 1 == 1).map(|cluster| Tile {
                cluster: entry.super_cluster * CLUSTERS as u32 + cluster,
                quad: item.quad,
                shift: entry.shift,
                is_outer: item.outer >> cluster & 1 == 1,
                is_inner: item.inner >> cluster & 1 == 1,
                live: (0..TILE).map(|pair| u32::from(mask.live_clusters[pair] >> cluster & 1) << pair).sum(),
                entry: number,
            }));
        }
    }
    tiles.sort_unstable();
    Ok(Contents { order, wraps, tiles })
}
