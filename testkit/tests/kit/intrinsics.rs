//! The emulator and a real GPU meet the same expectations of each intrinsic.

use nearkin_kernels::{Grid, Program, Result};
use nearkin_testkit::gpus;

static KERNELS: Program = Program::new("intrinsics.cu", include_str!("intrinsics.cu"), &[]);

fn check(entry: &str) -> Result<()> {
    let lines: Vec<&str> = KERNELS.text().lines().collect();
    for device in gpus() {
        let flags = device.zeros::<u32>(1 + lines.len())?;
        // SAFETY: each kernel takes this one buffer, and writes at zero and at its own line numbers.
        unsafe { device.launch(&KERNELS, entry, Grid::new(1, 64), &[&flags])? };
        let flags = flags.to_vec()?;
        let failed: Vec<_> =
            lines.iter().zip(&flags[1..]).filter(|(_, flag)| **flag != 0).map(|(line, _)| line).collect();
        assert!(failed.is_empty(), "on {device}: {failed:#?}");
        assert_eq!(flags[0], 1, "{entry} did not reach its end on {device}");
    }
    Ok(())
}

#[test]
fn integer_intrinsics_and_vectors_agree() -> Result<()> {
    check("bits")
}

#[test]
fn real_functions_agree() -> Result<()> {
    check("reals<float>")?;
    check("reals<double>")
}

#[test]
fn rounding_and_saturation_agree() -> Result<()> {
    check("rounding")
}

#[test]
fn warp_operations_and_barriers_agree() -> Result<()> {
    check("warps")
}

#[test]
fn atomics_loads_and_stores_agree() -> Result<()> {
    check("memory")
}
