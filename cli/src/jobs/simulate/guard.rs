//! Stops a run whose energy is no longer kept.

use anyhow::{Result, ensure};
use nearkin::nbody::Totals;

use super::start::Start;
use crate::output::summary::rounded;

/// A measurement costs up to a step, so a run makes about this many.
const MEASUREMENTS: u64 = 100;

pub struct Guard {
    /// On |E - E0|, as a share of K + |U|. Unlike E0, that sum is not near zero in a system that is barely bound.
    bound: f64,
    initial_energy: f64,
    first_step: u64,
    last_step: u64,
}

impl Guard {
    /// `first` are the totals at the start. If they break the bound already, the steps to come are judged from there.
    pub fn new(bound: f64, start: &Start, initial_energy: f64, first: &Totals) -> Self {
        let guard = Self { bound, initial_energy, first_step: start.step, last_step: start.last_step };
        if guard.check(first, start.step).is_ok() { guard } else { Self { initial_energy: first.energy(), ..guard } }
    }

    /// Whether to measure after this step: at even spacing, and after the last.
    pub fn is_due(&self, step: u64) -> bool {
        let stride = (self.last_step - self.first_step).div_ceil(MEASUREMENTS);
        (step - self.first_step).is_multiple_of(stride) || step == self.last_step
    }

    pub fn check(&self, totals: &Totals, step: u64) -> Result<()> {
        let change = (totals.energy() - self.initial_energy).abs();
        let scale = totals.kinetic_energy() + totals.potential_energy().abs();
        ensure!(
            change <= self.bound * scale || self.bound.is_infinite(),
            "by step {step} the energy has gone from {} to {}, a change of {} times K + |U| where the bound is {}, so \
             the steps do not resolve the orbits; take a smaller --dt or a larger --softening, or allow it with \
             --max-energy-error",
            rounded(self.initial_energy),
            rounded(totals.energy()),
            rounded(change / scale),
            self.bound
        );
        Ok(())
    }
}
