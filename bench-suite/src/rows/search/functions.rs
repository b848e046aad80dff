//! The pair functions of the `visit/` rows, as a user would write them, each with its formula in float64.

use bytemuck::{Pod, Zeroable};
use nearkin_nbr_search::oracle::Neighbor;
use nearkin_nbr_search::{Pair, PairFunction, Real};

/// A pair function whose right outputs are known.
pub trait Reference<T: Real>: PairFunction<T> + Send {
    fn reference(&self, target: &Self::Fields, source: &Self::Fields, pair: &Neighbor<3>) -> Vec<f64>;
}

/// m (1 - d^2 / r^2)^3.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub struct Density<T> {
    pub inverse_radius2: T,
}

// SAFETY: the source touches nothing but its arguments.
unsafe impl<T: Real> PairFunction<T> for Density<T> {
    type Fields = T;
    type Sums = [T; 1];

    const CUDA: &str = "
        struct Parameters { real inverse_radius2; };
        using Fields = real;
        __device__ void evaluate(const Parameters& self, const Pair<Fields>& pair, real* out) {
            real w = 1 - pair.distance2 * self.inverse_radius2;
            out[0] = pair.source * w * w * w;
        }";

    fn evaluate(&self, pair: &Pair<T, T>) -> [T; 1] {
        let w = T::one() - pair.distance2 * self.inverse_radius2;
        [*pair.source * w * w * w]
    }
}

impl<T: Real> Reference<T> for Density<T> {
    fn reference(&self, _: &T, &mass: &T, pair: &Neighbor<3>) -> Vec<f64> {
        vec![mass.into() * (1.0 - pair.distance.powi(2) * self.inverse_radius2.into()).powi(3)]
    }
}

/// A particle of gas.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Gas {
    pub velocity: [f32; 3],
    pub mass: f32,
    pub radius: f32,
    pub density: f32,
    /// The pressure over the squared density.
    pub stress: f32,
    pub sound_speed: f32,
}

/// Acceleration and heating by pressure and artificial viscosity, with the gradient of a Wendland kernel.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Force {
    pub viscosity: f32,
}

// SAFETY: the source touches nothing but its arguments.
unsafe impl PairFunction<f32> for Force {
    type Fields = Gas;
    type Sums = [f32; 4];

    const CUDA: &str = "
        struct Parameters { float viscosity; };
        struct Fields { float vx, vy, vz, mass, radius, density, stress, sound_speed; };
        __device__ void evaluate(const Parameters& self, const Pair<Fields>& pair, float* out) {
            const Fields &a = pair.target, &b = pair.source;
            float inverse = 1 / fmaxf(a.radius, b.radius);
            float x = pair.vector.x * inverse, y = pair.vector.y * inverse, z = pair.vector.z * inverse;
            float w = 1 - sqrtf(pair.distance2) * inverse;
            float parting = (b.vx - a.vx) * x + (b.vy - a.vy) * y + (b.vz - a.vz) * z;
            float friction = self.viscosity * (a.sound_speed + b.sound_speed) / (a.density + b.density);
            float push = b.mass * w * w * w * (a.stress + b.stress - friction * fminf(parting, 0.0f));
            out[0] = -push * x, out[1] = -push * y, out[2] = -push * z, out[3] = -0.5f * push * parting;
        }";

    fn evaluate(&self, pair: &Pair<f32, Gas>) -> [f32; 4] {
        let (a, b) = (pair.target, pair.source);
        let inverse = 1.0 / a.radius.max(b.radius);
        let [x, y, z] = pair.vector.map(|x| x * inverse);
        let w = 1.0 - pair.distance2.sqrt() * inverse;
        let apart = |axis: usize| b.velocity[axis] - a.velocity[axis];
        let parting = apart(0) * x + apart(1) * y + apart(2) * z;
        let friction = self.viscosity * (a.sound_speed + b.sound_speed) / (a.density + b.density);
        let push = b.mass * w * w * w * (a.stress + b.stress - friction * parting.min(0.0));
        [-push * x, -push * y, -push * z, -0.5 * push * parting]
    }
}

impl Reference<f32> for Force {
    fn reference(&self, a: &Gas, b: &Gas, pair: &Neighbor<3>) -> Vec<f64> {
        let both = |field: fn(&Gas) -> f32| f64::from(field(a)) + f64::from(field(b));
        let radius = f64::from(a.radius.max(b.radius));
        let [x, y, z] = pair.vector.map(|x| x / radius);
        let apart = |axis: usize| f64::from(b.velocity[axis]) - f64::from(a.velocity[axis]);
        let parting = apart(0) * x + apart(1) * y + apart(2) * z;
        let friction = f64::from(self.viscosity) * both(|gas| gas.sound_speed) / both(|gas| gas.density);
        let stress = both(|gas| gas.stress) - friction * parting.min(0.0);
        let push = f64::from(b.mass) * (1.0 - pair.distance / radius).powi(3) * stress;
        [x, y, z, 0.5 * parting].map(|share| -push * share).to_vec()
    }
}
