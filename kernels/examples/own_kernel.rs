//! Moves particles with a kernel of your own on a GPU, or with a loop over slices on the CPU.

use nearkin_kernels::{Buffer, Device, Grid, Program, Result};

static DRIFT: Program = Program::new(
    "drift.cu",
    r#"
    #include "nearkin/prelude.cuh"

    __global__ void drift(float3* positions, const float3* velocities, nearkin::u64 count, float dt) {
        const nearkin::u64 i = nearkin::thread_in_grid();
        if (i >= count) return;
        positions[i].x += velocities[i].x * dt;
        positions[i].y += velocities[i].y * dt;
        positions[i].z += velocities[i].z * dt;
    }
    "#,
    &[],
);

fn drift(device: &Device, positions: &mut Buffer<[f32; 3]>, velocities: &Buffer<[f32; 3]>, dt: f32) -> Result<()> {
    assert_eq!(positions.len(), velocities.len());
    if device.is_cpu() {
        for (x, v) in positions.as_mut_slice()?.as_flattened_mut().iter_mut().zip(velocities.as_slice()?.as_flattened())
        {
            *x += v * dt;
        }
        return Ok(());
    }
    let count = positions.len();
    // SAFETY: the arguments match the kernel's, and each thread touches only its own particle.
    unsafe {
        device.launch(&DRIFT, "drift", Grid::covering(count, 256), &[positions, velocities, &(count as u64), &dt])
    }
}

fn main() -> Result<()> {
    let device = Device::auto();
    if let Some(reason) = device.why_cpu() {
        eprintln!("using the CPU: {reason}");
    }
    let mut positions = device.upload(&[[0.0, 0.0, 0.0], [1.0, 1.0, 1.0]])?;
    let velocities = device.upload(&[[1.0, 0.0, 0.0], [0.0, -1.0, 0.5]])?;
    for _ in 0..8 {
        drift(&device, &mut positions, &velocities, 0.125)?;
    }
    println!("on {device}: {:?}", positions.to_vec()?);
    Ok(())
}
