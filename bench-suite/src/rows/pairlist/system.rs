//! Water on a device with its list, and the checks that the rows share.

use std::sync::{Arc, Mutex, MutexGuard};

use anyhow::{Result, ensure};
use nearkin_pairlist::{Buffer, Device, PairList, PairListBuilder, Real, Schedule};

use super::physics::{CUTOFF, Field, INNER, OUTER};
use super::reference::Reference;
use super::water::Water;
use crate::rows::bytes_held_by;
use crate::{Details, Tiles};

/// A list that a check can ask about itself, which takes `&mut`.
pub struct Held<T>(Mutex<PairList<T>>);

impl<T: Real> Held<T> {
    pub fn new(list: PairList<T>) -> Self {
        Self(Mutex::new(list))
    }

    pub fn lock(&self) -> MutexGuard<'_, PairList<T>> {
        self.0.lock().expect("a panic ends the row")
    }

    /// Fails unless the list has exactly as many pairs as a neighbor search finds.
    pub fn check_count(&self) -> Result<()> {
        let missed = self.lock().audit()?;
        ensure!(missed == 0, "the list misses {missed} pairs");
        Ok(())
    }

    pub fn into_details(self, particles: usize) -> Details {
        let (stats, device) = {
            let mut list = self.lock();
            (list.stats().ok(), list.device().clone())
        };
        let tiles = stats.map(|stats| Tiles {
            built: stats.built_tiles,
            outer: stats.outer_tiles,
            inner: stats.inner_tiles,
            share_in_range: stats.share_in_range(),
        });
        Details {
            particles,
            input_bytes: particles * size_of::<[T; 3]>(),
            pairs: stats.map(|stats| 2 * stats.pairs),
            list_bytes: Some(bytes_held_by(self, &device)),
            tiles,
            ..Details::default()
        }
    }
}

pub struct System<T> {
    pub water: Arc<Water>,
    /// The positions before any move, from which the list was built.
    pub start: Buffer<[T; 3]>,
    pub list: Held<T>,
    pub field: Field,
    schedule: Schedule,
}

fn builder<T: Real>(device: &Device, water: &Water, cutoff: f64, schedule: Schedule) -> PairListBuilder<T> {
    let builder = PairList::builder(device, cutoff).radii(INNER, OUTER);
    builder.domain(water.domain).exclusions(&water.exclusions()).schedule(schedule)
}

impl<T: Real> System<T> {
    pub fn new(device: &Device, water: Arc<Water>, field: Field, schedule: Schedule) -> Result<Self> {
        let start = device.upload(&water.positions())?;
        let mut list = builder(device, &water, CUTOFF, schedule).build(&start)?;
        field.set(&water, &mut list)?;
        Ok(Self { water, start, list: Held::new(list), field, schedule })
    }

    /// From the unsorted positions at the start to a freshly pruned list.
    pub fn build(&self) -> Result<()> {
        let mut list = self.list.lock();
        list.rebuild(&self.start)?;
        Ok(list.prune_fresh()?)
    }

    pub fn reference(&self, positions: &Buffer<[T; 3]>) -> Result<Reference<'_, T>> {
        Ok(Reference::new(&self.water, self.field, positions.to_vec()?))
    }

    /// Fails unless the list has all pairs, and gives the right forces for `positions`.
    pub fn check_list(&self, positions: &Buffer<[T; 3]>) -> Result<()> {
        self.list.check_count()?;
        let mut forces = Buffer::new(positions.device());
        self.list.lock().forces(&mut forces)?;
        self.reference(positions)?.check_forces(&forces.to_vec()?)
    }

    /// Fails unless the list computes the tiles that the inner radius calls for, after a build and then `calls`.
    ///
    /// An audit sees only as far as the cutoff. So a twin, whose cutoff is the inner radius, gets the same calls: it
    /// has to miss no pair, and to have as many tiles.
    pub fn check_prune(&self, calls: impl FnOnce(&mut PairList<T>) -> Result<()>) -> Result<()> {
        let mut twin = builder(self.start.device(), &self.water, INNER, self.schedule).build(&self.start)?;
        calls(&mut twin)?;
        let missed = twin.audit()?;
        ensure!(missed == 0, "the prune leaves out {missed} pairs within the inner radius");
        let (found, expected) = (self.list.lock().stats()?.inner_tiles, twin.stats()?.inner_tiles);
        ensure!(found == expected, "the list computes {found} tiles where a pruned one has {expected}");
        Ok(())
    }

    /// `frames` counts the further sets of positions that the row holds, in place of a kernel that moves atoms.
    pub fn into_details(self, frames: usize) -> Details {
        let details = self.list.into_details(self.start.len());
        Details { spare_bytes: frames * details.input_bytes, ..details }
    }
}
