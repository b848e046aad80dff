//! Cartesian Taylor series of the softened kernel `1 / sqrt(r^2 + softening^2)`: their tables, and their shifts.
//!
//! The tensors keep their traces, since that kernel is not harmonic. With `k = (kx, ky, kz)`, `D[k]` the kernel's
//! `k`-th derivative and `P` the order:
//!
//! - the moments about `z` are `M[k] = sum of m (z - x)^k / k!` for `|k| < P`;
//! - a local series is `L[n] = sum of M[k] D[n + k]` for `|n| + |k| <= P`;
//! - at an offset `y`, the potential's depth is the sum of `L[n] y^n / n!`, and the acceleration is its gradient.
//!
//! Each node keeps `M[k] / radius^|k|`, and `L[n] radius^(|n| - 1)` beyond `L[0]`. Those are masses and accelerations,
//! so no order overflows at any scale. Terms ascend by order, so one table serves every `P`.

use nearkin_kernels::Real;

use super::geometry::Point;

pub(super) const HIGHEST_ORDER: usize = 9;
pub(super) const MOST_TERMS: usize = up_to(HIGHEST_ORDER);

static_assertions::const_assert!(MOST_TERMS <= u8::MAX as usize);

/// The number of terms under this order.
pub(super) const fn under(order: usize) -> usize {
    order * (order + 1) * (order + 2) / 6
}

/// The number of terms of at most this order.
pub(super) const fn up_to(order: usize) -> usize {
    under(order + 1)
}

const fn slot([x, y, z]: [usize; 3]) -> u8 {
    (under(x + y + z) + (y + z) * (y + z + 1) / 2 + z) as u8
}

const fn exponents(slot: usize) -> [usize; 3] {
    let (mut order, mut yz) = (0, 0);
    while up_to(order) <= slot {
        order += 1;
    }
    let mut z = slot - under(order);
    while z > yz {
        yz += 1;
        z -= yz;
    }
    [order - yz, yz - z, z]
}

/// How a term comes from lower ones, along the axis where its exponent is least but not zero.
#[derive(Clone, Copy)]
pub(super) struct SeriesTerm {
    pub order: u8,
    pub axis: u8,
    pub exponent: u8,
    /// The slots with that exponent less by one, and by two if it can be.
    pub lower: [u8; 2],
    pub per_exponent: f64,
}

pub(super) static TERMS: [SeriesTerm; MOST_TERMS] = {
    let mut terms = [SeriesTerm { order: 0, axis: 0, exponent: 0, lower: [0; 2], per_exponent: 0.0 }; MOST_TERMS];
    let mut at = 1;
    while at < MOST_TERMS {
        let mut k = exponents(at);
        let (order, mut axis, mut other) = (k[0] + k[1] + k[2], 0, 1);
        while other < 3 {
            if k[other] > 0 && (k[axis] == 0 || k[other] < k[axis]) {
                axis = other;
            }
            other += 1;
        }
        let exponent = k[axis];
        k[axis] -= 1;
        let once = slot(k);
        k[axis] = k[axis].saturating_sub(1);
        let (lower, per_exponent) = ([once, slot(k)], 1.0 / exponent as f64);
        terms[at] = SeriesTerm { order: order as u8, axis: axis as u8, exponent: exponent as u8, lower, per_exponent };
        at += 1;
    }
    terms
};

/// The slot of the sum of two terms' exponents, where that is within the highest order.
pub(super) static PRODUCTS: [[u8; MOST_TERMS]; MOST_TERMS] = {
    let mut products = [[0; MOST_TERMS]; MOST_TERMS];
    let mut first = 0;
    while first < MOST_TERMS {
        let (n, mut second) = (exponents(first), 0);
        while second < up_to(HIGHEST_ORDER - n[0] - n[1] - n[2]) {
            let k = exponents(second);
            products[first][second] = slot([n[0] + k[0], n[1] + k[1], n[2] + k[2]]);
            second += 1;
        }
        first += 1;
    }
    products
};

/// Room for any series, which any `u8` can index.
pub(super) type Series = [f64; 256];

/// Fills the first `count` of `out` with `weight * v^k / k!`.
#[inline]
pub(super) fn powers(v: Point, weight: f64, count: usize, out: &mut Series) {
    out[0] = weight;
    for (at, term) in TERMS[..count].iter().enumerate().skip(1) {
        out[at] = out[usize::from(term.lower[0])] * (v[usize::from(term.axis)] * term.per_exponent);
    }
}

fn ascending_powers(ratio: f64) -> [f64; HIGHEST_ORDER + 1] {
    let mut powers = [1.0; HIGHEST_ORDER + 1];
    (1..powers.len()).for_each(|k| powers[k] = powers[k - 1] * ratio);
    powers
}

/// Adds a child's moments to its parent's. `shift` is from the child's center to the parent's and `ratio` is the
/// child's radius, both over the parent's radius.
pub(super) fn add_moments<T: Real>(order: usize, child: &[T], shift: Point, ratio: f64, sum: &mut Series) {
    let (mut moved, scales) = ([0.0; 256], ascending_powers(ratio));
    powers(shift, 1.0, under(order), &mut moved);
    for ((&moment, term), products) in child.iter().zip(&TERMS).zip(&PRODUCTS) {
        let moment = moment.into() * scales[usize::from(term.order)];
        for (&to, power) in products[..under(order - usize::from(term.order))].iter().zip(&moved) {
            sum[usize::from(to)] += moment * power;
        }
    }
}

/// Sets a child's local series to that of its parent, of this `radius`. `shift` is from the parent's middle to the
/// child's and `ratio` is the child's radius, both over `radius`.
pub(super) fn shift_local(order: usize, parent: &Series, radius: f64, shift: Point, ratio: f64, child: &mut Series) {
    let (mut moved, scales) = ([0.0; 256], ascending_powers(ratio));
    powers(shift, 1.0, up_to(order), &mut moved);
    child[0] = parent[0] + radius * (1..up_to(order)).map(|at| parent[at] * moved[at]).sum::<f64>();
    for at in 1..up_to(order) {
        let own = usize::from(TERMS[at].order);
        let products = PRODUCTS[at][..up_to(order - own)].iter().zip(&moved);
        child[at] = scales[own - 1] * products.map(|(&from, power)| parent[usize::from(from)] * power).sum::<f64>();
    }
}
