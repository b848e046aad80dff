//! What each mask means. A check returns a description of the first tile or pair that breaks its rule.
//!
//! Where a check takes a `radius`, a bit must be set if two atoms of the tile are within it, and clear if none are within
//! it and the `rounding` together. In between it may be either.

use nearkin_kernels::Real;

use super::pairs::{AtomPair, PairKey, System, key};
use crate::inspect::{Contents, Tile};

type Verdict = Result<(), String>;

macro_rules! require {
    ($holds:expr, $($message:tt)*) => {
        if !$holds {
            return Err(format!($($message)*));
        }
    };
}

/// The pair that a bit of the tile's `live` stands for, unless it has padding.
fn pair_at(contents: &Contents, tile: &Tile, bit: usize) -> Option<PairKey> {
    let (i, j) = (8 * tile.cluster as usize + bit / 4, 4 * tile.quad as usize + bit % 4);
    let atoms = [*contents.order.get(i)?, *contents.order.get(j)?];
    Some(key(atoms, [0, 1, 2].map(|k| tile.shift[k] - contents.wraps[j][k] + contents.wraps[i][k])))
}

fn live_pairs<'a>(contents: &'a Contents, tile: &'a Tile) -> impl Iterator<Item = Option<PairKey>> + 'a {
    (0..32).filter(|bit| tile.live >> bit & 1 == 1).map(|bit| pair_at(contents, tile, bit))
}

fn distance<T: Real>(system: &System<T>, ([i, j], shift): PairKey) -> f64 {
    system.domain.distance(system.positions[i as usize], system.positions[j as usize], shift)
}

/// Whether `is_set` is right for this tile. Dead pairs count here, as pruning ignores exclusions.
fn is_right<T: Real>(system: &System<T>, contents: &Contents, tile: &Tile, is_set: bool, reach: [f64; 2]) -> bool {
    let mut distances = (0..32).filter_map(|bit| pair_at(contents, tile, bit)).map(|pair| distance(system, pair));
    let [radius, rounding] = reach;
    if is_set { distances.any(|r| r <= radius + rounding) } else { distances.all(|r| r >= radius) }
}

/// The live pairs of the inner tiles that are within the cutoff, sorted: those that the list computes.
pub fn listed_pairs<T: Real>(system: &System<T>, contents: &Contents) -> Vec<PairKey> {
    let inner = contents.tiles.iter().filter(|tile| tile.is_inner);
    let live = inner.flat_map(|tile| live_pairs(contents, tile)).flatten();
    let mut listed: Vec<_> = live.filter(|&pair| distance(system, pair) < system.cutoff).collect();
    listed.sort_unstable();
    listed
}

/// After a build and before a prune: each atom has one slot, and each pair `within_outer` is live in exactly one tile
/// or, if excluded, in none. No pair is live twice, has padding, or is an atom with itself. Every tile is in both masks.
pub fn check_built(contents: &Contents, count: usize, within_outer: &[AtomPair]) -> Verdict {
    let mut atoms = contents.order.clone();
    atoms.sort_unstable();
    require!(atoms.into_iter().eq(0..count as u32), "the slots have the atoms {:?}", contents.order);

    let mut live = Vec::new();
    for tile in &contents.tiles {
        require!(tile.is_outer && tile.is_inner, "{tile:?} is pruned");
        for pair in live_pairs(contents, tile) {
            let pair @ ([i, j], shift) = pair.ok_or_else(|| format!("padding is live in {tile:?}"))?;
            require!(i != j || shift != [0; 3], "atom {i} is live with itself in {tile:?}");
            live.push(pair);
        }
    }
    live.sort_unstable();
    for twins in live.windows(2) {
        require!(twins[0] != twins[1], "{:?} is live twice", twins[0]);
    }
    for pair in within_outer {
        let is_live = live.binary_search(&pair.key()).is_ok();
        require!(is_live != pair.is_excluded, "{pair:?} is {}", if is_live { "live" } else { "in no tile" });
    }
    Ok(())
}

/// Each tile before and after a prune, which changes nothing but its two bits.
fn matched([before, after]: [&Contents; 2]) -> Result<impl Iterator<Item = (&Tile, &Tile)>, String> {
    let rest = |tile: &Tile| Tile { is_outer: false, is_inner: false, ..*tile };
    require!(before.order == after.order, "a prune has moved atoms between slots");
    require!(before.tiles.iter().map(rest).eq(after.tiles.iter().map(rest)), "a prune has changed the built tiles");
    Ok(before.tiles.iter().zip(&after.tiles))
}

/// Between the two `lists`, the tiles of the outer mask were tested against both radii, and the others stayed out.
pub fn check_fresh_prune<T: Real>(
    system: &System<T>,
    lists: [&Contents; 2],
    [inner, outer]: [f64; 2],
    rounding: f64,
) -> Verdict {
    for (before, after) in matched(lists)? {
        require!(after.is_outer || !after.is_inner, "{after:?} is inner but not outer");
        require!(before.is_outer || !after.is_outer, "{after:?} has come back");
        for (is_set, radius) in [(after.is_outer, outer), (after.is_inner, inner)] {
            let holds = !before.is_outer || is_right(system, lists[1], after, is_set, [radius, rounding]);
            require!(holds, "{after:?} has the wrong bit for the radius {radius}");
        }
    }
    Ok(())
}

/// Between the two `lists`, the outer tiles of this part that were not inner were tested against the inner `radius`, and
/// no other bit changed. An entry's part is the remainder of its number.
pub fn check_rolling_prune<T: Real>(
    system: &System<T>,
    lists: [&Contents; 2],
    [part, parts]: [usize; 2],
    radius: f64,
    rounding: f64,
) -> Verdict {
    for (before, after) in matched(lists)? {
        if before.entry % parts == part && before.is_outer && !before.is_inner {
            let holds = after.is_outer && is_right(system, lists[1], after, after.is_inner, [radius, rounding]);
            require!(holds, "{after:?} has the wrong bits after part {part} of {parts}");
        } else {
            require!(before == after, "part {part} of {parts} has changed {before:?} to {after:?}");
        }
    }
    Ok(())
}
