//! The pulls of a tile of sources, pair by pair.
//!
//! A tile is summed in its own type and then added in float64, so that a long sum in float32 stays accurate.

use fearless_simd::Level;
use fearless_simd::prelude::*;
use nearkin_kernels::host::simd::simd_level;

use super::simd::{Scalar, Vector, dispatch, inverse_root, load, splat, store};
use super::tile::{Sum, Target, Tile};
use crate::Field;
use crate::law::Law;
use crate::scene::Scene;

/// The cubic spline within half its support and beyond, as polynomials in `u`, the distance over the support, with
/// the highest power first. The outer ones lack a term in `1 / u` or its cube, of this weight.
pub(super) const INNER_DEPTH: [f64; 6] = [-6.4, 9.6, 0.0, -16.0 / 3.0, 0.0, 2.8];
const INNER_STRENGTH: [f64; 4] = [32.0, -38.4, 0.0, 32.0 / 3.0];
pub(super) const OUTER_DEPTH: [f64; 6] = [32.0 / 15.0, -9.6, 16.0, -32.0 / 3.0, 0.0, 3.2];
const OUTER_STRENGTH: [f64; 4] = [-32.0 / 3.0, 38.4, -48.0, 64.0 / 3.0];
pub(super) const OUTER_POLE: f64 = -1.0 / 15.0;

/// How the pairs of one call are evaluated.
#[derive(Clone, Copy)]
pub(super) struct Pairs {
    pub level: Level,
    pub law: Law,
    /// For [`Law::Plummer`].
    pub softening2: f64,
    /// If not, the depth in a sum means nothing.
    pub wants_depth: bool,
}

impl Pairs {
    pub fn new<T: Scalar>(scene: &Scene<T>, out: &Field<T>) -> Self {
        let wants_depth = !out.potentials.is_empty();
        Self { level: simd_level(), law: scene.law, softening2: scene.frame.softening2, wants_depth }
    }

    /// Adds the pull of `tile` on each target to its sum.
    pub fn pull<T: Scalar>(&self, tile: &mut Tile<T>, targets: &[Target<T>], sums: &mut [Sum]) {
        self.sweep::<T, false>(tile, targets, sums);
    }

    /// As [`Pairs::pull`], for targets that are not in the tile. It also adds their pull on it to `tile_sums`.
    pub fn pull_mutually<T: Scalar>(
        &self,
        (tile, tile_sums): (&mut Tile<T>, &mut [Sum]),
        targets: &[Target<T>],
        sums: &mut [Sum],
    ) {
        tile.reactions.iter_mut().for_each(|row| row.fill(T::zero()));
        self.sweep::<T, true>(tile, targets, sums);
        let [x, y, z, depth] = &tile.reactions;
        for (lane, sum) in tile_sums.iter_mut().enumerate() {
            let [x, y, z, depth]: Sum = [x[lane].into(), y[lane].into(), z[lane].into(), depth[lane].into()];
            *sum = [sum[0] - x, sum[1] - y, sum[2] - z, sum[3] + depth];
        }
    }

    #[inline(never)]
    fn sweep<T: Scalar, const MUTUAL: bool>(&self, tile: &mut Tile<T>, targets: &[Target<T>], sums: &mut [Sum]) {
        let level = self.level;
        match (self.law, self.wants_depth) {
            (Law::Plummer, false) => {
                dispatch!(level, s => self.each::<_, T, MUTUAL, false, false>(s, tile, targets, sums))
            }
            (Law::Plummer, true) => {
                dispatch!(level, s => self.each::<_, T, MUTUAL, false, true>(s, tile, targets, sums))
            }
            (_, false) => dispatch!(level, s => self.each::<_, T, MUTUAL, true, false>(s, tile, targets, sums)),
            (_, true) => dispatch!(level, s => self.each::<_, T, MUTUAL, true, true>(s, tile, targets, sums)),
        }
    }

    /// `VARIED` is whether each particle has its own softening, and `DEPTH` whether to sum the potential.
    #[inline(always)]
    fn each<S: Simd, T: Scalar, const MUTUAL: bool, const VARIED: bool, const DEPTH: bool>(
        self,
        simd: S,
        tile: &mut Tile<T>,
        targets: &[Target<T>],
        sums: &mut [Sum],
    ) {
        let lanes = Vector::<S, T>::LEN;
        let (vectors, zero) = (tile.pad(lanes) / lanes, splat::<S, T>(simd, 0.0));
        for (&target, sum) in targets.iter().zip(sums) {
            let hidden = target.lane.map(|lane| (usize::from(lane), tile.hide(lane.into())));
            let own = splat::<S, T>(simd, if VARIED { target.softening.into() } else { self.softening2 });
            // In one loop, a pair's chain of dependent steps would be too long for the CPU to overlap with the next.
            for vector in 0..vectors {
                let at = vector * lanes;
                let [x, y, z] = offsets(simd, tile, at, &target);
                let softening2 =
                    if VARIED { pair2::<S, T>(self.law, own, load(simd, &tile.softenings, at)) } else { own };
                let (depth, strength) = if VARIED && self.law.is_spline() {
                    spline::<S, T>(simd, z.mul_add(z, y.mul_add(y, x * x)), softening2)
                } else {
                    inverse_root::<S, T>(simd, z.mul_add(z, y.mul_add(y, x.mul_add(x, softening2))))
                };
                store::<S, T>(strength, &mut tile.strengths, at);
                if DEPTH {
                    store::<S, T>(depth, &mut tile.depths, at);
                }
            }
            let mut total = [zero; 4];
            for vector in 0..vectors {
                let at = vector * lanes;
                let [x, y, z] = offsets(simd, tile, at, &target);
                let (depth, strength) = (load(simd, &tile.depths, at), load(simd, &tile.strengths, at));
                let mass = load(simd, &tile.masses, at);
                let pull = mass * strength;
                total = [
                    pull.mul_add(x, total[0]),
                    pull.mul_add(y, total[1]),
                    pull.mul_add(z, total[2]),
                    if DEPTH { depth.mul_add(mass, total[3]) } else { zero },
                ];
                if MUTUAL {
                    let ([xs, ys, zs, depths], pull) = (&mut tile.reactions, strength * target.mass);
                    store::<S, T>(pull.mul_add(x, load(simd, xs, at)), xs, at);
                    store::<S, T>(pull.mul_add(y, load(simd, ys, at)), ys, at);
                    store::<S, T>(pull.mul_add(z, load(simd, zs, at)), zs, at);
                    if DEPTH {
                        store::<S, T>(depth.mul_add(target.mass, load(simd, depths, at)), depths, at);
                    }
                }
            }
            for (sum, total) in sum.iter_mut().zip(&total) {
                *sum += Into::<f64>::into(total.reduce_sum());
            }
            if let Some((lane, source)) = hidden {
                tile.restore(lane, source);
            }
        }
    }
}

/// As [`Law::pair2`].
#[inline(always)]
pub(super) fn pair2<S: Simd, T: Scalar>(law: Law, a: Vector<S, T>, b: Vector<S, T>) -> Vector<S, T> {
    if law.is_mean() { (a + b) * (a + b) } else { a.max(b) }
}

/// From a target to the vector of sources that starts at lane `at`.
#[inline(always)]
fn offsets<S: Simd, T: Scalar>(simd: S, tile: &Tile<T>, at: usize, target: &Target<T>) -> [Vector<S, T>; 3] {
    let ([xs, ys, zs], [x, y, z]) = (&tile.positions, target.position);
    [load(simd, xs, at) - x, load(simd, ys, at) - y, load(simd, zs, at) - z]
}

/// For a unit mass under the cubic spline: the depth of its potential, and its pull over the distance.
#[inline(always)]
fn spline<S: Simd, T: Scalar>(
    simd: S,
    distance2: Vector<S, T>,
    support2: Vector<S, T>,
) -> (Vector<S, T>, Vector<S, T>) {
    let ((inverse, inverse3), is_within) = (inverse_root::<S, T>(simd, distance2), distance2.simd_lt(support2));
    if !is_within.any_true() {
        return (inverse, inverse3);
    }
    let (per_support, per_volume) = inverse_root::<S, T>(simd, support2);
    let (u, pole) = (distance2.sqrt() * per_support, splat::<S, T>(simd, OUTER_POLE));
    let is_inner = u.simd_lt(splat::<S, T>(simd, 0.5));
    let depth = is_inner.select(
        polynomial::<S, T>(simd, &INNER_DEPTH, u) * per_support,
        polynomial::<S, T>(simd, &OUTER_DEPTH, u).mul_add(per_support, pole * inverse),
    );
    let strength = is_inner.select(
        polynomial::<S, T>(simd, &INNER_STRENGTH, u) * per_volume,
        polynomial::<S, T>(simd, &OUTER_STRENGTH, u).mul_add(per_volume, pole * inverse3),
    );
    (is_within.select(depth, inverse), is_within.select(strength, inverse3))
}

#[inline(always)]
fn polynomial<S: Simd, T: Scalar>(simd: S, coefficients: &[f64], u: Vector<S, T>) -> Vector<S, T> {
    let mut value = splat::<S, T>(simd, coefficients[0]);
    for &coefficient in &coefficients[1..] {
        value = value.mul_add(u, splat::<S, T>(simd, coefficient));
    }
    value
}
