//! The particles of a tree that sorts them itself. Mirrors `particles.cu`.

use nearkin_kernels::Real;
use nearkin_kernels::internal::Resident;
use nearkin_sfc::internal::{CellGrid, Table};
use nearkin_sfc::{Curve, Key};
use rayon::prelude::*;

use super::GRAIN;
use crate::layout::{INTERNAL, Link, NodeBox, Point};

pub(crate) fn gather_points<T: Real>(positions: Resident<T>, order: &[u32], points: &mut [Point<T>]) {
    points.par_chunks_mut(4 * GRAIN).zip(order.par_chunks(4 * GRAIN)).for_each(move |(points, order)| {
        for (point, &i) in points.iter_mut().zip(order) {
            *point = Point::new(positions.get(i as usize), i);
        }
    });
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
    let nodes = boxes.par_iter().with_min_len(16 * GRAIN);
    nodes.filter(|node| is_crowded(node, crowd)).map(|node| u64::from(node.hi.tag()).pow(2)).sum()
}

/// The leaf of a key, and its path without the levels that do not branch: the digits, and how many they are.
fn descend<const D: usize>(links: &[Link], key: u64) -> (usize, u64, u32) {
    let (mut node, mut path, mut path_levels) = (0, 0, 0);
    while links[node].first_child > 0 {
        let parent = links[node];
        let digit = key >> (D as u32 * (u64::levels(D) - parent.level - 1)) & ((1 << D) - 1);
        node = parent.first_child as usize + digit as usize;
        if links[node].particles().len() < parent.particles().len() {
            (path, path_levels) = (path << D | digit, path_levels + 1);
        }
    }
    (node, path, path_levels)
}

/// As `rekey` of `particles.cu`, but it descends once for each leaf of a task.
pub(crate) fn rekey<T: Real, const D: usize>(
    links: &[Link],
    boxes: &[NodeBox<T>],
    points: &[Point<T>],
    crowd: u32,
    index_levels: u32,
    keys: &mut [u64],
) {
    let (levels, dims, table) = (u64::levels(D), D as u32, Table::<D>::of(Curve::Hilbert));
    keys.par_chunks_mut(4 * GRAIN).enumerate().for_each(|(chunk, keys)| {
        let (first, mut done) = (chunk * 4 * GRAIN, 0);
        while done < keys.len() {
            let (node, path, path_levels) = descend::<D>(links, keys[done]);
            let (leaf, link) = (&boxes[node], links[node]);
            let grid = is_crowded(leaf, crowd)
                .then(|| CellGrid::new(leaf.lo.position.map(Into::into), leaf.hi.position.map(Into::into)));
            let end = keys.len().min(link.end as usize - first);
            for (key, i) in keys[done..end].iter_mut().zip(first + done..) {
                let (tail, index): (u64, u64) = match &grid {
                    Some(grid) => (table.encode(grid.cell(points[i].position)), link.begin.into()),
                    None => (*key << (dims * link.level) & ((1 << (dims * levels)) - 1), i as u64),
                };
                let (prefix, prefix_levels) =
                    if index_levels > 0 { (index, index_levels) } else { (path, path_levels) };
                *key = prefix << (dims * (levels - prefix_levels)) | tail >> (dims * prefix_levels);
            }
            done = end;
        }
    });
}
