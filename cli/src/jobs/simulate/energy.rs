//! The energy of a run over time: its bound, and its picture.

use anyhow::{Result, ensure};
use nearkin::formats::run::Run;
use nearkin::nbody::Totals;

use crate::output::plot::{Axis, Marks, Panel};
use crate::output::rounded;

pub struct Energies {
    /// E0, which may be that of the run which this one continues.
    pub initial: f64,
    /// What the bound counts from: E0, unless the run breaks it at its start already.
    reference: f64,
    /// On the change, as a share of K + |U|. Unlike E0, that sum is not near zero in a system that is barely bound.
    bound: f64,
    /// Times and energies.
    pub points: Vec<[f64; 2]>,
}

impl Energies {
    /// `first` are the totals at the start of `run`.
    pub fn new(run: &Run, bound: f64, first: &Totals) -> Self {
        let initial = run.initial_energy.unwrap_or(first.energy());
        let energies = Self { initial, reference: initial, bound, points: vec![[run.time, first.energy()]] };
        if energies.check(first, run.step).is_ok() { energies } else { Self { reference: first.energy(), ..energies } }
    }

    /// |E - E0| / |E0|, and zero if both are.
    pub fn error(&self, energy: f64) -> f64 {
        if energy == self.initial { 0.0 } else { ((energy - self.initial) / self.initial).abs() }
    }

    pub fn check(&self, totals: &Totals, step: u64) -> Result<()> {
        let (change, bound) = ((totals.energy() - self.reference).abs(), self.bound);
        let scale = totals.kinetic_energy() + totals.potential_energy().abs();
        let [from, to, share] = [self.reference, totals.energy(), change / scale].map(rounded);
        ensure!(
            change <= bound * scale || bound.is_infinite(),
            "by step {step} the energy has gone from {from} to {to}, a change of {share} times K + |U| where the bound \
             is {bound}, so the steps do not resolve the orbits; take a smaller --dt or a larger --softening, or allow \
             it with --max-energy-error"
        );
        Ok(())
    }

    /// It keeps the sign, which tells a drift from a swing.
    pub fn panel(&self, caption: String) -> Panel {
        let initial = self.initial;
        let (name, unit) = if initial == 0.0 { ("E − E₀", 1.0) } else { ("(E − E₀) / |E₀|", initial.abs()) };
        let error = |energy: f64| ((energy - initial) / unit).clamp(f64::MIN, f64::MAX);
        let points: Vec<_> = self.points.iter().map(|&[time, energy]| [time, error(energy)]).collect();
        let [low, high] = [f64::min, f64::max].map(|pick| points.iter().map(|point| point[1]).fold(0.0, pick));
        let room = high / 16.0 - low / 16.0;
        Panel {
            title: "Energy error".into(),
            caption,
            x: Axis::new("t", points[0][0], points[points.len() - 1][0]),
            y: Axis::new(name, low - room, high + room),
            marks: Marks::Curve { points, level: 0.0 },
        }
    }
}
