//! Forces from a freshly pruned list.

use std::sync::Arc;

use anyhow::Result;
use nearkin_pairlist::{Buffer, Device, Energies, Real, Schedule};

use super::physics::Field;
use super::scalar;
use super::system::System;
use super::water::Water;
use crate::{Details, Peer, Settings, Workload};

type TimePeers<T> = fn(&System<T>, &[[T; 3]], Option<usize>) -> Result<Vec<Peer>>;

pub struct Force<T> {
    system: System<T>,
    forces: Buffer<[T; 3]>,
    /// `None` if the row asks only for forces.
    energies: Option<Energies>,
    time_peers: Option<TimePeers<T>>,
}

impl<T: Real> Force<T> {
    pub fn new(device: &Device, water: Arc<Water>, field: Field) -> Result<Self> {
        let system = System::new(device, water, field, Schedule::default())?;
        Ok(Self { system, forces: Buffer::new(device), energies: None, time_peers: None })
    }

    pub fn with_energies(self) -> Self {
        Self { energies: Some(Energies::default()), ..self }
    }
}

impl Force<f32> {
    /// Also times scalar loops on the CPU. The field is a reaction field.
    pub fn with_peers(self) -> Self {
        Self { time_peers: Some(scalar::time), ..self }
    }
}

impl<T: Real> Workload for Force<T> {
    fn run(&mut self) -> Result<()> {
        let mut list = self.system.list.lock();
        match &mut self.energies {
            Some(energies) => *energies = list.forces_and_energies(&mut self.forces)?,
            None => list.forces(&mut self.forces)?,
        }
        Ok(())
    }

    fn check(&self) -> Result<()> {
        self.system.list.check_count()?;
        let reference = self.system.reference(&self.system.start)?;
        reference.check_forces(&self.forces.to_vec()?)?;
        self.energies.iter().try_for_each(|energies| reference.check_energies(energies))
    }

    fn peers(&self, settings: &Settings) -> Result<Vec<Peer>> {
        let Some(time) = self.time_peers.filter(|_| settings.cpu_peers) else { return Ok(Vec::new()) };
        time(&self.system, &self.forces.to_vec()?, settings.runs)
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

    fn row() -> Force<f32> {
        tiny(|device, water| Force::new(device, water, Field::Mixed))
    }

    #[test]
    fn a_force_that_is_off_by_a_thousandth_fails_the_check() {
        let spoil = |forces: &mut [[f32; 3]]| forces[7] = forces[7].map(|x| x * 1.001);
        let failure = failure_after(row(), |row| corrupt(&mut row.forces, spoil));
        assert!(failure.starts_with("the force on atom 7 is"), "{failure}");
    }

    #[test]
    fn an_energy_that_is_off_by_a_ten_thousandth_fails_the_check() {
        let failure =
            failure_after(row().with_energies(), |row| row.energies.as_mut().unwrap().lennard_jones *= 1.0001);
        assert!(failure.starts_with("the Lennard-Jones energy is"), "{failure}");
    }
}
