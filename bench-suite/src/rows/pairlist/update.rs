//! One update under the automatic schedule, after a move so small that it neither builds nor prunes.

use std::sync::Arc;

use anyhow::{Result, ensure};
use nearkin_pairlist::{Buffer, Device, Schedule};

use super::motion::Motion;
use super::physics::Field;
use super::system::System;
use super::water::Water;
use crate::{Details, Workload};

pub struct Update {
    system: System<f32>,
    /// The positions after one step.
    moved: Buffer<[f32; 3]>,
}

impl Update {
    pub fn new(device: &Device, water: Arc<Water>) -> Result<Self> {
        let moved = device.upload(Motion::new(&water).advance(1))?;
        Ok(Self { system: System::new(device, water, Field::Mixed, Schedule::automatic())?, moved })
    }
}

impl Workload for Update {
    fn restore(&mut self) -> Result<()> {
        Ok(self.system.list.lock().update(&self.system.start)?)
    }

    fn run(&mut self) -> Result<()> {
        Ok(self.system.list.lock().update(&self.moved)?)
    }

    fn check(&self) -> Result<()> {
        let stats = self.system.list.lock().stats()?;
        let (builds, prunes) = (stats.builds - 1, stats.prunes);
        ensure!(builds + prunes == 0, "the updates made {builds} builds and {prunes} prunes");
        self.system.check_list(&self.moved)
    }

    fn into_details(self: Box<Self>) -> Details {
        self.system.into_details(1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rows::failure_after;
    use crate::rows::pairlist::tiny;

    #[test]
    fn stale_positions_or_a_build_fail_the_check() {
        let failure = failure_after(tiny(Update::new), |row| row.restore().unwrap());
        assert!(failure.starts_with("the force on atom"), "{failure}");
        let failure = failure_after(tiny(Update::new), |row| row.system.build().unwrap());
        assert_eq!(failure, "the updates made 1 builds and 0 prunes");
    }
}
