//! Ewald's sum with his Gaussian, term by term.

use std::array::from_fn;
use std::f64::consts::{FRAC_2_SQRT_PI, PI, TAU};

use nearkin_sfc::Domain;
use nearkin_sfc::space::{dot, length};
use rayon::prelude::*;

use super::{FieldAt, System};

/// The real-space sum ends at this share of the cell's size, or at the second for more than so many particles. Those
/// then have one image each in a cube.
const CUTOFFS: [f64; 2] = [0.8, 0.49];
const MANY: usize = 1 << 14;
/// The particles whose phases are tabulated at a time.
const CHUNK: usize = 256;

/// A [`System`] in a cell that is periodic on all axes. Each mass has a uniform background that cancels it, and is
/// softened in its nearest image.
#[derive(Clone, Debug)]
pub struct Ewald<'a> {
    system: &'a System,
    vectors: [[f64; 3]; 3],
    duals: [[f64; 3]; 3],
    volume: f64,
    /// The inverse width of the Gaussian.
    alpha: f64,
    cutoff: f64,
    /// One of each two opposite waves, with the sums of the masses times its sine and its cosine, weighted.
    waves: Vec<([f64; 3], f64, f64)>,
}

fn combine(weights: [f64; 3], rows: &[[f64; 3]; 3]) -> [f64; 3] {
    from_fn(|axis| (0..3).map(|k| weights[k] * rows[k][axis]).sum())
}

/// The whole numbers up to `most` on each axis.
fn block(most: [f64; 3]) -> impl Iterator<Item = [f64; 3]> {
    let along = move |axis: usize| (-most[axis] as i32..=most[axis] as i32).map(f64::from);
    along(0).flat_map(move |x| along(1).flat_map(move |y| along(2).map(move |z| [x, y, z])))
}

/// For each of the waves with these whole `numbers`, the sum of the masses times its sine, and times its cosine.
fn sum_waves(system: &System, duals: &[[f64; 3]; 3], numbers: &[[f64; 3]]) -> Vec<(f64, f64)> {
    let most = numbers.as_flattened().iter().fold(0, |most, &number| most.max(number.abs() as i32));
    let of_chunk = |(positions, masses): (&[[f64; 3]], &[f64])| {
        let turns = |axis: usize, number: i32| -> Vec<_> {
            positions.iter().map(|&at| (TAU * f64::from(number) * dot(duals[axis], at)).sin_cos()).collect()
        };
        let along: [Vec<_>; 3] = from_fn(|axis| (-most..=most).map(|number| turns(axis, number)).collect());
        let times = |(s, c): (f64, f64), (sin, cos): (f64, f64)| (s * cos + c * sin, c * cos - s * sin);
        let sum = |numbers: &[f64; 3]| {
            let [x, y, z] = from_fn(|axis| &along[axis][(numbers[axis] as i32 + most) as usize]);
            let phases = x.iter().zip(y).zip(z).map(|((&x, &y), &z)| times(times(x, y), z));
            phases.zip(masses).fold((0.0, 0.0), |sum, ((sin, cos), mass)| (sum.0 + mass * sin, sum.1 + mass * cos))
        };
        numbers.iter().map(sum).collect::<Vec<_>>()
    };
    let add = |a: Vec<(f64, f64)>, b: Vec<(f64, f64)>| a.iter().zip(b).map(|(a, b)| (a.0 + b.0, a.1 + b.1)).collect();
    let chunks = system.positions.par_chunks(CHUNK).zip(system.masses.par_chunks(CHUNK));
    chunks.map(of_chunk).reduce(|| vec![(0.0, 0.0); numbers.len()], add)
}

impl<'a> Ewald<'a> {
    /// Sums the waves, to the precision of float64.
    pub fn new(system: &'a System, domain: &Domain<3>) -> Self {
        Self::down_to(1e-15, system, domain)
    }

    /// The same, where both sums end once their Gaussian has fallen to this `share`.
    pub fn down_to(share: f64, system: &'a System, domain: &Domain<3>) -> Self {
        let (lattice, volume, widths) = (domain.lattice(), domain.volume_in(1.0), (-share.ln()).sqrt());
        let vectors: [_; 3] = from_fn(|k| lattice.offset(lattice.shift_of(from_fn(|l| i32::from(l == k)))));
        let cutoff = CUTOFFS[usize::from(system.masses.len() > MANY)] * volume.cbrt();
        let alpha = widths / cutoff;
        let (longest, wave_of) = (2.0 * alpha * widths, |numbers| combine(numbers, &lattice.dual).map(|k| TAU * k));
        let numbers = block(vectors.map(|vector| longest * length(vector) / TAU));
        let numbers: Vec<_> =
            numbers.filter(|&numbers| numbers > [0.0; 3] && length(wave_of(numbers)) < longest).collect();
        let weighted = |(&numbers, (sines, cosines)): (_, (f64, f64))| {
            let wave = wave_of(numbers);
            let weight = 8.0 * PI / volume * (-dot(wave, wave) / (4.0 * alpha * alpha)).exp() / dot(wave, wave);
            (wave, weight * sines, weight * cosines)
        };
        let waves = numbers.iter().zip(sum_waves(system, &lattice.dual, &numbers)).map(weighted).collect();
        Self { system, vectors, duals: lattice.dual, volume, alpha, cutoff, waves }
    }

    /// A hundredth of `m / d^2`, for the mean mass and spacing of the particles that have mass.
    pub fn least_acceleration(&self) -> f64 {
        let count = self.system.masses.iter().filter(|&&mass| mass > 0.0).count().max(1) as f64;
        0.01 * self.system.masses.iter().sum::<f64>() / count / (self.volume / count).cbrt().powi(2)
    }

    /// The field at these particles.
    pub fn at_particles(&self, indices: &[usize]) -> Vec<FieldAt> {
        indices.par_iter().map(|&i| self.field_at(self.system.positions[i], Some(i))).collect()
    }

    /// The field at separate points.
    pub fn at_points(&self, points: &[[f64; 3]]) -> Vec<FieldAt> {
        points.par_iter().map(|&point| self.field_at(point, None)).collect()
    }

    /// What the waves hold of a unit mass's strength and depth.
    fn smooth(&self, r: f64) -> (f64, f64) {
        let (x, peak) = (self.alpha * r, FRAC_2_SQRT_PI * self.alpha);
        if x < 1e-3 {
            return (
                peak * self.alpha * self.alpha * (2.0 / 3.0 - 0.4 * x * x),
                peak * (1.0 - x * x / 3.0 + 0.1 * x.powi(4)),
            );
        }
        ((libm::erf(x) / r - peak * (-x * x).exp()) / (r * r), libm::erf(x) / r)
    }

    fn field_at(&self, at: [f64; 3], itself: Option<usize>) -> FieldAt {
        let Self { system, alpha, cutoff, .. } = *self;
        let (mut acceleration, mut depth) = ([0.0; 3], 0.0);
        for &(wave, sines, cosines) in &self.waves {
            let (sin, cos) = dot(wave, at).sin_cos();
            (0..3).for_each(|axis| acceleration[axis] += wave[axis] * (cos * sines - sin * cosines));
            depth += cos * cosines + sin * sines;
        }
        // Within half the cell's height there is one image, unless a softening reaches beyond it.
        let is_softened_far = system.softenings.iter().any(|&own| own > if system.is_spline { cutoff } else { 0.0 });
        let has_one_image = !is_softened_far && self.duals.iter().all(|&dual| cutoff * length(dual) < 0.5);
        let most = self.duals.map(|dual| if has_one_image { 0.0 } else { (cutoff * length(dual) + 0.5).max(1.0) });
        let shifts: Vec<_> = block(most).map(|numbers| combine(numbers, &self.vectors)).collect();
        for (j, (position, &mass)) in
            system.positions.iter().zip(&system.masses).enumerate().filter(|(_, (_, m))| **m > 0.0)
        {
            let direct = from_fn(|axis| position[axis] - at[axis]);
            let whole = combine(self.duals.map(|dual| dot(dual, direct).round()), &self.vectors);
            let images = shifts.iter().map(|shift| from_fn(|axis| direct[axis] - whole[axis] + shift[axis]));
            let nearest = images.clone().min_by(|&a, &b| dot(a, a).total_cmp(&dot(b, b)));
            for d in images.filter(|&d| (is_softened_far && Some(d) == nearest) || dot(d, d) < cutoff * cutoff) {
                let law = match Some(d) == nearest {
                    true if Some(j) == itself => (0.0, 0.0),
                    is_nearest => system.law(dot(d, d), if is_nearest { system.length(itself, j) } else { 0.0 }),
                };
                let smooth = self.smooth(length(d));
                (0..3).for_each(|axis| acceleration[axis] += mass * (law.0 - smooth.0) * d[axis]);
                depth += mass * (law.1 - smooth.1);
            }
            depth -= mass * PI / (self.volume * alpha * alpha);
        }
        (acceleration, -depth)
    }
}
