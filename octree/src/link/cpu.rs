//! Sorted keys to links, one level at a time.

use nearkin_kernels::Result;
use nearkin_kernels::data::Fault;
use nearkin_kernels::host::{DisjointSlice, reserve};
use nearkin_sfc::Key;
use rayon::prelude::*;

use super::faults::{DESCENDING, OUT_OF_RANGE, describe};
use crate::layout::Link;
use crate::storage::{GRAIN, LeafArray, Shape, check_node_count};

/// The nodes so far, whose number is not known until the last level is split.
#[derive(Debug, Default)]
pub(super) struct LinkLists {
    links: Vec<Link>,
    parent_nodes: Vec<u32>,
    /// The leaves under each node, and then the rank of its first.
    leaf_ranks: Vec<u32>,
}

pub(super) fn check_keys<K: Key, const D: usize>(keys: &[K]) -> Result<()> {
    let fault_at = |i: usize| {
        let descends = i > 0 && keys[i] < keys[i - 1];
        let is_bad = descends || keys[i] >> (D * K::levels(D) as usize) != K::zero();
        is_bad.then_some(Fault { index: i as u64, code: if descends { DESCENDING } else { OUT_OF_RANGE } })
    };
    let faults = (0..keys.len()).into_par_iter().step_by(16 * GRAIN);
    let first = faults.filter_map(|from| (from..keys.len().min(from + 16 * GRAIN)).find_map(fault_at)).min();
    first.map_or(Ok(()), |fault| Err(describe(fault)))
}

/// The first key of a child of the internal node `parent`. One past the last child gives the end of the parent.
fn child_start<K: Key, const D: usize>(keys: &[K], parent: &Link, child: usize) -> K {
    let below = D * (K::levels(D) - parent.level - 1) as usize;
    ((keys[parent.begin as usize] >> below >> D << D) + (child as u32).into()) << below
}

impl LinkLists {
    /// Builds the shape for keys that are ascending and in range.
    pub fn link<K: Key, const D: usize>(&mut self, keys: &[K], shape: &mut Shape) -> Result<()> {
        let Self { links, parent_nodes, .. } = self;
        links.clear();
        parent_nodes.clear();
        links.push(Link { end: keys.len() as u32, ..Link::default() });
        let (mut level_start, mut parents_by_level) = (0, Vec::new());
        shape.is_overfull = false;
        while level_start < links.len() {
            shape.device().checkpoint()?;
            let (level_end, first_parent) = (links.len(), parent_nodes.len());
            for (node, link) in links.iter_mut().enumerate().skip(level_start) {
                if link.end - link.begin > shape.bucket_size && link.level == K::levels(D) {
                    shape.is_overfull = true;
                } else if link.end - link.begin > shape.bucket_size {
                    link.first_child = (1 + (parent_nodes.len() << D)) as u32;
                    reserve(parent_nodes, 1)?;
                    parent_nodes.push(node as u32);
                }
            }
            check_node_count(1 + (parent_nodes.len() << D))?;
            reserve(links, (parent_nodes.len() - first_parent) << D)?;
            links.resize(1 + (parent_nodes.len() << D), Link::default());
            let (above, below) = links.split_at_mut(level_end);
            let families = below.par_chunks_mut(1 << D).zip(&parent_nodes[first_parent..]).with_min_len(GRAIN >> D);
            families.for_each(|(children, &parent)| split::<K, D>(keys, &above[parent as usize], children));
            parents_by_level.push((parent_nodes.len() - first_parent) as u64);
            level_start = level_end;
        }
        let leaf_count = shape.resize(parents_by_level.into_iter())?;
        if links.len() == 1 {
            return shape.write_single_leaf::<K>();
        }
        shape.parent_nodes.write(parent_nodes)?;
        let copies = shape.links.as_mut_slice()?.par_chunks_mut(16 * GRAIN).zip(links.par_chunks(16 * GRAIN));
        copies.for_each(|(to, from)| to.copy_from_slice(from));
        if shape.lists_leaves { self.list_leaves::<K, D>(keys, leaf_count, &mut shape.leaves) } else { Ok(()) }
    }

    fn list_leaves<K: Key, const D: usize>(&mut self, keys: &[K], count: usize, leaves: &mut LeafArray) -> Result<()> {
        let Self { links, parent_nodes, leaf_ranks } = self;
        let children = |m: usize| 1 + (m << D)..1 + ((m + 1) << D);
        leaf_ranks.clear();
        reserve(leaf_ranks, links.len())?;
        leaf_ranks.resize(links.len(), 1);
        for (m, &node) in parent_nodes.iter().enumerate().rev() {
            leaf_ranks[node as usize] = leaf_ranks[children(m)].iter().sum();
        }
        leaf_ranks[0] = 0;
        for (m, &node) in parent_nodes.iter().enumerate() {
            let mut rank = leaf_ranks[node as usize];
            leaf_ranks[children(m)].iter_mut().for_each(|leaves| rank += std::mem::replace(leaves, rank));
        }

        let (starts, offsets, nodes) = leaves.resize::<K>(count)?;
        let (starts, offsets) = (starts.as_mut_slice()?, offsets.as_mut_slice()?);
        (starts[count], offsets[count]) = (K::one() << (D * K::levels(D) as usize), keys.len() as u32);
        let (starts, offsets) = (DisjointSlice::new(starts), DisjointSlice::new(offsets));
        let nodes = DisjointSlice::new(nodes.as_mut_slice()?);
        parent_nodes.par_iter().with_min_len(GRAIN >> D).enumerate().for_each(|(m, &parent)| {
            for (child, node) in children(m).enumerate().filter(|&(_, node)| links[node].first_child == 0) {
                let rank = leaf_ranks[node] as usize;
                // SAFETY: each leaf has a rank of its own.
                unsafe {
                    starts.set(rank, child_start::<K, D>(keys, &links[parent as usize], child));
                    offsets.set(rank, links[node].begin);
                    nodes.set(rank, node as u32);
                }
            }
        });
        Ok(())
    }
}

fn split<K: Key, const D: usize>(keys: &[K], parent: &Link, children: &mut [Link]) {
    let mut begin = parent.begin;
    for (child, link) in children.iter_mut().enumerate() {
        let stop = child_start::<K, D>(keys, parent, child + 1);
        let end = begin + keys[begin as usize..parent.end as usize].partition_point(|&key| key < stop) as u32;
        *link = Link { begin, end, first_child: 0, level: parent.level + 1 };
        begin = end;
    }
}
