//! The step that a particle wants next, from what its last one did to its acceleration.
//!
//! It is the time in which the acceleration changes by the `accuracy`, as a share of itself. That needs no softening,
//! no unit and no frame of rest. Three floors keep it from following what does not matter. Softened encounters count
//! only as far as Gadget's criterion has them. An acceleration that passes through zero, or that is only rounding, sets
//! no step far under the time of the least mass that could cause it, or of the particle's own motion.

use nearkin_sfc::space::length;

shared! {
    pub(super) header CRITERION_HEADER = "nearkin-nbody/leapfrog/criterion.rs", [];

    /// Each floor is this many times the accuracy, times its time.
    const SOFTENED_FLOOR: f64 = 10.0;
    const MASS_FLOOR: f64 = 1e-2;
    const MOTION_FLOOR: f64 = 1e-3;
    /// A step shortens as this power of a growing acceleration, at which clusters and binaries drift least.
    const TREND: f64 = 1.5;
    /// A change under this share of the accuracy may be the error of the forces, and shortens no step.
    const LEAST_CHANGE: f64 = 0.125;
    /// A step is at most this many times the one wanted before, and the first this many times a trial.
    const MOST_GROWTH: f64 = 2.0;
    const MOST_TRIALS: f64 = 256.0;

    pub(super) fields Criterion {
        pub accuracy: f64,
        /// Of the block, with no sign. At zero, there is nothing to go by but the acceleration itself.
        pub length: f64,
        /// From an acceleration to the second derivative of a position by the run's time.
        pub rate: f64,
        /// `G` times the least mass that is not zero, or else zero.
        pub least_gm: f64,
        /// The softening length for all, and Plummer's of the same depth for each unit of a length.
        pub softening: f64,
        pub plummer_share: f64,
    }
}

/// What a particle's step did.
pub(super) struct Taken {
    pub level: u8,
    pub distance: f64,
    /// Before and after: the whole acceleration, and its external part.
    pub whole: [[f64; 3]; 2],
    pub external: [[f64; 3]; 2],
}

impl Criterion {
    /// For a particle with its `own` softening or zero, which wanted the step `before`, or zero in a trial.
    pub fn wanted(&self, taken: &Taken, own: f64, before: f64) -> f64 {
        let size = length(taken.whole[0]).max(length(taken.whole[1]));
        let (pull, softening) = (size * self.rate, (self.softening + own) * self.plummer_share);
        let nearest = (self.least_gm / size).sqrt();
        if self.length == 0.0 {
            let reach = softening.max(nearest);
            return if reach > 0.0 && size > 0.0 { self.accuracy * (reach / pull).sqrt() } else { f64::INFINITY };
        }
        let step = self.length / (1_u64 << taken.level) as f64;
        let by = |[from, to]: [[f64; 3]; 2], softening: f64, nearest: f64| {
            let change = length([0, 1, 2].map(|axis| to[axis] - from[axis])) / size;
            if change.is_nan() || change == 0.0 {
                return f64::INFINITY;
            }
            let motion = taken.distance / change;
            let floors = [(SOFTENED_FLOOR, softening.min(motion)), (MASS_FLOOR, nearest), (MOTION_FLOOR, motion)];
            // From rest the change grows as the square of the step, so a small one in a trial promises less.
            let seen = if before > 0.0 { change } else { change.max(change.sqrt().min(self.accuracy)) };
            let [softened, of_mass, of_motion] = floors.map(|(floor, reach)| floor * (reach / pull).sqrt());
            let time = (step / seen).max(softened).max(of_mass).max(of_motion);
            // That held in the middle of the last step, and is needed in that of the next. A lag makes the energy
            // drift.
            let (growth, ahead) =
                ((length(to) - length(from)) / size, (0.5 + 0.5 * self.accuracy * time / step).min(MOST_GROWTH));
            let foreseen = self.accuracy * (time * (-TREND * growth * ahead).exp()).max(softened);
            foreseen.max(if change < LEAST_CHANGE * self.accuracy { before } else { 0.0 })
        };
        let most = if before > 0.0 { MOST_GROWTH * before } else { MOST_TRIALS * step };
        by(taken.whole, softening, nearest).min(by(taken.external, 0.0, 0.0)).min(most)
    }
}
