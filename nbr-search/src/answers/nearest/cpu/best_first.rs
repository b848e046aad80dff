//! The nearest of one target, by a walk that goes to the nearest nodes first, and whose radius shrinks as it finds
//! particles. It needs no guess, so it suits any target.

use std::array::from_fn;
use std::collections::HashMap;
use std::ops::Range;

use nearkin_kernels::host::collect;
use nearkin_kernels::{Real, Result};
use nearkin_octree::walk::HostTree;
use nearkin_sfc::space::{Corners, length};

use super::best::{Best, Neighbor};
use super::guess::{corners_of, gaps, is_open_axis};
use crate::candidates::group::progress::ThreadProgress;
use crate::candidates::group::targets::Images;
use crate::particles::fault::{TOO_LONG, TOO_MANY_IMAGES, fault};
use crate::particles::points::NO_ID;
use crate::particles::range::{LONGEST, tiny_length};
use crate::plan::cpu::{HostPlan, Target};
use crate::plan::form::exclusion;
use crate::plan::piles::LEAST_PILE;
use crate::support::sort_by_key;

/// A best-first walk takes the images within a reach that grows by this factor.
const IMAGE_GROWTH: f64 = 1.5;
/// A best-first walk asks whether to stop after this many particles and nodes.
const TESTS_PER_CHECK: u64 = 1 << 16;
/// Far more than the relative error of the pair formula.
const MARGIN: f64 = 16.0 * f64::EPSILON;

/// What a thread keeps between the walks of one search.
#[derive(Debug)]
pub(crate) struct BestFirst {
    pub best: Best,
    /// Where positions were wrapped: for the first sorted index of each pile that was met, those of its sorted indices
    /// that can be among anyone's nearest.
    pub piles: HashMap<usize, Vec<u32>>,
}

impl BestFirst {
    /// The row of a target whose radius is its limit, and the particles and nodes that were tested.
    pub fn find<T: Real>(
        &mut self,
        plan: &HostPlan<T>,
        progress: &ThreadProgress,
        target: &Target<T>,
    ) -> (&[Neighbor], [u64; 2]) {
        let (Self { best, piles }, sorted_range) = (&mut *self, plan.range_of(target.system));
        let Some(tree) = plan.tree.filter(|_| !sorted_range.is_empty() && target.radius > 0.0) else {
            return (&[], [0; 2]);
        };
        best.begin(target.radius.next_down().min(LONGEST));
        let (k, position) = (best.k, target.position.map(Into::into));
        let mut walk = BestFirstWalk {
            plan,
            progress,
            tree,
            target,
            best,
            piles,
            sorted_range,
            bounds: corners_of(&tree.boxes[0]),
            position,
            moved: position,
            shift: [0; 3],
            slack: 0.0,
            work: [0; 2],
            next_check: TESTS_PER_CHECK,
        };
        walk.search_image([0; 3]);
        if plan.lattice_of(target.system).is_periodic() && walk.search_other_images().is_none() {
            plan.record(fault(TOO_MANY_IMAGES, target.row));
            return (&[], [0; 2]);
        }
        let work = walk.work;
        let row = progress.keep(self.best.sorted(progress.task)).unwrap_or_default();
        let is_cut_short = row.len() < k && target.radius > LONGEST && !is_everything(plan, target, row.len());
        if is_cut_short || row.last().is_some_and(|last| last.distance > plan.longest) {
            plan.record(fault(TOO_LONG, target.index));
        }
        (row, work)
    }
}

struct BestFirstWalk<'a, T> {
    plan: &'a HostPlan<'a, T>,
    progress: &'a ThreadProgress<'a>,
    tree: HostTree<'a, T>,
    target: &'a Target<T>,
    best: &'a mut Best,
    piles: &'a mut HashMap<usize, Vec<u32>>,
    /// Those of the target's system.
    sorted_range: Range<usize>,
    /// A box around all particles.
    bounds: Corners<f64>,
    /// The target's wrapped position, and that less the image's offset.
    position: [f64; 3],
    moved: [f64; 3],
    shift: [i32; 3],
    /// How far a vector between wrapped positions in this image can be from the pair formula's.
    slack: f64,
    work: [u64; 2],
    next_check: u64,
}

impl<T: Real> BestFirstWalk<'_, T> {
    #[inline(always)]
    fn goes_on(&mut self) -> bool {
        let tests = self.work[0] + self.work[1];
        if tests >= self.next_check && self.progress.report(0.0) {
            self.next_check = tests + TESTS_PER_CHECK;
        }
        tests < self.next_check
    }

    fn search_image(&mut self, image: [i32; 3]) {
        if let Some(lattice) = self.plan.lattices.get(self.target.system) {
            self.shift = lattice.shift_of(image);
            let (offset, [lo, hi]) = (lattice.offset(self.shift), self.bounds);
            let farthest = from_fn(|k| {
                let own = self.position[k].abs();
                lo[k].abs().max(hi[k].abs()).clamp(own, own + self.best.bound())
            });
            self.moved = from_fn(|k| self.position[k] - offset[k]);
            self.slack = lattice.wrap_error::<T>(farthest, image, offset, self.plan.most_wraps) + tiny_length::<T>();
        }
        self.search_nodes(0..1);
    }

    /// Each step of the pair formula keeps the order of its inputs, so no particle is nearer than its box's gaps say.
    fn search_nodes(&mut self, siblings: Range<usize>) {
        self.work[1] += siblings.len() as u64;
        let mut distances = [f64::INFINITY; 8];
        for (distance, node) in distances.iter_mut().zip(&self.tree.boxes[siblings.clone()]) {
            *distance = length(gaps(self.moved, corners_of(node), self.slack));
        }
        while self.goes_on() {
            let nearest =
                (1..siblings.len()).fold(0, |best, at| if distances[at] < distances[best] { at } else { best });
            if std::mem::replace(&mut distances[nearest], f64::INFINITY) > self.best.bound() {
                return;
            }
            let (link, corners) =
                (self.tree.links[siblings.start + nearest], &self.tree.boxes[siblings.start + nearest]);
            let sorted_range =
                self.sorted_range.start.max(link.begin as usize)..self.sorted_range.end.min(link.end as usize);
            if sorted_range.len() > self.best.k + 1 && corners.lo.position == corners.hi.position {
                self.visit_pile(sorted_range);
            } else if link.first_child > 0 && !sorted_range.is_empty() {
                self.search_nodes(link.children(self.tree.dims));
            } else {
                self.visit(sorted_range);
            }
        }
    }

    /// Takes the images in shells around the first, until they cover the bound. Gives nothing if they are too many.
    fn search_other_images(&mut self) -> Option<()> {
        let lattice = self.plan.lattice_of(self.target.system);
        // Every pair spans this much along the open axes, which leaves less of the bound for the periodic ones.
        let apart = gaps(self.position, self.bounds, 0.0);
        let apart = length(from_fn(|k| if is_open_axis(lattice, k) { apart[k] } else { 0.0 }));
        let needed = |bound: f64| {
            ((bound * (1.0 + MARGIN) - apart).max(0.0).sqrt() * (bound + apart).sqrt()).max(0.0) * (1.0 + MARGIN)
        };
        let mut reach = lattice.inverse_height.into_iter().fold(0.0, f64::max).recip();
        let mut done: Images = [[0; 3]; 2];
        loop {
            self.best.tighten();
            reach = reach.min(needed(self.best.bound()));
            let [first, last] =
                lattice.images_near(self.target.position, reach + tiny_length::<f64>(), self.plan.most_wraps);
            let images = [from_fn(|k| first[k].min(done[0][k])), from_fn(|k| last[k].max(done[1][k]))];
            lattice.count_images(images)?;
            for a in images[0][0]..=images[1][0] {
                for b in images[0][1]..=images[1][1] {
                    for c in images[0][2]..=images[1][2] {
                        if !self.goes_on() {
                            return Some(());
                        } else if (0..3).any(|k| !(done[0][k]..=done[1][k]).contains(&[a, b, c][k])) {
                            self.search_image([a, b, c]);
                        }
                    }
                }
            }
            self.best.tighten();
            if reach >= needed(self.best.bound()) {
                return Some(());
            }
            (done, reach) = (images, reach * IMAGE_GROWTH);
        }
    }

    #[inline(always)]
    fn visit(&mut self, sorted_range: impl ExactSizeIterator<Item = usize>) {
        self.work[0] += sorted_range.len() as u64;
        let (first, count) = exclusion(&self.plan.form, self.target.id, self.shift);
        for sorted_index in sorted_range {
            let (id, shift, vector) = self.plan.pair_at(self.target, sorted_index, self.shift);
            if id.wrapping_sub(first) >= count {
                self.best.offer(Neighbor { distance: length(vector), id, shift });
            }
        }
    }

    /// Particles that were given the same position are equally far from anything, so only the first k by id
    /// matter, and one more in case the target is among them.
    fn visit_pile(&mut self, pile: Range<usize>) {
        let (plan, needed) = (self.plan, self.best.k + 1);
        if plan.most_wraps == [0; 3] {
            self.visit(pile.take(needed));
        } else if pile.len() <= LEAST_PILE {
            self.visit(pile);
        } else if let Some(leaders) = self.piles.remove(&pile.start).or_else(|| self.progress.keep(self.leaders(&pile)))
        {
            self.visit(leaders.iter().map(|&sorted_index| sorted_index as usize));
            if self.piles.try_reserve(1).is_ok() {
                self.piles.insert(pile.start, leaders);
            }
        }
        self.best.tighten();
    }

    /// The first k + 1 sorted indices of each position that wrapping brought into a pile.
    #[cold]
    fn leaders(&self, pile: &Range<usize>) -> Result<Vec<u32>> {
        let sources = &self.plan.sources;
        let given = |sorted_index: u32| {
            let position = sources.given[sources.sorted[sorted_index as usize].tag() as usize].position;
            position.map(|x| (x.into() + 0.0).to_bits())
        };
        let mut sorted_range = collect(pile.start as u32..pile.end as u32)?;
        if !sorted_range.is_sorted_by_key(|&sorted_index| given(sorted_index)) {
            sort_by_key(self.progress.task, &mut sorted_range, |&sorted_index| (given(sorted_index), sorted_index))?;
        }
        collect(
            sorted_range
                .chunk_by(|&a, &b| given(a) == given(b))
                .flat_map(|same| same.iter().take(self.best.k + 1))
                .copied(),
        )
    }
}

/// Whether `count` pairs are all that a target has at any radius.
pub(crate) fn is_everything<T: Real>(plan: &HostPlan<T>, target: &Target<T>, count: usize) -> bool {
    let left_out = usize::from(target.id != NO_ID && !plan.form.with_self);
    !plan.lattice_of(target.system).is_periodic() && count + left_out == plan.range_of(target.system).len()
}
