//! Gathering the sorted particles, and giving crowded leaves finer keys, on all cores.

use nearkin_kernels::data::{Resident, StatusRecord};
use nearkin_kernels::host::tasks::try_chunks;
use nearkin_kernels::{Buffer, Real, Result};
use nearkin_sfc::curve::CellGrid;
use nearkin_sfc::{Curve, Key};
use rayon::prelude::*;

use super::crowding::CrowdingStatus;
use crate::layout::{INTERNAL_NODE, Link, NodeBox, Point};
use crate::storage::GRAIN;
use crate::walk::cpu::HostTree;

pub(super) fn gather_points<T: Real>(
    positions: Resident<T>,
    order: &Buffer<u32>,
    points: &mut [Point<T>],
) -> Result<()> {
    let (task, order) = (&order.device().task(points.len()), order.as_slice()?);
    try_chunks(points, 4 * GRAIN, &move |first, points| {
        for (point, &i) in points.iter_mut().zip(&order[first..]) {
            *point = Point::new(positions.get(i as usize), i);
        }
        task.advance(points.len())
    })
}

/// Puts each particle's system in the first `levels` digits of its key.
pub(super) fn prefix_systems<const D: usize>(keys: &mut [u64], systems: &[u32], levels: u32) {
    let (below, dropped) = (D as u32 * (u64::levels(D) - levels), D as u32 * levels);
    let particles = keys.par_iter_mut().zip(systems).with_min_len(16 * GRAIN);
    particles.for_each(|(key, &system)| *key = u64::from(system) << below | *key >> dropped);
}

fn is_large_leaf<T: Real>(node: &NodeBox<T>, limit: u32) -> bool {
    node.hi.tag() != INTERNAL_NODE && node.hi.tag() > limit
}

/// Whether a leaf is over `limit` particles that finer keys could tell apart.
fn is_crowded<T: Real>(node: &NodeBox<T>, limit: u32) -> bool {
    is_large_leaf(node, limit) && node.lo.position != node.hi.position
}

/// Of the leaves with over `limit` particles, in a tree that was built from `keys`.
pub(super) fn crowding<T: Real, const D: usize>(tree: &HostTree<T>, keys: &[u64], limit: u32) -> CrowdingStatus {
    let of_leaf = |leaf: &NodeBox<T>| {
        let pairs = u64::from(leaf.hi.tag()).pow(2);
        if !is_crowded(leaf, limit) {
            return CrowdingStatus { coincident_pairs: pairs, ..CrowdingStatus::FRESH };
        }
        let is_long = 2 * descend::<D>(tree.links, &[], keys[leaf.lo.tag() as usize]).2 > u64::levels(D);
        CrowdingStatus { pairs, pairs_on_long_paths: if is_long { pairs } else { 0 }, coincident_pairs: 0 }
    };
    let add = |a: CrowdingStatus, b: CrowdingStatus| CrowdingStatus {
        pairs: a.pairs + b.pairs,
        pairs_on_long_paths: a.pairs_on_long_paths + b.pairs_on_long_paths,
        coincident_pairs: a.coincident_pairs + b.coincident_pairs,
    };
    let nodes = tree.boxes.par_iter().with_min_len(16 * GRAIN);
    nodes.filter(|node| is_large_leaf(node, limit)).map(of_leaf).reduce(|| CrowdingStatus::FRESH, add)
}

/// Marks the nodes that have a leaf of over `limit` particles below them, or more than `room` levels.
pub(super) fn mark_above_subtrees<const D: usize>(links: &[Link], limit: u32, room: u32, is_above: &mut [u8]) {
    // The marks start as heights, in which such a leaf counts as too high.
    for node in (0..is_above.len()).rev() {
        let of_leaf = if links[node].particles().len() > limit as usize { u8::MAX } else { 0 };
        is_above[node] = is_above[links[node].children(D)].iter().max().map_or(of_leaf, |most| most.saturating_add(1));
    }
    is_above.iter_mut().for_each(|height| *height = u8::from(u32::from(*height) > room));
}

/// The leaf of a key, or its first node that is not above the subtrees, if those are marked. With it comes its path
/// without the levels that do not branch: the digits, and how many they are.
fn descend<const D: usize>(links: &[Link], is_above: &[u8], key: u64) -> (usize, u64, u32) {
    let (mut node, mut path, mut path_levels) = (0, 0, 0);
    while links[node].first_child > 0 && is_above.get(node) != Some(&0) {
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
pub(super) fn rekey<T: Real, const D: usize>(
    &HostTree { links, boxes, .. }: &HostTree<T>,
    points: &Buffer<Point<T>>,
    limit: u32,
    (index_levels, is_above): (u32, &[u8]),
    keys: &mut [u64],
) -> Result<()> {
    let (task, points) = (points.device().task(keys.len()), points.as_slice()?);
    let (levels, dims, table) = (u64::levels(D), D as u32, Curve::Hilbert.table::<D>());
    try_chunks(keys, 4 * GRAIN, &|first, keys| {
        let mut done = 0;
        while done < keys.len() {
            let (node, path, path_levels) = descend::<D>(links, is_above, keys[done]);
            let (leaf, link) = (&boxes[node], links[node]);
            let grid = is_crowded(leaf, limit)
                .then(|| CellGrid::new(leaf.lo.position.map(Into::into), leaf.hi.position.map(Into::into)));
            let end = keys.len().min(link.end as usize - first);
            let (prefix, prefix_levels) =
                if index_levels > 0 { (link.begin.into(), index_levels) } else { (path, path_levels) };
            for (key, i) in keys[done..end].iter_mut().zip(first + done..) {
                let tail: u64 = match &grid {
                    Some(grid) => table.encode(grid.cell(points[i].position)),
                    None => *key << (dims * link.level) & ((1 << (dims * levels)) - 1),
                };
                *key = prefix << (dims * (levels - prefix_levels)) | tail >> (dims * prefix_levels);
            }
            done = end;
        }
        task.advance(keys.len())
    })
}
