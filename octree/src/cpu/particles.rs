//! The particles of a tree that sorts them itself. Mirrors `particles.cu`.

use nearkin_kernels::Real;
use nearkin_kernels::internal::Resident;
use nearkin_sfc::internal::{CellGrid, Table};
use nearkin_sfc::{Curve, Key};
use rayon::prelude::*;

use super::GRAIN;
use crate::layout::{INTERNAL, Link, NodeBox, Point};

pub(crate) fn gather_points<T: Real>(positions: Resident<T>, order: &[u32], points: &mut [Point<T>]) {
    let places = points.par_iter_mut().zip(order).with_min_len(4 * GRAIN);
    places.for_each(|(point, &i)| *point = Point::new(positions.get(i as usize), i));
}

/// Puts each particle's system in the first `levels` digits of its key.
pub(crate) fn prefix_systems<const D: usize>(keys: &mut [u64], systems: &[u32], levels: u32) {
    let (below, dropped) = (D as u32 * (u64::levels(D) - levels), D as u32 * levels);
    let particles = keys.par_iter_mut().zip(systems).with_min_len(16 * GRAIN);
    particles.for_each(|(key, &system)| *key = u64::from(system) << below | *key >> dropped);
}

/// Whether a leaf is over `crowd` particles that finer keys could tell apart.
fn is_crowded<T: Real>(node: &NodeBox<T>, crowd: u32) -> bool {
    node.hi.tag() != INTERNAL && node.hi.tag() > crowd && node.lo.position != node.hi.position
}

/// The sum of the squares of the crowded leaves' counts.
pub(crate) fn crowding<T: Real>(boxes: &[NodeBox<T>], crowd: u32) -> u64 {
    boxes.iter().filter(|node| is_crowded(node, crowd)).map(|node| u64::from(node.hi.tag()).pow(2)).sum()
}

/// As `rekey` of `particles.cu`.
pub(crate) fn rekey<T: Real, const D: usize>(
    links: &[Link],
    boxes: &[NodeBox<T>],
    points: &[Point<T>],
    crowd: u32,
    index_levels: u32,
    keys: &mut [u64],
) {
    let (levels, dims, table) = (u64::levels(D), D as u32, Table::<D>::of(Curve::Hilbert));
    keys.par_iter_mut().enumerate().with_min_len(GRAIN).for_each(|(i, key)| {
        let (mut node, mut prefix, mut prefix_levels) = (0, 0, 0);
        while links[node].first_child > 0 {
            let parent = links[node];
            let digit = *key >> (dims * (levels - parent.level - 1)) & ((1 << D) - 1);
            node = parent.first_child as usize + digit as usize;
            if links[node].particles().len() < parent.particles().len() {
                (prefix, prefix_levels) = (prefix << D | digit, prefix_levels + 1);
            }
        }
        let (leaf, link) = (&boxes[node], links[node]);
        let crowded = is_crowded(leaf, crowd);
        let tail: u64 = if crowded {
            let grid = CellGrid::new(leaf.lo.position.map(Into::into), leaf.hi.position.map(Into::into));
            table.encode(grid.cell(points[i].position))
        } else {
            *key << (dims * link.level) & ((1 << (dims * levels)) - 1)
        };
        if index_levels > 0 {
            (prefix, prefix_levels) = (if crowded { link.begin.into() } else { i as u64 }, index_levels);
        }
        *key = prefix << (dims * (levels - prefix_levels)) | tail >> (dims * prefix_levels);
    });
}
