//! The rolling prune of all parts, after the atoms have moved from a fresh one.

use std::sync::Arc;

use anyhow::Result;
use nearkin_pairlist::{Buffer, Device, PairList, Schedule};

use super::motion::Motion;
use super::physics::Field;
use super::system::System;
use super::water::Water;
use super::{PARTS, PRUNE_EVERY};
use crate::{Details, Workload};

pub struct Rolling {
    system: System<f32>,
    /// The positions after as many steps as the fixed schedule takes to prune every part.
    moved: Buffer<[f32; 3]>,
    parts: usize,
}

impl Rolling {
    pub fn new(device: &Device, water: Arc<Water>, parts: usize) -> Result<Self> {
        let moved = device.upload(Motion::new(&water).advance(PARTS * PRUNE_EVERY))?;
        Ok(Self { system: System::new(device, water, Field::Mixed, Schedule::manual())?, moved, parts })
    }

    fn prune(&self, list: &mut PairList<f32>) -> Result<()> {
        Ok((0..self.parts).try_for_each(|part| list.prune_rolling(part, self.parts))?)
    }
}

impl Workload for Rolling {
    fn restore(&mut self) -> Result<()> {
        self.system.build()?;
        Ok(self.system.list.lock().update(&self.moved)?)
    }

    fn run(&mut self) -> Result<()> {
        self.prune(&mut self.system.list.lock())
    }

    fn check(&self) -> Result<()> {
        self.system.check_prune(|twin| {
            twin.update(&self.moved)?;
            self.prune(twin)
        })?;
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
    fn a_list_that_was_not_pruned_again_fails_the_check() {
        let failure = failure_after(tiny(|device, water| Rolling::new(device, water, 3)), |row| row.restore().unwrap());
        assert!(failure.contains("tiles where a pruned one has"), "{failure}");
    }
}
