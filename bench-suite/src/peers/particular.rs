//! Accelerations from the `particular` crate, on the current pool. It computes no potentials.
//!
//! It chooses its SIMD when it is compiled, so it is at its best only with `RUSTFLAGS="-C target-cpu=native"`. The name
//! of the peer says what it got. The inputs have `G` = 1, and a Plummer softening for all.

use std::time::Instant;

use anyhow::Result;
use nearkin_kernels::Device;
use nearkin_sfc::{Curve, CurveOrder};
use particular::math::Vec3;
use particular::parallel::{BarnesHutSoftened, BruteForceSoftenedSIMD};
use particular::{ComputeMethod, ParticleSystem, ParticleTree, PointMass};

use crate::rows::GravityInput;
use crate::{Peer, clock};

type Body = PointMass<Vec3, f32>;

/// Its SIMD loop uses the processor's estimate of a reciprocal square root, which has 12 bits.
const BRUTE_FORCE_BOUND: f64 = 2e-3;
/// Opening angles are tried from 1 down, in steps of one over this.
const ANGLE_STEPS: u8 = 50;

fn bodies(input: &GravityInput, indices: impl Iterator<Item = usize>) -> Vec<Body> {
    indices.map(|i| Body::new(input.particles.positions[i].into(), input.particles.masses[i])).collect()
}

/// The median time of `compute`, and its last result.
fn timed(runs: Option<usize>, mut compute: impl FnMut() -> Vec<Vec3>) -> Result<(f64, Vec<[f32; 3]>)> {
    let mut accelerations = Vec::new();
    let times = clock::repeat(runs, || {
        let start = Instant::now();
        accelerations = compute();
        Ok(start.elapsed())
    })?;
    Ok((times.median, accelerations.into_iter().map(Into::into).collect()))
}

/// Its direct sum with eight lanes, the most that it has.
pub fn time_brute_force(input: &GravityInput, runs: Option<usize>) -> Result<Peer> {
    let bodies = bodies(input, 0..input.target_count());
    let mut method = BruteForceSoftenedSIMD::<8, f32> { softening: input.particles.softening as f32 };
    let (ms, accelerations) = timed(runs, || method.compute(ParticleSystem::with(&bodies, &bodies[..])))?;
    input.check_accelerations(&accelerations, BRUTE_FORCE_BOUND)?;
    let simd = if cfg!(target_feature = "avx") { "AVX" } else { "no AVX" };
    Ok(Peer { name: format!("particular ({simd}, error {:.1e})", input.error(&accelerations, 0.99)), ms })
}

/// Its tree and walk, at the largest opening angle whose 99th-percentile error is at most `error`.
///
/// It gets the particles in curve order for free, which suits its caches.
pub fn time_barnes_hut(input: &GravityInput, error: f64, runs: Option<usize>) -> Result<Peer> {
    let (device, count) = (Device::cpu(), input.target_count());
    let (mut curve, mut order) = (CurveOrder::<u64, 3>::new(&device, Curve::Hilbert), device.zeros::<u32>(count)?);
    (0..).zip(order.as_mut_slice()?).for_each(|(index, slot)| *slot = index);
    curve.sort(&input.particles.positions)?;
    curve.reorder(&mut [&mut order])?;
    let order = order.to_vec()?;
    let (sorted, sampled) =
        (bodies(input, order.iter().map(|&i| i as usize)), bodies(input, input.sample.iter().copied()));

    let walk = |targets: &[Body], tree: &ParticleTree<8, 3, Vec3, f32>, theta: f32| -> Vec<Vec3> {
        BarnesHutSoftened { theta, softening: input.particles.softening as f32 }
            .compute(ParticleSystem::with(targets, tree))
    };
    let tree = ParticleTree::from(&sorted[..]);
    let error_at = |theta| input.sampled_error(walk(&sampled, &tree, theta).into_iter().map(<[f32; 3]>::from), 0.99);
    // On a small input our error may be rounding alone, and then it gets an angle of zero.
    let mut angles = (1..=ANGLE_STEPS).rev().map(|step| f32::from(step) / f32::from(ANGLE_STEPS));
    let theta = angles.find(|&theta| error_at(theta) <= error).unwrap_or(0.0);

    let (ms, in_order) = timed(runs, || walk(&sorted, &ParticleTree::from(&sorted[..]), theta))?;
    let mut accelerations = vec![[0.0; 3]; count];
    order.iter().zip(in_order).for_each(|(&i, acceleration)| accelerations[i as usize] = acceleration);
    input.check_accelerations(&accelerations, if theta == 0.0 { BRUTE_FORCE_BOUND } else { error })?;
    Ok(Peer { name: format!("particular (angle {theta}, error {:.1e})", input.error(&accelerations, 0.99)), ms })
}
