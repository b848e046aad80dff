//! An adaptive fast multipole method.
//!
//! Each node of targets takes the sources that its parent left undecided. A source enters the node's local series,
//! is opened, or is left for the children. At a leaf the rest act on each target, as a series or pair by pair.

mod audit;
mod geometry;
mod lists;
mod pulls;
mod rule;
mod series;
mod terms;
mod upward;
mod walk;
mod weakest;

use nearkin_kernels::progress::Task;
use nearkin_kernels::{Buffer, Device, Real, Result};

use self::geometry::Extent;
use self::pulls::{Pass, Scratch};
use self::rule::Rule;
use self::series::Expansion;
use self::upward::{Source, Tree};
use self::walk::Path;
use super::pairs::Pairs;
use super::pool::Pool;
use super::rows;
use super::simd::Scalar;
use super::tile::Sum;
use crate::Field;
use crate::accuracy::{Aim, Sample};
use crate::scene::{NOBODY, Scene};

/// The values of the nodes, which the first pass of a call finds, and the scratch of the threads.
pub(super) struct Multipoles<T> {
    sources: Buffer<Source>,
    moments: Buffer<T>,
    /// These two are of the targets' tree.
    extents: Buffer<Extent>,
    weakest: Buffer<f64>,
    /// As in [`Pass`].
    places: Buffer<u32>,
    scratch: Pool<Scratch<T>>,
    paths: Pool<Path>,
    stacks: Pool<Vec<u32>>,
}

impl<T: Real> Multipoles<T> {
    pub fn new(device: &Device) -> Self {
        Self {
            sources: Buffer::new(device),
            moments: Buffer::new(device),
            extents: Buffer::new(device),
            weakest: Buffer::new(device),
            places: Buffer::new(device),
            scratch: Pool::default(),
            paths: Pool::default(),
            stacks: Pool::default(),
        }
    }
}

impl<T: Scalar> Multipoles<T> {
    /// One pass and its audit. `sums` has one for each target: on any pass but the first, that of the pass before.
    pub fn pass(&mut self, scene: &Scene<T>, aim: &Aim, sums: &mut [Sum], out: &mut Field<T>) -> Result<Vec<Sample>> {
        let (rule, pairs) = (Rule::new::<T>(aim, scene.law), Pairs::new(scene, out));
        let (sources, targets) = (Tree::new(scene.sources)?, Tree::new(scene.targets)?);
        let device = scene.sources.links().device();
        let task = device.task(100);
        if aim.is_first {
            self.prepare(&task, scene, [&sources, &targets], &rule)?;
        } else {
            task.part(10, || weakest::refine(&targets, sums, aim.floor, self.weakest.as_mut_slice()?))?;
        }
        let pass = &Pass {
            device,
            task: &task,
            rule,
            pairs,
            expansion: Expansion::new::<T>(pairs.level, rule.order, scene.law),
            cloud: sources.cloud,
            sources: self.sources.as_slice()?,
            moments: self.moments.as_slice()?,
            targets,
            places: (!scene.targets_are_sources()).then_some(self.places.as_slice()?),
        };
        let (extents, weakest) = (self.extents.as_slice()?, self.weakest.as_slice()?);
        let (scratch, paths) = (&self.scratch, &self.paths);
        task.part(85, || walk::walk(pass, (extents, weakest), (scratch, paths), sums))?;
        rows::write(scene, sums, out)?;
        task.part(5, || audit::audit(pass, sums, aim.samples, scratch))
    }

    /// It takes a tenth of `task`.
    fn prepare(&mut self, task: &Task, scene: &Scene<T>, [sources, targets]: [&Tree<T>; 2], rule: &Rule) -> Result<()> {
        task.part(1, || sources.find_extents(scene.frame.softening2, &mut self.extents))?;
        task.part(1, || sources.find_sources(self.extents.as_slice()?, rule.order, &mut self.sources))?;
        task.part(4, || sources.find_moments(self.sources.as_slice()?, rule.order, &mut self.moments))?;
        if !scene.targets_are_sources() {
            targets.find_extents(scene.frame.softening2, &mut self.extents)?;
            let are_points = targets.cloud.ids[0] == NOBODY;
            self.find_places(if are_points { &[] } else { sources.cloud.ids })?;
        }
        self.weakest.resize_filled(targets.links.len(), 0)?;
        if rule.bounds_errors() {
            let (extents, weakest) = (self.extents.as_slice()?, self.weakest.as_mut_slice()?);
            let sources = (self.sources.as_slice()?, scene.law);
            task.part(4, || weakest::estimate((targets, extents), sources, &self.stacks, weakest))?;
        }
        Ok(())
    }

    fn find_places(&mut self, ids: &[u32]) -> Result<()> {
        self.places.resize_filled(ids.iter().max().map_or(0, |&last| last as usize + 1), NOBODY as u8)?;
        let places = self.places.as_mut_slice()?;
        (0..).zip(ids).for_each(|(place, &id)| places[id as usize] = place);
        Ok(())
    }
}
