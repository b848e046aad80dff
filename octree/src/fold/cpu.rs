//! Upward passes on all cores.

use std::ops::Range;

use nearkin_kernels::data::Resident;
use nearkin_kernels::{Buffer, Pod, Real, Result};
use nearkin_sfc::space::join;
use nearkin_warp_prims::{Reduction, Scalar};
use rayon::prelude::*;

use super::quantity::Quantity;
use crate::layout::{Link, NodeBox};
use crate::storage::{GRAIN, Shape};

/// Fills `values`, one for each node, deepest level first. `of_node` gets a node and its children's values.
fn fold<V: Pod + Send + Sync>(
    shape: &Shape,
    values: &mut Buffer<V>,
    of_node: impl Fn(&Link, &[V]) -> V + Sync,
) -> Result<()> {
    values.resize_for_overwrite(shape.links.len())?;
    let (links, values, dims) = (shape.links.as_slice()?, values.as_mut_slice()?, shape.dims);
    let task = shape.device().task(values.len());
    for level in shape.level_starts.windows(2).rev() {
        let (above, below) = values.split_at_mut(level[1]);
        let chunks = above[level[0]..].par_chunks_mut(GRAIN / 4).zip(links[level[0]..level[1]].par_chunks(GRAIN / 4));
        chunks.try_for_each(|(values, links)| {
            for (value, link) in values.iter_mut().zip(links) {
                let Range { start, end } = link.children(dims);
                *value = of_node(link, if start == end { &[] } else { &below[start - level[1]..end - level[1]] });
            }
            task.advance(links.len())
        })?;
    }
    Ok(())
}

/// The tight box of each node, from positions in curve order.
pub(crate) fn boxes<T: Real>(shape: &Shape, positions: Resident<T>, boxes: &mut Buffer<NodeBox<T>>) -> Result<()> {
    fold(shape, boxes, |link, children| {
        let corners = match children {
            [] => join(link.particles().map(|particle| [positions.get(particle); 2])),
            _ => join(children.iter().map(NodeBox::corners)),
        };
        NodeBox::new(corners, link)
    })
}

pub(super) fn quantity<V: Quantity>(
    shape: &Shape,
    values: &[V],
    order: Option<&[u32]>,
    reduction: Reduction,
    of_nodes: &mut Buffer<V>,
) -> Result<()> {
    let mut identity = V::zeroed();
    parts_mut(&mut identity).fill(V::Part::identity(reduction));
    let combine = |mut a: V, mut b: V| {
        parts_mut(&mut a).iter_mut().zip(parts_mut(&mut b)).for_each(|(a, b)| *a = a.combine(*b, reduction));
        a
    };
    fold(shape, of_nodes, |link, children| match children {
        [] => link.particles().map(|k| values[order.map_or(k, |order| order[k] as usize)]).fold(identity, combine),
        _ => children.iter().copied().fold(identity, combine),
    })
}

fn parts_mut<V: Quantity>(value: &mut V) -> &mut [V::Part] {
    bytemuck::cast_slice_mut(std::slice::from_mut(value))
}
