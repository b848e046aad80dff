//! Seeded sets of points. Except on a lattice, they come in random order.

use std::array::from_fn;

use nearkin_kernels::Real;

use crate::Rng;

/// A coordinate in [0, 1). Rounding to float32 could give 1, which wraps to 0.
#[inline]
fn unit<T: Real>(rng: &mut Rng) -> T {
    let value = T::from_f64(rng.uniform());
    if value < T::one() { value } else { T::zero() }
}

/// `n` points spread evenly over the unit cube, with each coordinate in [0, 1).
pub fn uniform<T: Real, const D: usize>(n: usize, seed: u64) -> Vec<[T; D]> {
    let mut rng = Rng::new(seed);
    (0..n).map(|_| from_fn(|_| unit(&mut rng))).collect()
}

/// `side` to the power `D` points at the multiples of `spacing` from zero on. The first axis varies fastest.
pub fn lattice<T: Real, const D: usize>(side: usize, spacing: f64) -> Vec<[T; D]> {
    let mut steps = [0; D];
    let next = |_| {
        let point = steps.map(|step| T::from_f64(step as f64 * spacing));
        for step in &mut steps {
            *step += 1;
            if *step < side {
                break;
            }
            *step = 0;
        }
        point
    };
    (0..side.pow(D as u32)).map(next).collect()
}

/// A Plummer sphere around the origin with scale radius 1, cut at radius 100. Below three dimensions, its projection.
pub fn plummer<T: Real, const D: usize>(n: usize, seed: u64) -> Vec<[T; D]> {
    let mut rng = Rng::new(seed);
    (0..n).map(|_| plummer_point(&mut rng)).map(|point| from_fn(|axis| T::from_f64(point[axis]))).collect()
}

#[inline]
pub(crate) fn plummer_point(rng: &mut Rng) -> [f64; 3] {
    const CUT: f64 = 100.0;
    // The mass within r is s^3 for s = r / sqrt(1 + r^2), as in a uniform ball of radius s. So stretch such a ball.
    loop {
        let ball: [f64; 3] = from_fn(|_| 2.0 * rng.uniform() - 1.0);
        let square = ball[0] * ball[0] + ball[1] * ball[1] + ball[2] * ball[2];
        if square < CUT * CUT / (1.0 + CUT * CUT) {
            let stretch = 1.0 / (1.0 - square).sqrt();
            return ball.map(|x| x * stretch);
        }
    }
}

/// `n` points in `clumps` Gaussian clumps of standard deviation `width`, whose centers lie in the unit cube.
pub fn clumps<T: Real, const D: usize>(n: usize, clumps: usize, width: f64, seed: u64) -> Vec<[T; D]> {
    let mut rng = Rng::new(seed);
    let centers = uniform::<f64, D>(clumps, rng.next_u64());
    (0..n).map(|_| centers[rng.below(clumps)].map(|center| T::from_f64(center + width * rng.normal()))).collect()
}

/// As [`uniform`], with the last coordinate of every point 0.5.
pub fn flat<T: Real, const D: usize>(n: usize, seed: u64) -> Vec<[T; D]> {
    let mut rng = Rng::new(seed);
    (0..n).map(|_| from_fn(|axis| if axis + 1 < D { unit(&mut rng) } else { T::from_f64(0.5) })).collect()
}

/// `n` points in piles of equal size, within one, at `distinct` places in the unit cube.
pub fn duplicates<T: Real, const D: usize>(n: usize, distinct: usize, seed: u64) -> Vec<[T; D]> {
    assert!(distinct > 0 || n == 0, "{n} points need at least one place");
    let mut rng = Rng::new(seed);
    let mut points: Vec<_> = uniform(distinct.min(n), rng.next_u64()).into_iter().cycle().take(n).collect();
    rng.shuffle(&mut points);
    points
}

/// One of the generators, with typical parameters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Shape {
    /// See [`uniform`].
    Uniform,
    /// The start of the smallest [`lattice`] that has enough points. It lies in the unit cube, and its spacing is a
    /// power of two.
    Lattice,
    /// See [`plummer`].
    Plummer,
    /// Eight [`clumps`] of width 0.01.
    Clumps,
    /// See [`flat`].
    Flat,
    /// [`duplicates`] in piles of about 16.
    Duplicates,
}

impl Shape {
    /// Every shape.
    pub const ALL: [Self; 6] =
        [Self::Uniform, Self::Lattice, Self::Plummer, Self::Clumps, Self::Flat, Self::Duplicates];

    /// Exactly `n` points of this shape.
    pub fn generate<T: Real, const D: usize>(self, n: usize, seed: u64) -> Vec<[T; D]> {
        match self {
            Self::Uniform => uniform(n, seed),
            Self::Lattice => {
                let mut side = (n as f64).powf(1.0 / D as f64) as usize;
                while side.pow(D as u32) < n {
                    side += 1;
                }
                let mut points = lattice(side, 1.0 / side.next_power_of_two() as f64);
                points.truncate(n);
                points
            }
            Self::Plummer => plummer(n, seed),
            Self::Clumps => clumps(n, 8, 0.01, seed),
            Self::Flat => flat(n, seed),
            Self::Duplicates => duplicates(n, n.div_ceil(16), seed),
        }
    }
}
