//! The nearest of one target, by a walk whose radius shrinks as it finds them. It needs no guess, so it suits any.

use std::array::from_fn;
use std::collections::HashMap;
use std::ops::Range;

use nearkin_kernels::Real;
use nearkin_kernels::internal::Fault;
use nearkin_octree::internal::{INTERNAL, NodeBox, Visitor};
use nearkin_sfc::internal::length;

use super::best::{Best, Neighbor};
use super::guess::{corners_of, descend, gaps, is_open_axis};
use super::tuning::{IMAGE_GROWTH, LEAST_PILE};
use crate::cpu::frame::{Corners, tiny_length};
use crate::cpu::group::Images;
use crate::cpu::job::{Job, Target};
use crate::fault::{TOO_MANY_IMAGES, fault};
use crate::pair::exclusion;

/// The pair formula overflows for anything longer.
const LONGEST_DISTANCE: f64 = 1.35e154;
/// Far more than the relative error of the pair formula.
const MARGIN: f64 = 16.0 * f64::EPSILON;

/// What a thread keeps between lone walks of one job.
#[derive(Debug)]
pub(super) struct Loner {
    pub best: Best,
    stack: Vec<(u32, u32)>,
    /// For the first place of each pile that was met, those of its places that can be among anyone's nearest.
    piles: HashMap<usize, Vec<u32>>,
}

impl Loner {
    pub fn new(best: Best) -> Self {
        Self { best, stack: Vec::new(), piles: HashMap::new() }
    }

    /// The row of a target whose radius is its limit, and the particles and nodes that were tested.
    pub fn find<T: Real>(&mut self, job: &Job<T>, target: &Target<T>) -> Result<(&[Neighbor], [u64; 2]), Fault> {
        let (Self { best, stack, piles }, places) = (&mut *self, job.places_of(target.system));
        if places.is_empty() || target.radius == 0.0 {
            return Ok((&[], [0; 2]));
        }
        best.begin(target.radius.next_down().min(LONGEST_DISTANCE));
        let position = target.position.map(Into::into);
        let everything = [[f64::MIN; 3], [f64::MAX; 3]];
        let mut walk = Walk {
            job,
            target,
            k: best.k,
            best,
            piles,
            places,
            bounds: job.tree.as_ref().map_or(everything, |tree| corners_of(&tree.boxes[0])),
            position,
            moved: position,
            shift: [0; 3],
            slack: 0.0,
            work: [0; 2],
        };
        walk.find_first_bound();
        walk.search_image([0; 3], stack);
        if job.lattice_of(target.system).is_periodic() {
            walk.search_other_images(stack)?;
        }
        let work = walk.work;
        Ok((self.best.sorted(), work))
    }
}

struct Walk<'a, T> {
    job: &'a Job<'a, T>,
    target: &'a Target<T>,
    k: usize,
    best: &'a mut Best,
    piles: &'a mut HashMap<usize, Vec<u32>>,
    /// Those of the target's system.
    places: Range<usize>,
    /// A box around all particles.
    bounds: Corners<f64>,
    /// The target's wrapped position, and that less the image's offset.
    position: [f64; 3],
    moved: [f64; 3],
    shift: [i32; 3],
    /// How far a vector between wrapped positions in this image can be from the pair formula's.
    slack: f64,
    work: [u64; 2],
}

impl<T: Real> Walk<'_, T> {
    /// The walk goes in curve order, not nearest first, so it starts from the bound that the places around the nearest
    /// leaf give.
    fn find_first_bound(&mut self) {
        let Some(tree) = self.job.tree.as_ref().filter(|_| self.places.len() > 2 * self.k) else { return };
        let leaf = tree.links[descend(tree, &self.places, self.position, 1)[0]].particles();
        let size = (self.k + 1).max(leaf.len().min(LEAST_PILE as usize)).min(self.places.len());
        let first =
            (leaf.start + leaf.len() / 2).saturating_sub(size / 2).clamp(self.places.start, self.places.end - size);
        self.visit(first..first + size);
        self.best.tighten();
        self.best.begin(self.best.bound());
    }

    fn search_image(&mut self, image: [i32; 3], stack: &mut Vec<(u32, u32)>) {
        if let Some(lattice) = self.job.lattices.get(self.target.system) {
            self.shift = lattice.shift_of(image);
            let (offset, [lo, hi]) = (lattice.offset(self.shift), self.bounds);
            let farthest = from_fn(|k| {
                let own = self.position[k].abs();
                lo[k].abs().max(hi[k].abs()).clamp(own, own + self.best.bound())
            });
            self.moved = from_fn(|k| self.position[k] - offset[k]);
            self.slack = lattice.wrap_error::<T>(farthest, image, offset, self.job.most_wraps) + tiny_length::<T>();
        }
        match &self.job.tree {
            Some(tree) => tree.walk(self.places.clone(), stack, self),
            None => self.visit(self.places.clone()),
        }
    }

    /// Takes the images in shells around the first, until they cover the bound.
    fn search_other_images(&mut self, stack: &mut Vec<(u32, u32)>) -> Result<(), Fault> {
        let lattice = self.job.lattice_of(self.target.system);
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
                lattice.images_near(self.target.position, reach + tiny_length::<f64>(), self.job.most_wraps);
            let images = [from_fn(|k| first[k].min(done[0][k])), from_fn(|k| last[k].max(done[1][k]))];
            lattice.count_images(images).ok_or(fault(TOO_MANY_IMAGES, self.target.row))?;
            for a in images[0][0]..=images[1][0] {
                for b in images[0][1]..=images[1][1] {
                    for c in images[0][2]..=images[1][2] {
                        if (0..3).any(|k| !(done[0][k]..=done[1][k]).contains(&[a, b, c][k])) {
                            self.search_image([a, b, c], stack);
                        }
                    }
                }
            }
            self.best.tighten();
            if reach >= needed(self.best.bound()) {
                return Ok(());
            }
            (done, reach) = (images, reach * IMAGE_GROWTH);
        }
    }

    #[inline(always)]
    fn offer(&mut self, place: usize) {
        let (label, shift, vector) = self.job.pair_at(self.target, place, self.shift);
        let (first, count) = exclusion(&self.job.form, self.target.label, self.shift);
        if label.wrapping_sub(first) >= count {
            self.best.offer(Neighbor { distance: length(vector), label, shift });
        }
    }

    /// Particles that were given the same position are equally far from anything, so only the first k by label
    /// matter, and one more in case the target is among them.
    #[cold]
    fn visit_pile(&mut self, pile: Range<usize>) {
        let (job, k) = (self.job, self.k);
        let leaders = self.piles.remove(&pile.start).unwrap_or_else(|| {
            let particle = |place: u32| job.sources.by_place[place as usize].tag();
            let given =
                |place: u32| job.sources.given[particle(place) as usize].position.map(|x| (x.into() + 0.0).to_bits());
            let mut places: Vec<u32> = (pile.start as u32..pile.end as u32).collect();
            places.sort_unstable_by_key(|&place| {
                (given(place), if job.form.curve_order { place } else { particle(place) })
            });
            places.chunk_by(|&a, &b| given(a) == given(b)).flat_map(|same| same.iter().take(k + 1)).copied().collect()
        });
        self.work[0] += leaders.len() as u64;
        leaders.iter().for_each(|&place| self.offer(place as usize));
        self.piles.insert(pile.start, leaders);
    }
}

impl<T: Real> Visitor<T> for Walk<'_, T> {
    /// Each step of the pair formula keeps the order of its inputs, so no particle is nearer than its box's gaps say.
    fn open(&mut self, _: usize, siblings: &[NodeBox<T>]) -> u32 {
        self.work[1] += siblings.len() as u64;
        let mut opened = 0;
        for (sibling, node) in siblings.iter().enumerate() {
            let is_near = length(gaps(self.moved, corners_of(node), self.slack)) <= self.best.bound();
            let (first, count) = (node.lo.tag() as usize, node.hi.tag());
            if is_near && count > LEAST_PILE && count != INTERNAL && node.lo.position == node.hi.position {
                let pile = first.max(self.places.start)..self.places.end.min(first + count as usize);
                if !pile.is_empty() {
                    self.visit_pile(pile);
                }
            } else {
                opened |= u32::from(is_near) << sibling;
            }
        }
        opened
    }

    fn visit(&mut self, places: Range<usize>) {
        self.work[0] += places.len() as u64;
        places.for_each(|place| self.offer(place));
    }
}
