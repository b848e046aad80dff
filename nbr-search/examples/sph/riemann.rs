//! The exact solution of Sod's problem: a rarefaction runs left, and a contact and a shock run right.

pub const GAMMA: f64 = 1.4;
pub const LEFT: State = State { density: 1.0, velocity: 0.0, pressure: 1.0 };
pub const RIGHT: State = State { density: 0.125, velocity: 0.0, pressure: 0.1 };

#[derive(Clone, Copy, Debug)]
pub struct State {
    pub density: f64,
    pub velocity: f64,
    pub pressure: f64,
}

impl State {
    pub fn sound_speed(&self) -> f64 {
        (GAMMA * self.pressure / self.density).sqrt()
    }
}

/// The left gas, expanded to `pressure`.
fn rarefied(pressure: f64) -> State {
    let density = LEFT.density * (pressure / LEFT.pressure).powf(1.0 / GAMMA);
    let state = State { density, velocity: 0.0, pressure };
    State { velocity: 2.0 / (GAMMA - 1.0) * (LEFT.sound_speed() - state.sound_speed()), ..state }
}

/// The right gas, shocked to `pressure`.
fn shocked(pressure: f64) -> State {
    let (ratio, mu) = (pressure / RIGHT.pressure, (GAMMA - 1.0) / (GAMMA + 1.0));
    let density = RIGHT.density * (ratio + mu) / (mu * ratio + 1.0);
    let velocity = ((pressure - RIGHT.pressure) * (1.0 / RIGHT.density - 1.0 / density)).sqrt();
    State { density, velocity, pressure }
}

/// The states on the two sides of the contact, which share a pressure and a velocity.
pub struct Solution {
    left: State,
    right: State,
}

impl Solution {
    /// Bisects for the pressure at which both gases move alike.
    pub fn new() -> Self {
        let (mut low, mut high) = (RIGHT.pressure, LEFT.pressure);
        for _ in 0..60 {
            let middle = 0.5 * (low + high);
            if shocked(middle).velocity < rarefied(middle).velocity { low = middle } else { high = middle }
        }
        Self { left: rarefied(low), right: shocked(low) }
    }

    /// The state at `x` from the membrane, a `time` after it broke.
    pub fn at(&self, x: f64, time: f64) -> State {
        let Self { left, right } = *self;
        match x / time {
            speed if speed < -LEFT.sound_speed() => LEFT,
            speed if speed < left.velocity - left.sound_speed() => {
                let sound_speed = (2.0 * LEFT.sound_speed() - (GAMMA - 1.0) * speed) / (GAMMA + 1.0);
                rarefied(LEFT.pressure * (sound_speed / LEFT.sound_speed()).powf(2.0 * GAMMA / (GAMMA - 1.0)))
            }
            speed if speed < left.velocity => left,
            speed if speed < right.velocity * right.density / (right.density - RIGHT.density) => right,
            _ => RIGHT,
        }
    }
}

#[test]
fn the_exact_solution_has_the_textbook_values() {
    let solution = Solution::new();
    // Before, in and after the rarefaction, and on both sides of the contact and of the shock.
    let expected = [
        (-1.184, [1.0, 0.0, 1.0]),
        (-0.5, [0.60294, 0.56935, 0.49247]),
        (-0.070, [0.42632, 0.92745, 0.30313]),
        (0.927, [0.42632, 0.92745, 0.30313]),
        (0.928, [0.26557, 0.92745, 0.30313]),
        (1.752, [0.26557, 0.92745, 0.30313]),
        (1.753, [0.125, 0.0, 0.1]),
    ];
    for (x, values) in expected {
        let state = solution.at(x, 1.0);
        let found = [state.density, state.velocity, state.pressure];
        assert!((0..3).all(|k| (found[k] - values[k]).abs() < 1e-5), "{state:?} at {x}");
    }
}
