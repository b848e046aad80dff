//! Compiles a kernel of your own, `own_kernel.cu`, against the warp and block headers, and launches it. It needs a GPU.

use nearkin_warp_prims::{BLOCK_HEADER, Device, Grid, Program, Result};

static PROGRAM: Program = Program::new("own_kernel.cu", include_str!("own_kernel.cu"), &[BLOCK_HEADER]);

/// The total mass in some ranges of particles, and how many of them are heavier than 2.
fn weigh(device: &Device) -> Result<(f32, u32)> {
    let masses = device.upload(&(0..1000).map(|i| (i % 4) as f32).collect::<Vec<_>>())?;
    // Each is a first particle and a count.
    let ranges = device.upload(&[[0_u32, 4], [50, 0], [100, 800], [996, 4]])?;

    let grid = Grid::covering(ranges.len(), 128);
    let (totals, counts) = (device.zeros::<f32>(grid.blocks())?, device.zeros::<u32>(grid.blocks())?);
    let num_ranges = ranges.len() as u32;
    // SAFETY: the arguments match the kernel's, every range lies within `masses`, and each block has its outputs.
    unsafe { device.launch(&PROGRAM, "weigh", grid, &[&ranges, &num_ranges, &masses, &2.0_f32, &totals, &counts])? };
    Ok((totals.to_vec()?.iter().sum(), counts.to_vec()?.iter().sum()))
}

fn main() -> Result<()> {
    let (total, heavy) = weigh(&Device::cuda(0)?)?;
    println!("the ranges hold a mass of {total}, with {heavy} heavy particles");
    Ok(())
}

#[test]
fn the_kernel_weighs_808_particles() -> Result<()> {
    for device in nearkin_testkit::gpus() {
        assert_eq!(weigh(&device)?, (1212.0, 202), "on {device}");
    }
    Ok(())
}
