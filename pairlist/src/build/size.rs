//! A lower bound on the size of a list whose radius spans many cells, so that one too large is refused at once.

use nearkin_kernels::{Error, Real, Result};
use nearkin_sfc::space::length;

use crate::state::ListState;
use crate::state::boxes::Boxes;
use crate::state::layout::{MAX_ITEMS, QUAD, QUADS, bytes_of};

/// With fewer images than this, a search finds out soon enough by itself.
const MANY_IMAGES: f64 = 1000.0;
/// The CPU's tasks hold a copy of the list, in arrays that grow by a quarter.
const COPIES_ON_CPU: f64 = 2.25;

/// Fails if the tiles of `state`, whose `boxes` are written, cannot fit its device. It waits if there are many images.
pub(crate) fn check_room<T: Real>(state: &ListState<T>, boxes: &Boxes<T>) -> Result<()> {
    let (lattice, outer) = (&state.lattice, state.radii.outer);
    if lattice.least_images(outer) < MANY_IMAGES {
        return Ok(());
    }
    // Along open axes, two atoms may be as far apart as the box of them all is wide.
    let root = boxes.nodes.read_one(0)?;
    let is_open_somewhere = lattice.inverse_height.contains(&0.0);
    let sides = [0, 1, 2].map(|k| root.hi.position[k].into() - root.lo.position[k].into());
    let across = if is_open_somewhere { (length(sides) / outer).min(1.0) } else { 0.0 };
    let images = lattice.least_images(outer * (1.0 - across * across).sqrt());

    // Each super-cluster meets every later quad in all those images, and its own in half of them.
    let (count, quads) = (state.atoms.super_clusters(), state.atoms.count.div_ceil(QUAD));
    let bytes_from = |super_cluster: usize| {
        let items = quads.saturating_sub(super_cluster * QUADS);
        bytes_of(items.div_ceil(MAX_ITEMS), items, 0) as f64
    };
    let one_copy = 0.5 * images * (0..count).map(|k| bytes_from(k) + bytes_from(k + 1)).sum::<f64>();
    let held = bytes_of(state.tiles.entries.capacity(), state.tiles.items.capacity(), 0) as f64;
    let copies = if state.device.is_cpu() { COPIES_ON_CPU } else { 1.0 };
    if copies * (one_copy - held) <= state.device.available_memory()? as f64 {
        return Ok(());
    }
    Err(Error::out_of_memory((copies * one_copy) as u128, &state.device))
}
