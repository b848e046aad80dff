//! The classic symmetric direct sum, with one atomic add for each pair and component.

use std::time::Instant;

use anyhow::Result;
use nearkin_kernels::{Device, Grid, Program};

use crate::Peer;
use crate::rows::GravityInput;

static PROGRAM: Program = Program::new("atomic_pairs.cu", include_str!("../../peers/atomic_pairs.cu"), &[]);

/// Mirrors `atomic_pairs.cu`.
const TILE: u32 = 256;
/// Each sum is one long chain of float32 additions.
const BOUND: f64 = 1e-3;

/// Times a single run on a GPU, since it is slow, and checks it. `G` is 1, and the softening is Plummer's for all.
pub fn time(device: &Device, input: &GravityInput) -> Result<Peer> {
    let particles = &input.particles;
    let bodies = particles.positions.iter().zip(&particles.masses).map(|(&[x, y, z], &mass)| [x, y, z, mass]);
    let (bodies, softening2) = (device.upload(&bodies.collect::<Vec<_>>())?, particles.softening.powi(2) as f32);
    let sum = |count: usize| {
        let accelerations = device.zeros::<[f32; 3]>(count)?;
        device.synchronize()?;
        let (start, grid) = (Instant::now(), Grid::covering(count, TILE));
        // SAFETY: the arguments match the kernel's, both buffers have `count` rows, and every write is atomic.
        unsafe {
            device.launch(&PROGRAM, "atomic_pairs", grid, &[&bodies, &(count as u32), &softening2, &accelerations])
        }?;
        device.synchronize().map(|()| (start.elapsed(), accelerations))
    };
    // This compiles the kernel.
    sum(1)?;
    let (time, accelerations) = sum(bodies.len())?;
    input.check_accelerations(&accelerations.to_vec()?, BOUND)?;
    Ok(Peer { name: "an atomic add for each pair".to_owned(), ms: time.as_secs_f64() * 1e3 })
}
