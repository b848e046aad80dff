//! A lower bound on the size of a list whose radius spans many cells, so that one too large is refused at once.

use std::f64::consts::PI;

use nearkin_kernels::{Error, Real, Result};
use nearkin_sfc::space::{Lattice, length};

use super::boxes::Boxes;
use crate::state::ListState;
use crate::state::layout::{Entry, Item, MAX_ITEMS, QUAD, SUPER_CLUSTER};

/// With fewer images than this, a search finds out soon enough by itself.
const MANY_IMAGES: f64 = 1000.0;
/// The CPU's tasks hold a copy of the list, in arrays that grow by a quarter.
const COPIES_ON_CPU: f64 = 2.25;

/// The fewest lattice points that a ball of this radius holds, wherever in the lattice's span its center is.
///
/// No point of the span is farther from the lattice than half of a box's diagonal with the basis's lengths. So the
/// cells around the points in the ball cover one that is smaller by that much.
fn fewest_images(lattice: &Lattice, radius: f64) -> f64 {
    let basis = [[1, 0, 0], [0, 1, 0], [0, 0, 1]].map(|image| lattice.offset(lattice.shift_of(image)));
    let covered = (radius - 0.5 * length(basis.map(length))).max(0.0);
    let periodic: Vec<_> = basis.into_iter().filter(|&vector| vector != [0.0; 3]).collect();
    let in_radii = |k: usize| periodic[k].map(|x| x / covered);
    let cross = |a: [f64; 3], b: [f64; 3]| [(1, 2), (2, 0), (0, 1)].map(|(p, q)| a[p] * b[q] - a[q] * b[p]);
    match periodic.len() {
        _ if covered == 0.0 => 0.0,
        1 => 2.0 / length(in_radii(0)),
        2 => PI / length(cross(in_radii(0), in_radii(1))),
        3 => {
            let (normal, third) = (cross(in_radii(0), in_radii(1)), in_radii(2));
            4.0 / 3.0 * PI / (0..3).map(|k| normal[k] * third[k]).sum::<f64>().abs()
        }
        _ => 0.0,
    }
}

/// Fails if the tiles of `state`, whose `boxes` are written, cannot fit its device. It waits if there are many images.
pub(crate) fn check_room<T: Real>(state: &ListState<T>, boxes: &Boxes<T>) -> Result<()> {
    let (lattice, outer) = (&state.lattice, state.radii.outer);
    if fewest_images(lattice, outer) < MANY_IMAGES {
        return Ok(());
    }
    // Along open axes, two atoms may be as far apart as the box of them all is wide.
    let root = boxes.nodes.read_one(0)?;
    let is_open_somewhere = lattice.inverse_height.contains(&0.0);
    let sides = [0, 1, 2].map(|k| root.hi.position[k].into() - root.lo.position[k].into());
    let across = if is_open_somewhere { (length(sides) / outer).min(1.0) } else { 0.0 };
    let images = fewest_images(lattice, outer * (1.0 - across * across).sqrt());

    // Each super-cluster meets every later quad in all those images, and its own in half of them.
    let (count, quads) = (state.atoms.super_clusters(), state.atoms.count.div_ceil(QUAD));
    let bytes_from = |super_cluster: usize| {
        let items = quads.saturating_sub(super_cluster * SUPER_CLUSTER / QUAD);
        (items * size_of::<Item>() + items.div_ceil(MAX_ITEMS) * size_of::<Entry>()) as f64
    };
    let one_copy = 0.5 * images * (0..count).map(|k| bytes_from(k) + bytes_from(k + 1)).sum::<f64>();
    let held =
        (state.tiles.items.capacity() * size_of::<Item>() + state.tiles.entries.capacity() * size_of::<Entry>()) as f64;
    let copies = if state.device.is_cpu() { COPIES_ON_CPU } else { 1.0 };
    if copies * (one_copy - held) <= state.device.available_memory()? as f64 {
        return Ok(());
    }
    Err(Error::out_of_memory((copies * one_copy) as u128, &state.device))
}
