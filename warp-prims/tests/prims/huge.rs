//! More than 2^31 elements, on a real GPU with the memory for it. Kernels make and check the data in place.

use nearkin_testkit::cuda;
use nearkin_warp_prims::{Buffer, Device, Grid, Program, Reduction, Result, Scanner, Sorter};

static PROGRAM: Program = Program::new("huge.cu", include_str!("huge.cu"), &[]);

const LEN: usize = (1 << 31) + 70_001;
const GRID: Grid = Grid::covering(LEN, 256);

fn roomy_gpu() -> Device {
    let device = cuda();
    assert!(device.available_memory().is_ok_and(|bytes| bytes > 56 << 30), "this test needs 56 GiB on {device}");
    device
}

fn sorts(device: &Device, bits: u32) -> Result<()> {
    let (mut keys, mut order, wrong) = (device.zeros::<u64>(LEN)?, Buffer::new(device), device.zeros::<u64>(1)?);
    // SAFETY: the arguments match, and the kernel stays below `LEN`.
    unsafe { device.launch(&PROGRAM, "make_keys", GRID, &[&keys, &(LEN as u64), &bits])? };
    Sorter::new(device).sort_with_order(&mut keys, &mut order, 0..bits)?;
    // SAFETY: as above.
    unsafe { device.launch(&PROGRAM, "check_sorted", GRID, &[&keys, &order, &(LEN as u64), &bits, &wrong])? };
    assert_eq!(wrong.to_vec()?, [0], "with {bits} bits");
    Ok(())
}

fn scans(device: &Device) -> Result<()> {
    let (counts, wrong) = (device.zeros::<u32>(LEN)?, device.zeros::<u64>(1)?);
    let (mut scanner, mut starts, mut greatest) = (Scanner::new(device), Buffer::new(device), Buffer::new(device));
    // SAFETY: the arguments match, and the kernel stays below `LEN`.
    unsafe { device.launch(&PROGRAM, "make_counts", GRID, &[&counts, &(LEN as u64)])? };
    scanner.offsets(&counts, &mut starts)?;
    scanner.reduce(&counts, Reduction::Max, &mut greatest)?;
    // SAFETY: as above, and `starts` has one entry more.
    unsafe { device.launch(&PROGRAM, "check_starts", GRID, &[&starts, &(LEN as u64), &wrong])? };
    assert_eq!((wrong.to_vec()?, greatest.to_vec()?), (vec![0], vec![LEN as u32 - 1]));
    Ok(())
}

#[test]
#[ignore = "needs a GPU with 56 GiB free"]
fn more_than_two_billion_elements_sort_and_scan() -> Result<()> {
    let device = roomy_gpu();
    // Wide keys are finished in runs. With one bit, a single bin holds a billion ties.
    sorts(&device, 63)?;
    sorts(&device, 1)?;
    scans(&device)
}
