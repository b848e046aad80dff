//! The two parts of `1 / r`.
//!
//! The smooth part is the integral of a window from 0 to r, over r. The window is Kaiser's less its value at the edge,
//! `I0(shape sqrt(1 - r^2 / cutoff^2)) - 1`, scaled to an integral of 1. So the smooth part is `1 / r` from the cutoff
//! on, and has next to no waves shorter than `2 pi cutoff / shape`.

use std::array::from_fn;
use std::f64::consts::PI;

use nearkin_kernels::{Cause, Header, Real, Result};

/// Beyond this shape, a [`Screen`] has too few terms for what the window could give.
const MOST_SHAPE: f64 = 40.0;
/// The terms of the Bessel function's series that count, up to that shape.
const BESSEL_TERMS: usize = 64;

/// The quadratics of a screen's core err by this share of its error.
const CORE_SHARE: f64 = 0.5;

shared! {
    header DECLARED = "nearkin-mesh/split.rs", [];

    const SCREEN_ROWS: usize = 10;
    /// The most terms of a [`Screen`]'s polynomials.
    pub const SCREEN_TERMS: usize = 32;

    /// Where `1 / r` is divided, and how cleanly.
    #[derive(PartialEq)]
    pub fields Split {
        cutoff: f64,
        shape: f64,
        /// The integral of the window from 0 to 1, times `edge`.
        norm: f64,
        /// `2 exp(-shape)`.
        edge: f64,
    }

    /// The smooth part within the cutoff, as polynomials in `t = 2 r^2 / cutoff^2 - 1`.
    #[non_exhaustive]
    pub fields Screen<T> {
        /// The square of the cutoff.
        pub cutoff2: T,
        /// The inverse of the cutoff.
        pub per_cutoff: T,
        /// Row n is `(d / (r dr))^n` of the smooth part at a cutoff of 1, with the lowest power first.
        pub rows: [[T; SCREEN_TERMS]; SCREEN_ROWS],
        /// The squared distance at which its *core* ends.
        pub core2: T,
        /// There the first two rows are these quadratics in `r^2 / cutoff^2`.
        pub core: [[T; 3]; 2],
        unused: T,
        /// The highest power that is not zero.
        pub degree: u64,
    }
}

/// `nearkin-mesh/split.cuh`: a [`Split`] and a [`Screen`] for kernels.
pub const SPLIT_HEADER: Header = header!("split.cuh", DECLARED);

impl Split {
    /// A larger `shape`, from 4 to 40, leaves less in the short waves, about `exp(-shape)`, but makes more waves long.
    pub fn new(cutoff: f64, shape: f64) -> Result<Self> {
        if !(cutoff > 0.0 && cutoff.is_finite()) {
            let message = format!("the cutoff is {cutoff}; it must be positive and finite");
            return Err(Cause::OutOfRange.error("cutoff", message));
        }
        if !(4.0..=MOST_SHAPE).contains(&shape) {
            let message = format!("the window's shape is {shape}; it must be from 4 to {MOST_SHAPE}");
            return Err(Cause::OutOfRange.error("shape", message));
        }
        let edge = 2.0 * (-shape).exp();
        Ok(Self { cutoff, shape, norm: (1.0 - 0.25 * edge * edge) / shape - edge, edge })
    }

    /// The distance from which the smooth part is all of `1 / r`.
    pub fn cutoff(&self) -> f64 {
        self.cutoff
    }

    /// The shape of the window.
    pub fn shape(&self) -> f64 {
        self.shape
    }

    /// The smooth part's transform, at a squared wave number that is not zero.
    #[inline]
    pub fn transform(&self, wave2: f64) -> f64 {
        let (shape, q2) = (self.shape, wave2 * self.cutoff * self.cutoff);
        let (q, s) = (q2.sqrt(), (shape * shape - q2).abs().sqrt().max(1e-6));
        let of_bessel = match q < shape {
            true => -(-q2 / (s + shape)).exp() * (-2.0 * s).exp_m1(),
            false => self.edge * s.sin(),
        };
        4.0 * PI / wave2 * (of_bessel / s - self.edge * q.sin() / q) / self.norm
    }

    /// The derivative of the transform by the squared wave number.
    pub(crate) fn transform_slope(&self, wave2: f64) -> f64 {
        // The derivative of sin(x) / x by x^2, also where that is negative.
        let sinc_slope = |x2: f64| match x2.abs().sqrt() {
            ..1e-2 => x2 / 60.0 - 1.0 / 6.0,
            x if x2 > 0.0 => (x.cos() - x.sin() / x) / (2.0 * x2),
            x => (x.cosh() - x.sinh() / x) / (2.0 * x2),
        };
        let q2 = wave2 * self.cutoff * self.cutoff;
        let of_window = self.edge * (sinc_slope(q2 - self.shape * self.shape) - sinc_slope(q2)) / self.norm;
        (4.0 * PI * self.cutoff * self.cutoff * of_window - self.transform(wave2)) / wave2
    }

    /// The smooth part at a distance of zero, which a point gives itself on a mesh.
    pub fn at_zero(&self) -> f64 {
        self.derivative(0, 0.0) / self.cutoff
    }

    /// The integral of the rest over all space. A mesh has no mean, so this over the volume is the mean of the whole.
    pub fn rest_integral(&self) -> f64 {
        2.0 * PI * self.cutoff * self.cutoff * self.moment(0, 1, 1.0)
    }

    /// `(d / (r dr))^n` of the smooth part at a cutoff of 1, where `r^2` is `u`.
    fn derivative(&self, n: usize, u: f64) -> f64 {
        (-2.0_f64).powi(n as i32) * self.moment(n, n, u)
    }

    /// The integral over s from 0 to 1 of `s^(2 power)` times the window's n-th derivative by `-r^2`, at `r^2 = u s^2`.
    /// Every term of both series is positive.
    fn moment(&self, n: usize, power: usize, u: f64) -> f64 {
        let (quarter, odd) = (0.25 * self.shape * self.shape, (2 * power + 1) as f64);
        let mut weight = (1..=n).map(|k| quarter / k as f64).product::<f64>();
        // The integral of s^(2 power) (1 - u s^2)^k, and (1 - u)^k.
        let (mut integral, mut raised) = (1.0 / odd, 1.0);
        let mut sum = if n == 0 { 0.0 } else { weight * integral };
        for k in 1..BESSEL_TERMS {
            raised *= 1.0 - u;
            integral = (raised + (2 * k) as f64 * integral) / ((2 * k) as f64 + odd);
            weight *= quarter / (k * (k + n)) as f64;
            sum += weight * integral;
        }
        sum * self.edge / self.norm
    }

    /// Polynomials of the least even degree at which the force of a unit weight errs by `error / cutoff^2`, or by
    /// rounding.
    pub fn screen(&self, error: f64) -> Screen<f64> {
        let nodes: [f64; SCREEN_TERMS] = from_fn(|j| (PI * (j as f64 + 0.5) / SCREEN_TERMS as f64).cos());
        // Chebyshev's polynomials at those nodes, and by powers.
        let (mut values, mut powers) = ([[1.0; SCREEN_TERMS]; SCREEN_TERMS], [[0.0; SCREEN_TERMS]; SCREEN_TERMS]);
        (values[1], powers[0][0], powers[1][1]) = (nodes, 1.0, 1.0);
        for k in 2..SCREEN_TERMS {
            values[k] = from_fn(|j| 2.0 * nodes[j] * values[k - 1][j] - values[k - 2][j]);
            powers[k] = from_fn(|p| if p > 0 { 2.0 * powers[k - 1][p - 1] } else { 0.0 } - powers[k - 2][p]);
        }
        let series: [[f64; SCREEN_TERMS]; SCREEN_ROWS] = from_fn(|n| {
            let samples = nodes.map(|t| self.derivative(n, 0.5 * (t + 1.0)));
            let weight = |k: usize| if k == 0 { 1.0 } else { 2.0 } / SCREEN_TERMS as f64;
            from_fn(|k| weight(k) * samples.iter().zip(&values[k]).map(|(a, b)| a * b).sum::<f64>())
        });
        let enough = |&degree: &usize| series[1][degree + 1].abs() <= error.max(1e-14 * series[1][0].abs());
        let degree = (2..SCREEN_TERMS - 2).step_by(2).find(enough).unwrap_or(SCREEN_TERMS - 2);
        let rows = series.map(|series| from_fn(|p| (p..=degree).rev().map(|k| series[k] * powers[k][p]).sum()));
        let (core2, core) = self.core(CORE_SHARE * error.max(1e-14));
        Screen { cutoff2: 1.0, per_cutoff: 1.0, rows, core2, core, unused: 0.0, degree: degree as u64 }
            .scaled(self.cutoff)
    }

    /// The squared distance up to which quadratics err by this share of a pair's own field, and those, at a cutoff of 1.
    fn core(&self, error: f64) -> (f64, [[f64; 3]; 2]) {
        let angles = [0.5, 1.5, 2.5, 3.5].map(|j| 0.25 * PI * j);
        let mut end = 1.0_f64;
        // The error falls as a high power of `end`.
        loop {
            let series: [[f64; 4]; 2] = from_fn(|n| {
                let term = |k: usize, at: f64| (k as f64 * at).cos() * self.derivative(n, 0.5 * end * (1.0 + at.cos()));
                from_fn(|k| 0.5 * angles.iter().map(|&angle| term(k, angle)).sum::<f64>())
            });
            if series[0][3].abs() * end.sqrt() <= error && series[1][3].abs() * end.powf(1.5) <= error {
                return (
                    end,
                    series.map(|[a, b, c, _]| [0.5 * a - b + c, (2.0 * b - 8.0 * c) / end, 8.0 * c / (end * end)]),
                );
            }
            end *= 0.9;
        }
    }
}

impl Screen<f64> {
    /// The same with all lengths times `factor`, and rounded to `T`.
    pub fn scaled<T: Real>(&self, factor: f64) -> Screen<T> {
        Screen {
            cutoff2: T::from_f64(self.cutoff2 * factor * factor),
            per_cutoff: T::from_f64(self.per_cutoff / factor),
            rows: self.rows.map(|row| row.map(T::from_f64)),
            core2: T::from_f64(self.core2 * factor * factor),
            core: self.core.map(|row| row.map(T::from_f64)),
            unused: T::zero(),
            degree: self.degree,
        }
    }
}
