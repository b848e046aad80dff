//! Upward passes: each leaf folds its particles, then each level folds its children.

use std::ops::Range;

use nearkin_kernels::data::{Resident, describe_non_finite, non_finite_fault};
use nearkin_kernels::{Real, Result};
use rayon::prelude::*;

use super::GRAIN;
use crate::layout::{Link, NodeBox};
use crate::shape::Shape;

/// Fills `values`, one for each node, deepest level first. `of_node` gets a node and its children's values.
pub(crate) fn fold<V: Send + Sync>(
    shape: &Shape,
    dims: usize,
    values: &mut [V],
    of_node: impl Fn(&Link, &[V]) -> V + Sync,
) -> Result<()> {
    let (links, task) = (shape.links.as_slice()?, shape.links.device().task(values.len()));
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

/// Grows a box around another.
#[inline(always)]
fn grow<T: Real>([lo, hi]: &mut [[T; 3]; 2], other_lo: [T; 3], other_hi: [T; 3]) {
    for k in 0..3 {
        lo[k] = if other_lo[k] < lo[k] { other_lo[k] } else { lo[k] };
        hi[k] = if other_hi[k] > hi[k] { other_hi[k] } else { hi[k] };
    }
}

/// The tight box of each node, from positions in curve order.
pub(crate) fn boxes<T: Real>(
    shape: &Shape,
    dims: usize,
    positions: Resident<T>,
    boxes: &mut [NodeBox<T>],
) -> Result<()> {
    fold(shape, dims, boxes, |link, children| {
        let mut corners = [[T::infinity(); 3], [T::neg_infinity(); 3]];
        for child in children {
            grow(&mut corners, child.lo.position, child.hi.position);
        }
        if children.is_empty() {
            for particle in link.particles() {
                let position = positions.get(particle);
                grow(&mut corners, position, position);
            }
        }
        NodeBox::new(corners, link)
    })
}

pub(crate) fn check_finite<T: Real>(positions: Resident<T>) -> Result<()> {
    let starts = (0..positions.len()).into_par_iter().step_by(16 * GRAIN);
    let chunks = starts.map(|from| from..positions.len().min(from + 16 * GRAIN));
    let first = chunks.filter_map(|mut chunk| chunk.find_map(|i| non_finite_fault(positions.get(i), i))).min();
    first.map_or(Ok(()), |fault| Err(describe_non_finite(fault)))
}
