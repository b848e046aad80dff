//! Direct sums. Each adds its terms in an order that does not depend on the number of threads.

use std::ops::Range;

use nearkin_kernels::progress::Task;
use nearkin_kernels::{Real, Result};

use super::pairs::Pairs;
use super::pool::Pool;
use super::simd::{MOST_LANES, Scalar};
use super::tasks::for_chunks;
use super::tile::{HostCloud, Sum, Target, Tile};
use super::tuning::{BLOCKS, FEWEST_TARGETS, MOST_TARGETS, SERIAL_PAIRS, SMALLEST_BLOCK, TILE};
use crate::Field;
use crate::scene::Scene;

/// What one thread needs to sum in `U`.
#[derive(Default)]
pub(super) struct Scratch<U: Real> {
    tile: Tile<U>,
    targets: Vec<Target<U>>,
}

/// A sum in `U` over unsorted clouds of `T`.
pub(super) struct DirectSum<'a, T, U: Real> {
    pairs: Pairs,
    sources: HostCloud<'a, T>,
    targets: HostCloud<'a, T>,
    pool: &'a Pool<Scratch<U>>,
    task: &'a Task<'a>,
}

/// The progress of a sum at this many targets, in ordered pairs.
pub(super) fn task<'a, T: Real>(scene: &Scene<'a, T>, targets: usize) -> Task<'a> {
    scene.sources.cloud.ids.device().task(scene.sources.len().saturating_mul(targets))
}

type Half<'a> = dyn FnMut() -> Result<()> + Send + 'a;

/// The sums of some consecutive particles.
struct Block<'a> {
    start: usize,
    sums: &'a mut [Sum],
}

impl Block<'_> {
    fn places(&self) -> Range<usize> {
        self.start..self.start + self.sums.len()
    }

    fn halves(&mut self) -> [Block<'_>; 2] {
        let middle = (self.sums.len() / 2).next_multiple_of(MOST_LANES).min(self.sums.len());
        let (low, high) = self.sums.split_at_mut(middle);
        [Block { start: self.start, sums: low }, Block { start: self.start + middle, sums: high }]
    }
}

impl<'a, T: Scalar, U: Scalar> DirectSum<'a, T, U> {
    pub fn new(scene: &Scene<'a, T>, out: &Field<T>, pool: &'a Pool<Scratch<U>>, task: &'a Task<'a>) -> Result<Self> {
        let (sources, targets) = (HostCloud::new(&scene.sources.cloud)?, HostCloud::new(&scene.targets.cloud)?);
        Ok(Self { pairs: Pairs::new(scene, out), sources, targets, pool, task })
    }

    /// Adds to each `sums[k]` the pull of all sources on the target at `place(k)`.
    pub fn one_sided(&self, place: &(dyn Fn(usize) -> usize + Sync), sums: &mut [Sum]) -> Result<()> {
        let sources = 0..self.sources.ids.len();
        let is_serial = sums.len().saturating_mul(sources.len()) <= SERIAL_PAIRS;
        let share = if is_serial { MOST_TARGETS } else { sums.len().div_ceil(2 * rayon::current_num_threads()) };
        let size = share.clamp(FEWEST_TARGETS, MOST_TARGETS);
        for_chunks(sums, size, !is_serial, &|first, sums| self.pull(sources.clone(), &|k| place(first + k), sums))
    }

    fn pull(&self, sources: Range<usize>, place: &dyn Fn(usize) -> usize, sums: &mut [Sum]) -> Result<()> {
        self.pool.with(|Scratch { tile, targets }| {
            targets.clear();
            targets.extend((0..sums.len()).map(|k| self.targets.target(place(k))));
            for start in sources.clone().step_by(TILE) {
                let places = start..sources.end.min(start + TILE);
                let ids = &self.sources.ids[places.clone()];
                let (first, last) = (ids[0], ids[ids.len() - 1]);
                for (k, target) in targets.iter_mut().enumerate() {
                    let id = self.targets.ids[place(k)];
                    let lane = if (first..=last).contains(&id) { ids.binary_search(&id).ok() } else { None };
                    target.lane = lane.map(|lane| lane as u16);
                }
                tile.len = 0;
                tile.extend(&self.sources, places);
                self.pairs.pull(tile, targets, sums);
                self.task.advance(tile.len * targets.len())?;
            }
            Ok(())
        })
    }

    /// Adds to each sum the pull of all other particles. Only within the smallest blocks is a pair evaluated twice.
    pub fn symmetric(&self, sums: &mut [Sum]) -> Result<()> {
        self.within(&mut Block { start: 0, sums })
    }

    fn block_size(&self) -> usize {
        self.sources.ids.len().div_ceil(BLOCKS).clamp(SMALLEST_BLOCK, TILE)
    }

    fn join(&self, first: &mut Half, second: &mut Half) -> Result<()> {
        let count = self.sources.ids.len();
        if count.saturating_mul(count) / 2 <= SERIAL_PAIRS {
            return first().and_then(|()| second());
        }
        let (first, second) = rayon::join(first, second);
        first.and(second)
    }

    fn within(&self, block: &mut Block) -> Result<()> {
        self.task.check()?;
        if block.sums.len() <= SMALLEST_BLOCK {
            let start = block.start;
            return self.pull(block.places(), &|k| start + k, block.sums);
        }
        let [mut low, mut high] = block.halves();
        self.join(&mut || self.within(&mut low), &mut || self.within(&mut high))?;
        self.between(&mut low, &mut high)
    }

    /// The four pairs of halves go in two rounds, so that no two tasks share a sum.
    fn between(&self, first: &mut Block, second: &mut Block) -> Result<()> {
        self.task.check()?;
        if first.sums.len().max(second.sums.len()) > self.block_size() {
            let ([mut a, mut b], [mut c, mut d]) = (first.halves(), second.halves());
            self.join(&mut || self.between(&mut a, &mut c), &mut || self.between(&mut b, &mut d))?;
            return self.join(&mut || self.between(&mut a, &mut d), &mut || self.between(&mut b, &mut c));
        }
        self.pool.with(|Scratch { tile, targets }| {
            targets.clear();
            targets.extend(second.places().map(|place| self.sources.target(place)));
            tile.len = 0;
            tile.extend(&self.sources, first.places());
            self.pairs.pull_mutually((tile, first.sums), targets, second.sums);
            self.task.advance(2 * tile.len * targets.len())
        })
    }
}
