//! What a run gives back: its particles in the caller's order, and its totals.

use nearkin_kernels::{Buffer, Cause, Real, Result};

use super::totals::{Sums, Totals, add};
use super::{Leapfrog, cpu, gpu};

impl<T: Real> Leapfrog<T> {
    /// The positions, in your order. It waits.
    pub fn positions(&self) -> Result<Vec<[T; 3]>> {
        self.check()?;
        self.state.download(self.state.positions())
    }

    /// The velocities, in your order. It waits.
    pub fn velocities(&self) -> Result<Vec<[T; 3]>> {
        self.check()?;
        self.state.download(self.state.velocities())
    }

    /// What rounding to float32 has left out of [`Leapfrog::positions`], for [`Leapfrog::resume`]. The sum of the two
    /// is the position that the run goes by. In a float64 run they are zero. It waits.
    pub fn position_remainders(&self) -> Result<Vec<[f64; 3]>> {
        self.check()?;
        self.state.download(&self.state.positions.remainders)
    }

    /// As [`Leapfrog::position_remainders`], for the velocities.
    pub fn velocity_remainders(&self) -> Result<Vec<[f64; 3]>> {
        self.check()?;
        self.state.download(&self.state.velocities.remainders)
    }

    /// The potentials of the particles' own gravity, in your order. It waits, and costs as [`Leapfrog::totals`] does.
    pub fn potentials(&mut self) -> Result<Vec<T>> {
        self.together(|run| run.update_potentials().and_then(|()| run.state.download(run.potentials.potentials())))
    }

    /// The step that each particle wants next, in your order, for [a restart](super::LeapfrogBuilder::wanted_steps).
    /// There are none unless the last step chose itself. It waits.
    pub fn wanted_steps(&self) -> Result<Vec<f64>> {
        self.check()?;
        if self.state.wanted.is_empty() { Ok(Vec::new()) } else { self.state.download(&self.state.wanted) }
    }

    /// As [`Leapfrog::positions`], into a buffer on the run's device.
    pub fn positions_into(&self, out: &mut Buffer<[T; 3]>) -> Result<()> {
        self.check().and_then(|()| self.state.unsort(self.state.positions(), out))
    }

    /// The same for the velocities.
    pub fn velocities_into(&self, out: &mut Buffer<[T; 3]>) -> Result<()> {
        self.check().and_then(|()| self.state.unsort(self.state.velocities(), out))
    }

    /// The same for the potentials.
    pub fn potentials_into(&mut self, out: &mut Buffer<T>) -> Result<()> {
        self.together(|run| run.update_potentials().and_then(|()| run.state.unsort(run.potentials.potentials(), out)))
    }

    /// Energy, momentum and angular momentum. It waits.
    ///
    /// The first call after a step computes the potentials, which takes up to as long as a step. It does not affect
    /// the orbits.
    pub fn totals(&mut self) -> Result<Totals> {
        let sums = self.together(|run| run.update_potentials().and_then(|()| run.sum()))?;
        Totals::new(sums, self.expansion.map_or(1.0, |_| self.time()), self.books.work)
    }

    /// The potentials count only if they are known.
    fn sum(&mut self) -> Result<Sums> {
        let (state, potentials) = (&self.state, self.has_potentials.then(|| self.potentials.potentials()));
        let parts = match state.device().is_cpu() {
            true => cpu::sum(state, potentials, &self.outside),
            false => gpu::sum(state, potentials, &self.outside, &mut self.books.sums),
        };
        self.state.ranks.reduce(parts?.into_iter().fold(Sums::default(), add), add)
    }

    fn update_potentials(&mut self) -> Result<()> {
        self.check()?;
        if self.state.ranks.any(!self.has_potentials)? {
            self.compute((self.steps(), None), |run| run.forces.potentials(&mut run.state, &mut run.potentials))?;
            self.has_potentials = true;
        }
        Ok(())
    }

    /// In a comoving run, enters what the expansion has taken since the last call. Then it waits.
    pub(super) fn note_expansion(&mut self) -> Result<()> {
        if self.expansion.is_some() {
            let (scale_factor, [kinetic, ..]) = (self.time(), self.sum()?);
            self.books.note(scale_factor, kinetic / (scale_factor * scale_factor));
        }
        Ok(())
    }

    /// Takes the balance that a bound counts from, unless that is known.
    pub(super) fn start_energy_check(&mut self) -> Result<()> {
        if self.books.bound.is_finite() && self.books.checked.is_none() {
            self.books.checked = Some((self.totals()?.balance(), self.steps()));
        }
        Ok(())
    }

    /// Checks any bound, if so many steps have passed since it last held.
    pub(super) fn check_energy(&mut self, steps: u64) -> Result<()> {
        let Some((first, _)) = self.books.checked.filter(|&(_, last)| self.steps() - last >= steps) else {
            return Ok(());
        };
        let (totals, bound) = (self.totals()?, self.books.bound);
        let change = (totals.balance() - first).abs();
        if change > bound * totals.scale() {
            return Err(Cause::Precision.error(
                "max_energy_error",
                format!(
                    "by the time {:?} the energy has changed by {:.2e} times K + |U|, and the bound is {bound}, so the \
                 steps do not resolve the orbits; use a smaller step accuracy or a larger softening, or raise \
                 the bound",
                    self.time(),
                    change / totals.scale()
                ),
            ));
        }
        self.books.checked = Some((first, self.steps()));
        Ok(())
    }
}
