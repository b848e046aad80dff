//! A binary tree of boxes over particles in the order that they have, which is tight if that is curve order.

use std::array::from_fn;
use std::collections::BinaryHeap;
use std::ops::Range;

use nearkin_kernels::host::{collect, filled, reserve};
use nearkin_kernels::{Pod, Result, Zeroable};
use nearkin_sfc::space::{join, larger};

use super::chart::Place;
use super::places::{LEAF, Places};

/// Up to this many leaves are split in the middle.
const FEW_LEAVES: usize = 16;
/// A child has at least one in this many of its parent's leaves, which bounds the depth.
const MOST_UNEVEN: usize = 16;

/// The box of some places, and the largest of their radii.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Extent {
    pub corners: [Place; 2],
    pub radius: f64,
}

impl Extent {
    pub const EMPTY: Self = Self { corners: [[f64::INFINITY; 3], [f64::NEG_INFINITY; 3]], radius: 0.0 };

    pub fn is_empty(&self) -> bool {
        self.corners[0][0] > self.corners[1][0]
    }

    #[inline]
    fn joined(self, other: Self) -> Self {
        Self { corners: join([self.corners, other.corners].into_iter()), radius: larger(self.radius, other.radius) }
    }

    /// The sum of the sides of the box that it reaches.
    #[inline]
    pub fn size(&self) -> f64 {
        let [x, y, z] = from_fn(|k| self.corners[1][k] - self.corners[0][k]);
        x + y + z + 6.0 * self.radius
    }
}

pub(crate) struct Node {
    pub extent: Extent,
    pub particles: Range<usize>,
    /// The first of its two, or zero for a leaf. They come after it.
    pub children: usize,
}

/// What one box of targets needs of a node.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Need {
    Nothing,
    Summary,
    Particles,
}

/// The root is first. Without particles it has no node.
pub(crate) struct BoxTree {
    pub nodes: Vec<Node>,
}

impl BoxTree {
    /// `radius` gives the largest among some particles.
    pub fn new(places: &Places, radius: &dyn Fn(Range<usize>) -> f64) -> Result<Self> {
        let particles = |leaves: &Range<usize>| places.particles(leaves);
        let extent = |(leaf, &corners)| Extent { corners, radius: radius(particles(&(leaf..leaf + 1))) };
        let leaves = collect(places.leaves.iter().enumerate().map(extent))?;

        let (mut nodes, mut tails) = (Vec::new(), filled(Extent::EMPTY, leaves.len())?);
        reserve(&mut nodes, 2 * leaves.len())?;
        let node = |extent, own: Range<usize>| Node { extent, particles: particles(&own), children: 0 };
        nodes.extend(leaves.iter().copied().reduce(Extent::joined).map(|extent| node(extent, 0..leaves.len())));
        for parent in 0..(2 * leaves.len()).saturating_sub(1) {
            let own = nodes[parent].particles.start / LEAF..nodes[parent].particles.end.div_ceil(LEAF);
            if own.len() > 1 {
                let (count, [head, tail]) = tightest_split(&leaves[own.clone()], &mut tails);
                nodes[parent].children = nodes.len();
                nodes.extend([node(head, own.start..own.start + count), node(tail, own.start + count..own.end)]);
            }
        }
        Ok(Self { nodes })
    }

    /// At most this many nodes that cover `top`, or none without particles. The largest are split first.
    pub fn cover(&self, top: usize, most: usize) -> Vec<usize> {
        // The bits of a size ascend with it. A leaf comes last.
        let entry = |at: usize| (self.nodes[at].children > 0, self.nodes[at].extent.size().to_bits(), at);
        let mut open = BinaryHeap::from_iter((top < self.nodes.len()).then(|| entry(top)));
        while let Some(&(true, _, at)) = open.peek().filter(|_| open.len() < most) {
            open.pop();
            open.extend([0, 1].map(|child| entry(self.nodes[at].children + child)));
        }
        open.into_iter().map(|(.., at)| at).collect()
    }

    /// The particles of the leaves that lie wholly within a box.
    pub fn count_within(&self, [lo, hi]: &[Place; 2]) -> u64 {
        let (mut waiting, mut count) = (Vec::from_iter(self.nodes.first()), 0);
        while let Some(node) = waiting.pop() {
            let [own_lo, own_hi] = node.extent.corners;
            if (0..3).all(|k| lo[k] <= own_lo[k] && own_hi[k] <= hi[k]) {
                count += node.particles.len() as u64;
            } else if node.children > 0 && (0..3).all(|k| lo[k] <= own_hi[k] && own_lo[k] <= hi[k]) {
                waiting.extend(&self.nodes[node.children..][..2]);
            }
        }
        count
    }

    /// Descends while any of some `boxes` needs a node's particles, in the order of those. `visit` gets each leaf with
    /// the boxes that need its particles, and with none each node of which only a summary is needed.
    pub fn walk(
        &self,
        boxes: &[Extent],
        need: impl Fn(usize, &Extent) -> Need,
        mut visit: impl FnMut(usize, &[Extent]) -> Result<()>,
    ) -> Result<()> {
        // The boxes of a node follow those of its parent.
        let mut lists = boxes.to_vec();
        let mut waiting = Vec::from_iter((0..self.nodes.len().min(1)).map(|root| (root, 0..boxes.len(), false)));
        while let Some((at, of_parent, mut is_summary_needed)) = waiting.pop() {
            lists.truncate(of_parent.end);
            for index in of_parent.clone() {
                match need(at, &lists[index]) {
                    Need::Nothing => {}
                    Need::Summary => is_summary_needed = true,
                    Need::Particles => lists.push(lists[index]),
                }
            }
            let (own, children) = (of_parent.end..lists.len(), self.nodes[at].children);
            if !own.is_empty() && children > 0 {
                waiting.extend([1, 0].map(|child| (children + child, own.clone(), is_summary_needed)));
            } else if !own.is_empty() || is_summary_needed {
                visit(at, &lists[own])?;
            }
        }
        Ok(())
    }
}

/// How many of two or more `leaves` go to the first child, and both children's extents. Along a curve, the tightest
/// split is near a face of its cubes. `tails` is scratch.
fn tightest_split(leaves: &[Extent], tails: &mut [Extent]) -> (usize, [Extent; 2]) {
    if leaves.len() <= FEW_LEAVES {
        let halves: [_; 2] = leaves.split_at(leaves.len() / 2).into();
        return (halves[0].len(), halves.map(|half| half.iter().copied().fold(Extent::EMPTY, Extent::joined)));
    }
    let (len, least, mut tail) = (leaves.len(), leaves.len().div_ceil(MOST_UNEVEN), Extent::EMPTY);
    for at in (least..len).rev() {
        tail = tail.joined(leaves[at]);
        tails[at] = tail;
    }
    let (mut head, mut best) = (Extent::EMPTY, None::<(f64, usize, Extent)>);
    for count in 1..=len - least {
        head = head.joined(leaves[count - 1]);
        if count >= least {
            let cost = head.size().powi(2) * count as f64 + tails[count].size().powi(2) * (len - count) as f64;
            // Among equals, as in a pile, the middle is taken.
            if best.is_none_or(|(lowest, ..)| cost < lowest || (cost == lowest && 2 * count <= len)) {
                best = Some((cost, count, head));
            }
        }
    }
    let (_, count, head) = best.expect("there are two leaves");
    (count, [head, tails[count]])
}
