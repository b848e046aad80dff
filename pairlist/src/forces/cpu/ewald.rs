//! The error function, for the real-space part of Ewald's sum.

use std::f64::consts::{FRAC_2_SQRT_PI, LN_2, LOG2_E};

use fearless_simd::prelude::*;

use crate::tiles::cpu::simd::{TileLanes, TileScalar};

/// The fits of one precision. Polynomials start with their highest power.
struct Fits {
    /// 2^x from -1/2 to 1/2.
    power_of_two: &'static [f64],
    /// With `t = 1 / (1 + slope x)`, erfc(x) is `exp(-x^2) t` times the polynomial `erfc` of `t - center`.
    slope: f64,
    center: f64,
    erfc: &'static [f64],
    /// Those of the number format.
    fraction_bits: u32,
    bias: f64,
}

/// Its erfc is the GPU's: Abramowitz and Stegun's 7.1.26, which errs by under 1.5e-7.
const SINGLE: Fits = Fits {
    power_of_two: &[1.54614447e-4, 1.34004282e-3, 9.61805668e-3, 5.55032723e-2, 0.240226509, LN_2 + 2.61e-8, 1.0],
    slope: 0.3275911,
    center: 0.0,
    erfc: &[1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592],
    fraction_bits: 23,
    bias: 127.0,
};

/// Chebyshev fits, good to 4e-18 and, for x up to 28, where erfc underflows, to 3e-16.
#[rustfmt::skip]
const DOUBLE: Fits = Fits {
    power_of_two: &[
        4.4558179083360645e-10, 7.074194297288521e-9, 1.0178057087733941e-7, 1.3215432535912375e-6,
        1.5252733841556773e-5, 1.5403530463724353e-4, 1.333355814640647e-3, 9.618129107587256e-3,
        0.055504108664821625, 0.24022650695910158, LN_2, 1.0,
    ],
    slope: 0.25,
    center: 0.5,
    erfc: &[
        -0.0032238233182281814, 0.006607701630197274, 0.004456826921913759, -0.01379467786289578,
        -0.01219890925736114, 0.019289411992467743, 0.03870481328663653, -0.0037371015610568924,
        -0.09053487381422112, -0.11649193486384411, 0.035963083252647875, 0.39117147349940107,
        0.8438416962843608, 1.2221042412809258, 1.3920874980951834, 1.3234063514705106,
        1.0817076626251214, 0.773208702265478, 0.48827436454044415, 0.27399891525012254,
    ],
    fraction_bits: 52,
    bias: 1023.0,
};

#[inline(always)]
fn polynomial<T: TileScalar, L: TileLanes<T>>(lanes: L, coefficients: &[f64], x: L::Vector) -> L::Vector {
    let mut sum = lanes.splat(coefficients[0]);
    for &coefficient in &coefficients[1..] {
        sum = sum.mul_add(x, lanes.splat(coefficient));
    }
    sum
}

/// A polynomial from its even and its odd powers, so that the longest chain of dependent steps is half as long. Its
/// coefficients start with the highest power.
#[inline(always)]
pub(super) fn in_two_chains<T: TileScalar, L: TileLanes<T>>(
    lanes: L,
    mut coefficients: impl Iterator<Item = f64>,
    x: L::Vector,
) -> L::Vector {
    let mut sums = [lanes.splat(coefficients.next().unwrap_or(0.0)); 2];
    let Some(second) = coefficients.next() else { return sums[0] };
    sums[1] = lanes.splat(second);
    for coefficient in coefficients {
        sums = [sums[1], sums[0].mul_add(x * x, lanes.splat(coefficient))];
    }
    sums[0].mul_add(x, sums[1])
}

/// 2^x where x is not positive, or zero where that would be below the normal numbers.
#[inline(always)]
fn power_of_two<T: TileScalar, L: TileLanes<T>>(lanes: L, fits: &Fits, x: L::Vector) -> L::Vector {
    // Adding this rounds x to a whole number, and leaves its biased exponent in the lowest bits.
    let rounder = lanes.splat((3_u64 << (fits.fraction_bits - 1)) as f64 + fits.bias);
    let x = x.max(lanes.splat(-fits.bias));
    let rounded = x + rounder;
    let whole_power = L::Vector::from_bits(rounded.to_bits() << fits.fraction_bits);
    whole_power * polynomial(lanes, fits.power_of_two, x - (rounded - rounder))
}

/// erfc(x) and exp(-x^2), where x is not negative.
#[inline(always)]
pub(super) fn erfc_and_gaussian<T: TileScalar, L: TileLanes<T>>(lanes: L, x: L::Vector) -> (L::Vector, L::Vector) {
    let fits = if size_of::<T>() == 4 { &SINGLE } else { &DOUBLE };
    // The divider has nothing else to do.
    let t = lanes.splat(1.0) / x.mul_add(lanes.splat(fits.slope), lanes.splat(1.0));
    let gaussian = power_of_two(lanes, fits, x * x * lanes.splat(-LOG2_E));
    (gaussian * t * polynomial(lanes, fits.erfc, t - lanes.splat(fits.center)), gaussian)
}

/// With `z = (beta r)^2`, the force over r is `1 / r^3 - beta^3 g(z)`. Up to this z, g is the quotient of these two, which
/// errs by 3.3e-8 of the lesser of `beta^3` and `1 / r^3`. Beyond it the force is 1e-8 of Coulomb's.
const LAST_SQUARE: f64 = 20.0;
const QUOTIENT: [&[f64]; 2] = [
    &[7.6293497e-7, 9.95160079e-5, 3.04179002e-4, 1.92090655e-2, -1.15708865e-2, 0.752252811],
    &[1.45566025e-5, 2.62131295e-4, 3.2679289e-3, 2.78991508e-2, 0.162017553, 0.584619415, 1.0],
];

/// That force in float32, given `1 / r^3` and `beta^3` in one unit. It takes half the steps of erfc and its Gaussian.
#[inline(always)]
pub(super) fn single_force<T: TileScalar, L: TileLanes<T>>(
    lanes: L,
    z: L::Vector,
    [whole, beta3]: [L::Vector; 2],
) -> L::Vector {
    let smooth =
        in_two_chains(lanes, QUOTIENT[0].iter().copied(), z) / in_two_chains(lanes, QUOTIENT[1].iter().copied(), z);
    z.simd_lt(lanes.splat(LAST_SQUARE)).select((-smooth).mul_add(beta3, whole), lanes.splat(0.0))
}

/// The force over r of an excluded pair of unit charges, good enough for float32.
#[inline(always)]
pub(super) fn single_excluded_force(beta: f64, distance2: f64) -> f64 {
    let z = beta * beta * distance2;
    if z >= LAST_SQUARE {
        return excluded_term(beta, distance2).0;
    }
    let [above, below] = QUOTIENT.map(|terms| terms[1..].iter().fold(terms[0], |sum, term| sum * z + term));
    -beta.powi(3) * above / below
}

/// The force over r and the energy of an excluded pair of unit charges.
pub(super) fn excluded_term(beta: f64, distance2: f64) -> (f64, f64) {
    let z = beta * beta * distance2;
    if z >= 0.01 {
        let energy = -beta * libm::erf(z.sqrt()) / z.sqrt();
        return ((energy + FRAC_2_SQRT_PI * beta * (-z).exp()) / distance2, energy);
    }
    // Near zero those two cancel, so sum their Taylor series.
    let (mut term, mut slope, mut energy) = (-FRAC_2_SQRT_PI * beta, 0.0, 0.0);
    for n in (0..8).map(f64::from) {
        energy += term * (1.0 / (2.0 * n + 1.0));
        slope += term * (2.0 / (2.0 * n + 3.0));
        term *= z * (-1.0 / (n + 1.0));
    }
    (slope * beta * beta, energy)
}
