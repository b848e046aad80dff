//! Works through the lists of one node of targets.

use std::ops::Range;

use nearkin_kernels::progress::Task;
use nearkin_kernels::{Device, Real, Result};

use super::geometry::Extent;
use super::lists::Lists;
use super::rule::Rule;
use super::series::{Batch, Expansion, Site};
use super::terms::{Series, under, up_to};
use super::upward::{Source, Tree};
use crate::cpu::pairs::Pairs;
use crate::cpu::simd::Scalar;
use crate::cpu::tile::{HostCloud, Sum, Target, Tile};
use crate::cpu::tuning::{MOST_TARGETS, TILE};
use crate::scene::NOBODY;

/// What every task of a pass reads.
#[derive(Clone, Copy)]
pub(super) struct Pass<'a, T> {
    pub device: &'a Device,
    /// That of the whole pass, to ask whether it should stop.
    pub task: &'a Task<'a>,
    pub rule: Rule,
    pub pairs: Pairs,
    pub expansion: Expansion,
    pub cloud: HostCloud<'a, T>,
    pub sources: &'a [Source],
    pub moments: &'a [T],
    pub targets: Tree<'a, T>,
    /// For each id up to the last source's, its place among the sources or [`NOBODY`]. `None` if they are the targets.
    pub places: Option<&'a [u32]>,
}

/// What one thread needs for that.
pub(super) struct Scratch<T> {
    pub lists: Lists,
    pub batch: Box<Batch>,
    tile: Tile<T>,
    targets: Vec<Target<T>>,
    /// The same for the narrow list.
    narrow: Box<(Tile<f32>, Vec<Target<f32>>)>,
    /// Each target's place among the sources, or [`NOBODY`].
    selves: Vec<u32>,
}

impl<T: Real> Default for Scratch<T> {
    fn default() -> Self {
        let (lists, batch, tile) = (Lists::default(), bytemuck::zeroed_box(), Tile::default());
        Self { lists, batch, tile, targets: Vec::new(), narrow: Box::default(), selves: Vec::new() }
    }
}

impl<T: Scalar> Pass<'_, T> {
    fn fill(&self, batch: &mut Batch, nodes: &[u32], origin: [f64; 3]) {
        let width = under(self.rule.order);
        let sources = nodes.iter().map(|&node| {
            let source = &self.sources[node as usize];
            (source, &self.moments[node as usize * width..][..width])
        });
        batch.fill(&self.expansion, origin, sources);
    }

    /// Adds the far list to a local series.
    pub fn add_far(&self, scratch: &mut Scratch<T>, extent: &Extent, local: &mut Series) {
        let (batches, order) = (scratch.lists.far.chunks(self.expansion.width), self.rule.order);
        let (count, softenings) = (batches.len(), extent.softenings.map(T::from_f64));
        for (index, nodes) in batches.enumerate() {
            self.fill(&mut scratch.batch, nodes, extent.middle);
            let site = Site {
                position: [T::zero(); 3],
                radius: T::from_f64(extent.radius),
                softenings,
                order,
                continues: index > 0,
            };
            scratch.batch.expand(&self.expansion, &site, (index + 1 == count).then(|| &mut local[..up_to(order)]));
        }
    }

    /// Adds the other lists to each `sums[k]`, for the target at `place(k)`.
    pub fn add_rest(
        &self,
        scratch: &mut Scratch<T>,
        extent: &Extent,
        place: &dyn Fn(usize) -> usize,
        sums: &mut [Sum],
    ) -> Result<()> {
        for (chunk, sums) in sums.chunks_mut(MOST_TARGETS).enumerate() {
            scratch.targets.clear();
            scratch.selves.clear();
            for place in (0..sums.len()).map(|k| place(chunk * MOST_TARGETS + k)) {
                let by_id =
                    |places: &[u32]| places.get(self.targets.cloud.ids[place] as usize).map_or(NOBODY, |at| *at);
                scratch.targets.push(self.targets.cloud.target(place));
                scratch.selves.push(self.places.map_or(place as u32, by_id));
            }
            self.add_pointwise(scratch, sums);
            self.add_near(scratch, extent, sums)?;
        }
        Ok(())
    }

    fn add_pointwise(&self, scratch: &mut Scratch<T>, sums: &mut [Sum]) {
        for nodes in scratch.lists.pointwise.chunks(self.expansion.width) {
            self.fill(&mut scratch.batch, nodes, [0.0; 3]);
            for (target, sum) in scratch.targets.iter().zip(&mut *sums) {
                let site = Site {
                    position: target.position,
                    radius: T::zero(),
                    softenings: [target.softening; 2],
                    order: 1,
                    continues: false,
                };
                let mut field = [0.0; up_to(1)];
                scratch.batch.expand(&self.expansion, &site, Some(&mut field));
                *sum = [sum[0] + field[1], sum[1] + field[2], sum[2] + field[3], sum[3] + field[0]];
            }
        }
    }

    fn add_near(&self, scratch: &mut Scratch<T>, extent: &Extent, sums: &mut [Sum]) -> Result<()> {
        let Scratch { lists, tile, targets, narrow, selves, .. } = scratch;
        self.add_runs((&lists.near, [T::zero(); 3]), tile, (targets, selves), sums)?;
        if !lists.narrow.is_empty() {
            let ((tile, narrowed), origin) = (&mut **narrow, extent.middle.map(T::from_f64));
            narrowed.clear();
            narrowed.extend(targets.iter().map(|target| target.narrowed(origin)));
            // These sources lie apart from the targets, so none is a target itself.
            self.add_runs((&lists.narrow, origin), tile, (narrowed, &[]), sums)?;
        }
        Ok(())
    }

    /// Adds the pairs with `runs` of sources, in full tiles. The targets' positions are measured from `origin`.
    #[inline(always)]
    fn add_runs<U: Scalar>(
        &self,
        (runs, origin): (&[Range<usize>], [T; 3]),
        tile: &mut Tile<U>,
        (targets, selves): (&mut [Target<U>], &[u32]),
        sums: &mut [Sum],
    ) -> Result<()> {
        let own = selves.iter().filter(|&&place| place != NOBODY).map(|&place| place as usize);
        let (first_own, last_own) = own.fold((usize::MAX, 0), |(first, last), at| (first.min(at), last.max(at)));
        tile.len = 0;
        for mut run in runs.iter().cloned() {
            while !run.is_empty() {
                let places = run.start..run.end.min(run.start + TILE - tile.len);
                if places.start <= last_own && first_own < places.end {
                    for (target, &own) in targets.iter_mut().zip(selves) {
                        if places.contains(&(own as usize)) {
                            target.lane = Some((tile.len + own as usize - places.start) as u16);
                        }
                    }
                }
                run.start = places.end;
                tile.extend_from(origin, &self.cloud, places);
                if tile.len == TILE {
                    self.pairs.pull(tile, targets, sums);
                    targets.iter_mut().for_each(|target| target.lane = None);
                    tile.len = 0;
                    self.task.check()?;
                }
            }
        }
        self.pairs.pull(tile, targets, sums);
        Ok(())
    }
}
