//! The field of a tile of sources, pair by pair on the CPU: the inner loop of the direct sum and of the near field.
//!
//! A tile is summed in its own type and then added in float64, so that a long sum in float32 stays accurate.

pub(crate) mod pool;
pub(crate) mod tile;

use fearless_simd::Level;
use fearless_simd::prelude::*;
use nearkin_kernels::Result;
use nearkin_kernels::host::simd::{Scalar, dispatch, load, simd_level, store};
use nearkin_kernels::host::tasks::try_chunks;

use self::tile::{SourceTile, Target};
use crate::law::Law;
use crate::law::cpu::{Vector, pair2, splat, unit_field};
use crate::output::FieldSum;
use crate::particles::Problem;

/// A sum of at most this many pairs stays on the calling thread.
pub(crate) const SERIAL_PAIRS: usize = 1 << 18;
/// The most targets that share the packing of a tile.
pub(crate) const MOST_TARGETS: usize = 256;

/// As [`try_chunks`] over some targets, but on the calling thread if they have few pairs with this many `sources`.
pub(crate) fn try_target_chunks<V: Send>(
    (targets, sources): (&mut [V], usize),
    size: usize,
    work: &(dyn Fn(usize, &mut [V]) -> Result<()> + Sync),
) -> Result<()> {
    if targets.len().saturating_mul(sources) > SERIAL_PAIRS {
        return try_chunks(targets, size, work);
    }
    targets.chunks_mut(size).enumerate().try_for_each(|(chunk, targets)| work(chunk * size, targets))
}

/// How the pairs of one call are evaluated.
#[derive(Clone, Copy)]
pub(crate) struct PairSum {
    pub level: Level,
    pub law: Law,
    /// For [`Law::Plummer`].
    pub softening2: f64,
    /// If not, the depth in a sum means nothing.
    pub wants_depth: bool,
}

impl PairSum {
    pub fn new<T: Scalar>(problem: &Problem<T>) -> Self {
        let wants_depth = problem.wants.potentials;
        Self { level: simd_level(), law: problem.input.law, softening2: problem.units.softening2, wants_depth }
    }

    /// Adds the field of `tile` at each target to its sum.
    pub fn add_tile<T: Scalar>(&self, tile: &mut SourceTile<T>, targets: &[Target<T>], sums: &mut [FieldSum]) {
        self.dispatch::<T, false>(tile, targets, sums);
    }

    /// As [`PairSum::add_tile`], for targets that are not in the tile. It also adds their field to `tile_sums`.
    pub fn add_tile_mutually<T: Scalar>(
        &self,
        (tile, tile_sums): (&mut SourceTile<T>, &mut [FieldSum]),
        targets: &[Target<T>],
        sums: &mut [FieldSum],
    ) {
        tile.reactions.iter_mut().for_each(|row| row.fill(T::zero()));
        self.dispatch::<T, true>(tile, targets, sums);
        let [x, y, z, depth] = &tile.reactions;
        for (lane, sum) in tile_sums.iter_mut().enumerate() {
            let [x, y, z, depth]: FieldSum = [x[lane].into(), y[lane].into(), z[lane].into(), depth[lane].into()];
            *sum = [sum[0] - x, sum[1] - y, sum[2] - z, sum[3] + depth];
        }
    }

    #[inline(never)]
    fn dispatch<T: Scalar, const MUTUAL: bool>(
        &self,
        tile: &mut SourceTile<T>,
        targets: &[Target<T>],
        sums: &mut [FieldSum],
    ) {
        let level = self.level;
        match (self.law, self.wants_depth) {
            (Law::Plummer, false) => {
                dispatch!(level, s => self.add_pairs::<_, T, MUTUAL, false, false>(s, tile, targets, sums))
            }
            (Law::Plummer, true) => {
                dispatch!(level, s => self.add_pairs::<_, T, MUTUAL, false, true>(s, tile, targets, sums))
            }
            (_, false) => dispatch!(level, s => self.add_pairs::<_, T, MUTUAL, true, false>(s, tile, targets, sums)),
            (_, true) => dispatch!(level, s => self.add_pairs::<_, T, MUTUAL, true, true>(s, tile, targets, sums)),
        }
    }

    /// `VARIED` is whether each particle has its own softening, and `DEPTH` whether to sum the potential.
    #[inline(always)]
    fn add_pairs<S: Simd, T: Scalar, const MUTUAL: bool, const VARIED: bool, const DEPTH: bool>(
        self,
        simd: S,
        tile: &mut SourceTile<T>,
        targets: &[Target<T>],
        sums: &mut [FieldSum],
    ) {
        let lanes = Vector::<S, T>::LEN;
        let (vectors, zero) = (tile.pad(lanes) / lanes, splat::<S, T>(simd, 0.0));
        for (&target, sum) in targets.iter().zip(sums) {
            let hidden = target.lane.map(|lane| (usize::from(lane), tile.hide(lane.into())));
            let own = splat::<S, T>(simd, if VARIED { target.softening.into() } else { self.softening2 });
            // In one loop, a pair's chain of dependent steps would be too long for the CPU to overlap with the next.
            for vector in 0..vectors {
                let at = vector * lanes;
                let offset = offsets(simd, tile, at, &target);
                let softening2 =
                    if VARIED { pair2::<S, T>(self.law, own, load(simd, &tile.softenings, at)) } else { own };
                let (depth, strength) =
                    unit_field::<S, T>(simd, if VARIED { self.law } else { Law::Plummer }, offset, softening2);
                store(strength, &mut tile.strengths, at);
                if DEPTH {
                    store(depth, &mut tile.depths, at);
                }
            }
            let mut total = [zero; 4];
            for vector in 0..vectors {
                let at = vector * lanes;
                let [x, y, z] = offsets(simd, tile, at, &target);
                let [depth, strength, mass]: [Vector<S, T>; 3] =
                    [load(simd, &tile.depths, at), load(simd, &tile.strengths, at), load(simd, &tile.masses, at)];
                let factor = mass * strength;
                total = [
                    factor.mul_add(x, total[0]),
                    factor.mul_add(y, total[1]),
                    factor.mul_add(z, total[2]),
                    if DEPTH { depth.mul_add(mass, total[3]) } else { zero },
                ];
                if MUTUAL {
                    let ([xs, ys, zs, depths], factor) = (&mut tile.reactions, strength * target.mass);
                    store(factor.mul_add(x, load::<S, Vector<S, T>>(simd, xs, at)), xs, at);
                    store(factor.mul_add(y, load::<S, Vector<S, T>>(simd, ys, at)), ys, at);
                    store(factor.mul_add(z, load::<S, Vector<S, T>>(simd, zs, at)), zs, at);
                    if DEPTH {
                        store(depth.mul_add(target.mass, load::<S, Vector<S, T>>(simd, depths, at)), depths, at);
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

/// From a target to the vector of sources that starts at lane `at`.
#[inline(always)]
fn offsets<S: Simd, T: Scalar>(simd: S, tile: &SourceTile<T>, at: usize, target: &Target<T>) -> [Vector<S, T>; 3] {
    let ([xs, ys, zs], [x, y, z]) = (&tile.positions, target.position);
    let sources: [Vector<S, T>; 3] = [load(simd, xs, at), load(simd, ys, at), load(simd, zs, at)];
    [sources[0] - x, sources[1] - y, sources[2] - z]
}
