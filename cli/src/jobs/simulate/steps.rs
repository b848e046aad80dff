//! The loop over the steps, and what is saved when it cannot go on.

use anyhow::{Result, anyhow};
use nearkin::dynamic::Leapfrog;
use nearkin::formats::write::Snapshot;

use super::energy::{EnergyCurve, energy_error};
use super::guard::Guard;
use super::series::Series;
use super::snapshot;
use super::start::Start;
use super::step_progress::StepProgress;

pub struct Steps<'a> {
    pub start: &'a Start,
    pub series: Option<&'a Series>,
    pub guard: Guard,
    pub initial_energy: f64,
    /// The latest state that passed the guard, if there is an output. After a whole run it is the last.
    pub sound: Option<Snapshot<'a>>,
    pub history: EnergyCurve,
    /// The largest of any step.
    pub audited_error: Option<f64>,
    /// The numbered snapshots written.
    pub snapshots: u64,
}

impl<'s> Steps<'s> {
    /// Runs to the last step. If anything stops the run, the output gets the last sound state.
    pub fn take_all(
        &mut self,
        leapfrog: &mut Leapfrog,
        take_snapshot: impl Fn(&mut Leapfrog) -> Result<Snapshot<'s>>,
    ) -> Result<()> {
        let Err(error) = self.advance(leapfrog, take_snapshot) else { return Ok(()) };
        let Some((series, sound)) = self.series.zip(self.sound.as_ref()) else { return Err(error) };
        let (step, path) = (sound.run().step, series.last().path().display());
        Err(match snapshot::write(sound, series.last()) {
            Ok(()) => anyhow!("{error:#}. The last sound state, at step {step}, is in {path}"),
            Err(failure) => anyhow!("{error:#}. The last sound state is lost: {failure:#}"),
        })
    }

    fn advance(
        &mut self,
        leapfrog: &mut Leapfrog,
        take_snapshot: impl Fn(&mut Leapfrog) -> Result<Snapshot<'s>>,
    ) -> Result<()> {
        let mut progress = StepProgress::new(self.start.step, self.start.last_step);
        while leapfrog.steps() < self.start.last_step {
            leapfrog.step(self.start.dt)?;
            self.audited_error = self.audited_error.into_iter().chain(leapfrog.report().error()).reduce(f64::max);
            let (step, time) = (leapfrog.steps(), leapfrog.time());
            let output = self.series.and_then(|series| series.at(step));
            if self.guard.is_due(step) || output.is_some() {
                let totals = leapfrog.totals()?;
                self.guard.check(&totals, step)?;
                if self.guard.is_due(step) {
                    self.history.push(time, totals.energy());
                }
                self.sound = self.series.map(|_| take_snapshot(leapfrog)).transpose()?;
            }
            if let Some((output, snapshot)) = output.as_ref().zip(self.sound.as_ref()) {
                snapshot::write(snapshot, output)?;
                self.snapshots += 1;
            }
            let measure = || Ok(energy_error(leapfrog.totals()?.energy(), self.initial_energy));
            progress.update(step, time, output.is_some(), measure)?;
        }
        Ok(())
    }
}
