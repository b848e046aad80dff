//! The far and the near field of one node of targets, from its lists.

use std::ops::Range;

use nearkin_kernels::host::simd::Scalar;
use nearkin_kernels::progress::Task;
use nearkin_kernels::{Device, Real, Result};

use super::geometry::Extent;
use super::lists::InteractionLists;
use super::rule::OpeningRule;
use super::series::{Expansion, ExpansionPoint, SourceBatch};
use super::terms::{Series, up_to};
use super::upward::{SortedTree, SourceNode};
use crate::output::FieldSum;
use crate::pairs::pool::Pool;
use crate::pairs::tile::{SourceTile, TILE, Target};
use crate::pairs::{MOST_TARGETS, PairSum};
use crate::particles::arrays::{NO_ID, ParticleSlices};

/// What every task of a pass reads.
#[derive(Clone, Copy)]
pub(super) struct PassArrays<'a, T> {
    pub device: &'a Device,
    /// That of the whole pass, to ask whether it should stop.
    pub task: &'a Task<'a>,
    pub rule: OpeningRule,
    pub pairs: PairSum,
    pub expansion: Expansion,
    pub particles: ParticleSlices<'a, T>,
    pub sources: &'a [SourceNode],
    pub moments: &'a [T],
    pub targets: SortedTree<'a, T>,
    /// For each node of targets.
    pub extents: &'a [Extent],
    pub weakest: &'a [f64],
    pub scratch: &'a Pool<Scratch<T>>,
    /// For each id up to the last source's, its index among the sources or [`NO_ID`]. `None` if they are the targets.
    pub index_of_id: Option<&'a [u32]>,
}

/// What one thread needs for that.
pub(super) struct Scratch<T> {
    pub lists: InteractionLists,
    pub batch: Box<SourceBatch>,
    tile: SourceTile<T>,
    targets: Vec<Target<T>>,
    /// The same for the narrow list.
    narrow: Box<(SourceTile<f32>, Vec<Target<f32>>)>,
    /// Each target's index among the sources, or [`NO_ID`].
    own_indices: Vec<u32>,
}

impl<T: Real> Default for Scratch<T> {
    fn default() -> Self {
        let (lists, batch, tile) = (InteractionLists::default(), bytemuck::zeroed_box(), SourceTile::default());
        Self { lists, batch, tile, targets: Vec::new(), narrow: Box::default(), own_indices: Vec::new() }
    }
}

impl<T: Scalar> PassArrays<'_, T> {
    /// Adds the far list to a local series.
    pub fn add_far(&self, scratch: &mut Scratch<T>, extent: &Extent, local: &mut Series) {
        let (batches, order) = (scratch.lists.far.chunks(self.expansion.width), self.rule.order);
        let (radius, softenings) = (T::from_f64(extent.radius), extent.softenings.map(T::from_f64));
        let last = batches.len().wrapping_sub(1);
        for (index, nodes) in batches.enumerate() {
            scratch.batch.fill(&self.expansion, extent.middle, nodes, (self.sources, self.moments));
            let point = ExpansionPoint { position: [T::zero(); 3], radius, softenings, order, continues: index > 0 };
            scratch.batch.expand(&self.expansion, &point, (index == last).then(|| &mut local[..up_to(order)]));
        }
    }

    /// Adds the other lists to each `sums[k]`, for the target at `index(k)`.
    pub fn add_rest(
        &self,
        scratch: &mut Scratch<T>,
        extent: &Extent,
        index: &dyn Fn(usize) -> usize,
        sums: &mut [FieldSum],
    ) -> Result<()> {
        for (chunk, sums) in sums.chunks_mut(MOST_TARGETS).enumerate() {
            scratch.targets.clear();
            scratch.own_indices.clear();
            for index in (0..sums.len()).map(|k| index(chunk * MOST_TARGETS + k)) {
                let by_id =
                    |indices: &[u32]| indices.get(self.targets.particles.ids[index] as usize).map_or(NO_ID, |at| *at);
                scratch.targets.push(Target::of(&self.targets.particles, index));
                scratch.own_indices.push(self.index_of_id.map_or(index as u32, by_id));
            }
            self.add_pointwise(scratch, sums);
            self.add_near(scratch, extent, sums)?;
        }
        Ok(())
    }

    fn add_pointwise(&self, scratch: &mut Scratch<T>, sums: &mut [FieldSum]) {
        for nodes in scratch.lists.pointwise.chunks(self.expansion.width) {
            scratch.batch.fill(&self.expansion, [0.0; 3], nodes, (self.sources, self.moments));
            for (target, sum) in scratch.targets.iter().zip(&mut *sums) {
                let (position, softenings) = (target.position, [target.softening; 2]);
                let point = ExpansionPoint { position, radius: T::zero(), softenings, order: 1, continues: false };
                let mut field = [0.0; up_to(1)];
                scratch.batch.expand(&self.expansion, &point, Some(&mut field));
                *sum = [sum[0] + field[1], sum[1] + field[2], sum[2] + field[3], sum[3] + field[0]];
            }
        }
    }

    fn add_near(&self, scratch: &mut Scratch<T>, extent: &Extent, sums: &mut [FieldSum]) -> Result<()> {
        let Scratch { lists, tile, targets, narrow, own_indices, .. } = scratch;
        self.add_runs((&lists.near, [T::zero(); 3]), tile, (targets, own_indices), sums)?;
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
        tile: &mut SourceTile<U>,
        (targets, own_indices): (&mut [Target<U>], &[u32]),
        sums: &mut [FieldSum],
    ) -> Result<()> {
        let own = own_indices.iter().filter(|&&index| index != NO_ID).map(|&index| index as usize);
        let (first_own, last_own) = own.fold((usize::MAX, 0), |(first, last), at| (first.min(at), last.max(at)));
        tile.len = 0;
        for mut run in runs.iter().cloned() {
            while !run.is_empty() {
                let indices = run.start..run.end.min(run.start + TILE - tile.len);
                if indices.start <= last_own && first_own < indices.end {
                    for (target, &own) in targets.iter_mut().zip(own_indices) {
                        if indices.contains(&(own as usize)) {
                            target.lane = Some((tile.len + own as usize - indices.start) as u16);
                        }
                    }
                }
                run.start = indices.end;
                tile.extend(origin, &self.particles, indices);
                if tile.len == TILE {
                    self.pairs.add_tile(tile, targets, sums);
                    targets.iter_mut().for_each(|target| target.lane = None);
                    tile.len = 0;
                    self.task.check()?;
                }
            }
        }
        self.pairs.add_tile(tile, targets, sums);
        Ok(())
    }
}
