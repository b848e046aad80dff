//! Cuts the curve into super-clusters, those into compact clusters and quads, and puts boxes around them.
//! Every device gets the same slots.

use std::array::from_fn;

use nearkin_kernels::host::DisjointSlice;
use nearkin_kernels::{Buffer, Real, Result};
use nearkin_octree::layout::{Link, NodeBox, Point};
use nearkin_sfc::space::{Corners, join};

use crate::state::ListState;
use crate::state::boxes::{Boxes, COORDINATE_STEPS};
use crate::state::layout::{QUAD, SUPER_CLUSTER};
use crate::tiles::cpu::tasks::{for_slots, try_slots};

#[derive(Clone, Copy, Default)]
struct ClusterMember {
    steps: [u16; 3],
    /// Its index along the curve, within the super-cluster.
    source: u16,
}

fn box_of<T: Real>(points: &[Point<T>]) -> Corners<T> {
    join(points.iter().map(|point| [point.position; 2]))
}

fn count_steps<T: Real>(points: &[Point<T>], members: &mut [ClusterMember]) {
    let [lo, hi] = box_of(points);
    // Halves cannot overflow.
    let half_from_lo = |to: [T; 3], k: usize| to[k].into() * 0.5 - lo[k].into() * 0.5;
    let longest = half_from_lo(hi, 0).max(half_from_lo(hi, 1)).max(half_from_lo(hi, 2));
    let along =
        |half: f64| if longest > 0.0 { ((half / longest).clamp(0.0, 1.0) * COORDINATE_STEPS) as u16 } else { 0 };
    for (source, (point, member)) in (0..).zip(points.iter().zip(members)) {
        *member = ClusterMember { steps: from_fn(|k| along(half_from_lo(point.position, k))), source };
    }
}

/// The axis along which these members have the largest variance; the first among equals.
fn widest_axis(members: &[ClusterMember]) -> usize {
    let (mut sums, mut squares) = ([0; 3], [0; 3]);
    for member in members {
        for (k, steps) in member.steps.into_iter().map(u64::from).enumerate() {
            (sums[k], squares[k]) = (sums[k] + steps, squares[k] + steps * steps);
        }
    }
    let [x, y, z] = from_fn(|k| members.len() as u64 * squares[k] - sums[k] * sums[k]);
    if x >= y && x >= z { 0 } else { 1 + usize::from(y < z) }
}

/// Sorts each run of `SIZE` members along its widest axis. Ties keep their order. Counting ranks needs no branches.
fn sort_runs<const SIZE: usize>(members: &mut [ClusterMember]) {
    for run in members.chunks_mut(SIZE) {
        let (axis, mut keys, mut before) = (widest_axis(run), [i32::MAX; SIZE], [ClusterMember::default(); SIZE]);
        for (index, member) in run.iter().enumerate() {
            (keys[index], before[index]) = (i32::from(member.steps[axis]) * SIZE as i32 + index as i32, *member);
        }
        let mut ranks = [0_u32; SIZE];
        for other in keys {
            ranks.iter_mut().zip(&keys).for_each(|(rank, &key)| *rank += u32::from(other < key));
        }
        (0..run.len()).for_each(|index| run[ranks[index] as usize] = before[index]);
    }
}

/// Puts up to a super-cluster of `points` in its slots, and pads them with the last.
fn fill_slots<T: Real>(points: &[Point<T>], slots: &mut [Point<T>]) {
    let members = &mut [ClusterMember::default(); SUPER_CLUSTER][..points.len()];
    count_steps(points, members);
    sort_runs::<SUPER_CLUSTER>(members);
    sort_runs::<{ SUPER_CLUSTER / 2 }>(members);
    sort_runs::<{ SUPER_CLUSTER / 4 }>(members);
    sort_runs::<{ 2 * QUAD }>(members);
    for (index, slot) in slots.iter_mut().enumerate() {
        *slot = points[usize::from(members[index.min(points.len() - 1)].source)];
    }
}

pub(crate) fn cluster<T: Real>(
    state: &mut ListState<T>,
    sorted: &Buffer<Point<T>>,
    boxes: &mut Boxes<T>,
) -> Result<()> {
    let (sorted, count, atoms) = (sorted.as_slice()?, state.atoms.count, &mut state.atoms);
    let at_build = DisjointSlice::new(atoms.at_build.as_mut_slice()?);
    let order = DisjointSlice::new(atoms.order.as_mut_slice()?);
    let slots = DisjointSlice::new(atoms.slots.as_mut_slice()?);
    let quads = DisjointSlice::new(boxes.quads.as_mut_slice()?);
    try_slots(&state.device, count, &|range| {
        for (first, points) in range.clone().step_by(SUPER_CLUSTER).zip(sorted[range].chunks(SUPER_CLUSTER)) {
            // SAFETY: this task alone has the super-cluster, and so its slots, quads and atoms.
            unsafe {
                let members = at_build.part(first..first + SUPER_CLUSTER);
                fill_slots(points, members);
                (first..).zip(&*members).for_each(|(slot, point)| order.set(slot, point.tag()));
                (first..count).zip(&*members).for_each(|(slot, point)| slots.set(point.tag() as usize, slot as u32));
                for (quad, points) in (first / QUAD..).zip(members.chunks(QUAD)) {
                    quads.set(quad, NodeBox::new(box_of(points), &Link::default()));
                }
            }
        }
    })?;
    join_levels(boxes, count.div_ceil(QUAD) as u64)
}

/// Writes the tree's boxes and links, over the first `quads` quads.
fn join_levels<T: Real>(boxes: &mut Boxes<T>, quads: u64) -> Result<()> {
    let (quad_boxes, links) = (boxes.quads.as_slice()?, DisjointSlice::new(boxes.links.as_mut_slice()?));
    for level in boxes.levels.iter().rev() {
        let (first_node, end_node) = (level.first_node as usize, (level.first_node + level.nodes) as usize);
        let (nodes, below) = boxes.nodes.as_mut_slice()?.split_at_mut(end_node);
        let nodes = DisjointSlice::new(nodes);
        for_slots(level.nodes as usize, &|range| {
            for node in range {
                let [begin, end] = [node, node + 1].map(|node| (node as u64 * level.span).min(quads) as u32);
                let has_children = level.first_child > 0 && begin < end;
                let first_child = if has_children { level.first_child + 8 * node as u32 } else { 0 };
                let link = Link { begin, end, first_child, level: level.depth };
                let parts = if has_children { &below[8 * node..][..8] } else { &quad_boxes[link.particles()] };
                // SAFETY: the tasks' ranges do not overlap.
                unsafe {
                    nodes.set(first_node + node, NodeBox::new(join(parts.iter().map(NodeBox::corners)), &link));
                    links.set(first_node + node, link);
                }
            }
        });
    }
    Ok(())
}
