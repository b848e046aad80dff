//! The exact atom pairs of a freshly pruned list.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::{Result, ensure};
use nearkin_pairlist::{Device, Pairs, Schedule};

use super::physics::{CUTOFF, Field};
use super::system::System;
use super::water::Water;
use crate::inputs::sample;
use crate::{Details, Workload};

/// All the pairs are gigabytes, so the check reads this many runs of this length.
const RUNS: usize = 64;
const RUN_LENGTH: usize = 2048;

pub struct Export {
    system: System<f32>,
    pairs: Pairs,
}

impl Export {
    pub fn new(device: &Device, water: Arc<Water>) -> Result<Self> {
        let system = System::new(device, water, Field::Mixed, Schedule::default())?;
        Ok(Self { system, pairs: Pairs::new(device) })
    }
}

impl Workload for Export {
    fn run(&mut self) -> Result<()> {
        Ok(self.system.list.lock().export(&mut self.pairs)?)
    }

    fn check(&self) -> Result<()> {
        let (System { water, list, start, .. }, pairs) = (&self.system, &self.pairs);
        list.check_count()?;
        let (count, expected) = (pairs.atoms().len(), list.lock().stats()?.pairs as usize);
        ensure!(count == expected && pairs.shifts().len() == count, "there are {count} pairs, and not {expected}");
        ensure!(pairs.excluded() == 3 * water.atoms.len(), "{} pairs are excluded", pairs.excluded());

        let (positions, mut seen) = (start.to_vec()?, HashSet::new());
        let runs: HashSet<usize> = sample(count.div_ceil(RUN_LENGTH), RUNS).into_iter().collect();
        for range in runs.into_iter().map(|run| run * RUN_LENGTH..count.min((run + 1) * RUN_LENGTH)) {
            let found = pairs.atoms().read(range.clone())?.into_iter().zip(pairs.shifts().read(range.clone())?);
            for (slot, (atoms, shift)) in range.zip(found) {
                let ([i, j], name) = (atoms.map(|atom| atom as usize), || format!("pair {atoms:?} at shift {shift:?}"));
                let is_in_half = j < positions.len() && (i, [0; 3]) < (j, shift);
                ensure!(is_in_half && seen.insert((atoms, shift)), "{} is repeated or not in the half list", name());
                let distance = water.domain.distance(positions[i], positions[j], shift);
                ensure!(distance < CUTOFF, "{} is {distance} apart", name());
                let is_at_end = slot + pairs.excluded() >= count;
                ensure!(
                    water.excludes([i, j], distance) == is_at_end,
                    "{} is on the wrong side of the exclusions",
                    name()
                );
            }
        }
        Ok(())
    }

    fn into_details(self: Box<Self>) -> Details {
        self.system.into_details(0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rows::pairlist::tiny;
    use crate::rows::{corrupt, failure_after};

    #[test]
    fn pairs_that_are_out_of_range_fail_the_check() {
        let spoil = |positions: &mut [[f32; 3]]| positions[7][0] += 0.01;
        let failure = failure_after(tiny(Export::new), |row| corrupt(&mut row.system.start, spoil));
        assert!(failure.ends_with(" apart"), "{failure}");
    }
}
