//! From unsorted water to a freshly pruned list.

use std::sync::Arc;

use anyhow::Result;
use nearkin_pairlist::{Device, Schedule};

use super::physics::Field;
use super::system::System;
use super::water::Water;
use crate::{Details, Workload};

pub struct Build(System<f32>);

impl Build {
    pub fn new(device: &Device, water: Arc<Water>) -> Result<Self> {
        System::new(device, water, Field::Mixed, Schedule::default()).map(Self)
    }
}

impl Workload for Build {
    fn run(&mut self) -> Result<()> {
        self.0.build()
    }

    fn check(&self) -> Result<()> {
        self.0.check_list(&self.0.start)?;
        self.0.check_prune(|_| Ok(()))
    }

    fn into_details(self: Box<Self>) -> Details {
        self.0.into_details(0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rows::failure_after;
    use crate::rows::pairlist::tiny;

    #[test]
    fn a_build_with_no_prune_fails_the_check() {
        let failure =
            failure_after(tiny(Build::new), |Build(system)| system.list.lock().rebuild(&system.start).unwrap());
        assert!(failure.contains("tiles where a pruned one has"), "{failure}");
    }
}
