//! The energy of a run over time, and its picture.

use anyhow::Result;
use nearkin_nbody::{Leapfrog, Real};

use super::start::Start;
use crate::plot::{Axis, Marks, Panel};

/// A measurement costs up to a step, so a run makes no more than this for its picture.
const MEASUREMENTS: u64 = 100;

/// |E - E0| / |E0|, and zero if both are.
pub fn energy_error(energy: f64, initial: f64) -> f64 {
    if energy == initial { 0.0 } else { ((energy - initial) / initial).abs() }
}

pub struct History {
    first_step: u64,
    last_step: u64,
    /// Times and energies.
    points: Vec<[f64; 2]>,
}

impl History {
    pub fn new(start: &Start, energy: f64) -> Self {
        Self { first_step: start.step, last_step: start.last_step, points: vec![[start.time, energy]] }
    }

    /// Measures the energy after some steps, evenly spaced, and after the last.
    pub fn update<T: Real>(&mut self, leapfrog: &mut Leapfrog<T>) -> Result<()> {
        let (step, stride) = (leapfrog.steps(), (self.last_step - self.first_step).div_ceil(MEASUREMENTS));
        if (step - self.first_step).is_multiple_of(stride) || step == self.last_step {
            self.points.push([leapfrog.time(), leapfrog.totals()?.energy()]);
        }
        Ok(())
    }

    /// It keeps the sign, which tells a drift from a swing.
    pub fn panel(&self, initial: f64, note: String) -> Panel {
        let (name, unit) = if initial == 0.0 { ("E − E₀", 1.0) } else { ("(E − E₀) / |E₀|", initial.abs()) };
        let error = |energy: f64| ((energy - initial) / unit).clamp(f64::MIN, f64::MAX);
        let points: Vec<_> = self.points.iter().map(|&[time, energy]| [time, error(energy)]).collect();
        let [low, high] = [f64::min, f64::max].map(|pick| points.iter().map(|point| point[1]).fold(0.0, pick));
        let room = high / 16.0 - low / 16.0;
        Panel {
            title: "Energy error".into(),
            note,
            x: Axis::new("t", points[0][0], points[points.len() - 1][0]),
            y: Axis::new(name, low - room, high + room),
            marks: Marks::Curve { points, level: 0.0 },
        }
    }
}
