//! The steps of a simulation of moving water: an update, then the forces.

use std::sync::{Arc, OnceLock};

use anyhow::{Result, ensure};
use nearkin_pairlist::{Buffer, Device, Schedule};

use super::motion::Motion;
use super::physics::Field;
use super::system::System;
use super::water::Water;
use crate::{Details, Upkeep, Workload};

const STEPS: usize = 100;
/// An audit costs several builds. It comes one step before each multiple of this, so that under the fixed schedule it
/// meets every list at its oldest.
const AUDIT_EVERY: usize = 10;

pub struct Steps {
    system: System<f32>,
    /// The positions at each step, so that the move is not timed.
    frames: Vec<Buffer<[f32; 3]>>,
    forces: Buffer<[f32; 3]>,
    may_miss_pairs: bool,
    upkeep: OnceLock<Upkeep>,
}

impl Steps {
    pub fn new(device: &Device, water: Arc<Water>, schedule: Schedule) -> Result<Self> {
        Self::with_length(device, water, schedule, STEPS)
    }

    fn with_length(device: &Device, water: Arc<Water>, schedule: Schedule, steps: usize) -> Result<Self> {
        let mut motion = Motion::new(&water);
        let frames = (0..steps).map(|_| device.upload(motion.advance(1))).collect::<Result<_, _>>()?;
        Ok(Self {
            system: System::new(device, water, Field::Mixed, schedule)?,
            frames,
            forces: Buffer::new(device),
            may_miss_pairs: schedule != Schedule::automatic(),
            upkeep: OnceLock::new(),
        })
    }

    /// Makes the updates of a run again, with audits between them.
    fn replay(&self) -> Result<Upkeep> {
        self.system.build()?;
        let mut list = self.system.list.lock();
        let (before, mut audits, mut missed_pairs, mut shares) = (list.stats()?, 0, 0, 0.0);
        for (step, frame) in (1..).zip(&self.frames) {
            list.update(frame)?;
            if step % AUDIT_EVERY == AUDIT_EVERY - 1 {
                audits += 1;
                missed_pairs += list.audit()?;
                shares += list.stats()?.share_in_range();
            }
        }
        let after = list.stats()?;
        let (builds, prunes) = (after.builds - before.builds, after.prunes - before.prunes);
        Ok(Upkeep { builds, prunes, audits, missed_pairs, share_in_range: shares / f64::from(audits) })
    }
}

impl Workload for Steps {
    fn restore(&mut self) -> Result<()> {
        self.system.build()
    }

    fn run(&mut self) -> Result<()> {
        let mut list = self.system.list.lock();
        for frame in &self.frames {
            list.update(frame)?;
            list.forces(&mut self.forces)?;
        }
        Ok(())
    }

    fn steps(&self) -> u32 {
        self.frames.len() as u32
    }

    fn check(&self) -> Result<()> {
        // The fixed schedule builds at the last step, so it too has every pair there.
        self.system.list.check_count()?;
        self.system.reference(&self.frames[self.frames.len() - 1])?.check_forces(&self.forces.to_vec()?)?;
        let upkeep = self.replay()?;
        self.upkeep.get_or_init(|| upkeep);
        ensure!(
            self.may_miss_pairs || upkeep.missed_pairs == 0,
            "the audits found {} missed pairs",
            upkeep.missed_pairs
        );
        Ok(())
    }

    fn into_details(self: Box<Self>) -> Details {
        Details { upkeep: self.upkeep.get().copied(), ..self.system.into_details(self.frames.len()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rows::pairlist::tiny;
    use crate::rows::{corrupt, failure_after};

    fn row(schedule: Schedule) -> Steps {
        tiny(|device, water| Steps::with_length(device, water, schedule, 10))
    }

    #[test]
    fn the_forces_of_an_earlier_step_fail_the_check() {
        let failure = failure_after(row(Schedule::automatic()), |row| {
            row.frames.swap(8, 9);
            row.run().unwrap();
            row.frames.swap(8, 9);
        });
        assert!(failure.starts_with("the force on atom"), "{failure}");
    }

    #[test]
    fn pairs_missed_on_the_way_are_counted_and_fail_a_list_that_may_miss_none() -> Result<()> {
        let mut row = row(Schedule::fixed(10, 2, 3));
        // A whole molecule leaps, since a torn one would change which images are excluded, and so force a build.
        let molecule = row.system.water.atoms[0];
        corrupt(&mut row.frames[8], |positions| molecule.iter().for_each(|&atom| positions[atom as usize][0] += 3.0));
        row.run().and_then(|()| row.check())?;
        let Upkeep { builds, prunes, audits, missed_pairs, .. } = row.upkeep.get().copied().unwrap_or_default();
        assert_eq!((builds, prunes, audits, missed_pairs > 0), (1, 4, 1, true));

        row.may_miss_pairs = false;
        let failure = row.check().unwrap_err().to_string();
        assert!(failure.starts_with("the audits found"), "{failure}");
        Ok(())
    }
}
