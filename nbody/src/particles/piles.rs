//! Divides the leaves that an octree cannot, because their particles coincide.
//!
//! Such a pile is put in order of softening and then of id, and cut into runs, which become nodes like any other. Two
//! of those act on each other through their series if their ranges of ids or softenings are disjoint.

use std::ops::Range;

use nearkin_kernels::host::{collect, reserve};
use nearkin_kernels::{Buffer, Real, Result};
use nearkin_octree::Octree;
use nearkin_octree::layout::Link;
use rayon::prelude::*;

use super::arrays::ParticleArrays;

/// The levels of an octree that has run out of digits. Only the last can have a leaf over the bucket size.
const MOST_LEVELS: usize = 22;
/// A leaf with more particles is a pile.
const LARGEST_LEAF: usize = 128;

scratch! {
    /// What replaces parts of an octree that has piles. Otherwise all of it is empty.
    #[derive(Debug)]
    pub(crate) struct Piles {
        /// The octree's links and levels, and after them the new ones. A node's children are in a later level.
        pub links: Buffer<Link>,
        pub levels: Vec<Range<usize>> = Vec::new(),
        /// The octree's order with each pile sorted, if that changed it.
        pub order: Buffer<u32>,
    }
}

impl Piles {
    pub fn clear(&mut self) {
        self.links.truncate(0);
        self.levels.clear();
        self.order.truncate(0);
    }

    /// Finds and divides the piles among particles in the order of `tree`. It waits only if the tree is that deep.
    pub fn divide<T: Real>(&mut self, tree: &Octree<T, 3>, bucket: usize, particles: &ParticleArrays<T>) -> Result<()> {
        let Some(deepest) = tree.levels().nth(MOST_LEVELS - 1) else { return Ok(()) };
        let (first, mut piles) = (deepest.start, tree.links().read(deepest)?);
        let is_pile = |leaf: &Link| leaf.particles().len() > LARGEST_LEAF;
        let mut parents = collect((first..).zip(&piles).filter(|(_, leaf)| is_pile(leaf)).map(|(node, _)| node))?;
        piles.retain(is_pile);
        if piles.is_empty() {
            return Ok(());
        }
        self.sort(&piles, tree, particles)?;

        let mut links = tree.links().to_vec()?;
        self.levels.extend(tree.levels());
        while !parents.is_empty() {
            let first = links.len();
            reserve(&mut links, 8 * parents.len())?;
            parents.iter().for_each(|&node| add_children(&mut links, node, bucket));
            self.levels.push(first..links.len());
            parents = collect((first..links.len()).filter(|&node| links[node].particles().len() > bucket))?;
        }
        self.links.write(&links)
    }

    fn sort<T: Real>(&mut self, piles: &[Link], tree: &Octree<T, 3>, particles: &ParticleArrays<T>) -> Result<()> {
        let (ids, softenings) = (particles.ids.to_vec()?, particles.softenings.to_vec()?);
        // The bits of a float that is not negative ascend with it.
        let key = |index: usize| (softenings.get(index).map_or(0, |&own| own.abs().into().to_bits()), ids[index]);
        let mut unsorted =
            piles.iter().map(Link::particles).filter(|pile| !pile.clone().map(key).is_sorted()).peekable();
        let (Some(_), Some(order)) = (unsorted.peek(), tree.order()) else { return Ok(()) };
        let mut order = order.to_vec()?;
        for pile in unsorted {
            let mut members = collect(pile.clone().map(|index| (key(index), order[index])))?;
            members.par_sort_unstable();
            order[pile].iter_mut().zip(members).for_each(|(slot, (_, member))| *slot = member);
        }
        self.order.write(&order)
    }
}

/// Cuts a node into up to eight runs, so that all but the last of its leaves will be full.
fn add_children(links: &mut Vec<Link>, node: usize, bucket: usize) {
    let (indices, level) = (links[node].particles(), links[node].level + 1);
    let run = bucket << (3 * (indices.len().div_ceil(bucket) - 1).ilog(8));
    let edge = |child: usize| indices.end.min(indices.start + child * run) as u32;
    links[node].first_child = links.len() as u32;
    links.extend((0..8).map(|child| Link { begin: edge(child), end: edge(child + 1), first_child: 0, level }));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_are_whole_powers_of_the_bucket() {
        for (count, ends) in [(33, [32, 33, 33]), (256, [32, 64, 96]), (257, [256, 257, 257])] {
            let mut links = vec![Link { begin: 0, end: count, first_child: 0, level: 0 }];
            add_children(&mut links, 0, 32);
            assert_eq!((links[0].first_child, [1, 2, 3].map(|node| links[node].end), links[8].end), (1, ends, count));
        }
    }
}
