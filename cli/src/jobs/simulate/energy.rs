//! The energy of a run over time, and its picture.

use crate::output::plot::axis::Axis;
use crate::output::plot::panel::{Marks, Panel};

/// |E - E0| / |E0|, and zero if both are.
pub fn energy_error(energy: f64, initial: f64) -> f64 {
    if energy == initial { 0.0 } else { ((energy - initial) / initial).abs() }
}

pub struct EnergyCurve {
    /// Times and energies.
    points: Vec<[f64; 2]>,
}

impl EnergyCurve {
    pub fn new(time: f64, energy: f64) -> Self {
        Self { points: vec![[time, energy]] }
    }

    pub fn push(&mut self, time: f64, energy: f64) {
        self.points.push([time, energy]);
    }

    /// It keeps the sign, which tells a drift from a swing.
    pub fn panel(&self, initial: f64, caption: String) -> Panel {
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
