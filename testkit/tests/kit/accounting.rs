//! An emulator of a test's own limits its memory, fails on request, and counts calls.

use nearkin_kernels::{ErrorKind, Grid, Program, Result};
use nearkin_testkit::{Counts, Emulator};

#[test]
fn memory_is_limited_to_the_byte() -> Result<()> {
    let device = Emulator::new().with_memory(1000).device();
    let held = device.zeros::<u8>(600)?;
    assert_eq!(device.available_memory()?, 400);
    assert_eq!(device.zeros::<u8>(401).unwrap_err().kind(), ErrorKind::OutOfMemory);
    device.zeros::<u8>(400)?;
    drop(held);
    assert_eq!(device.available_memory()?, 1000);
    Ok(())
}

#[test]
fn only_the_chosen_allocation_fails() -> Result<()> {
    let emulated = Emulator::new().start();
    emulated.device().zeros::<u8>(1)?;
    emulated.fail_allocation(2);
    let failures = [(); 4].map(|()| emulated.device().zeros::<u8>(1).err().map(|error| error.kind()));
    assert_eq!(failures, [None, None, Some(ErrorKind::OutOfMemory), None]);
    Ok(())
}

#[test]
fn allocations_launches_and_waits_are_counted() -> Result<()> {
    static INCREMENT: Program = Program::new("increment.cu", "__global__ void increment(int* n) { ++*n; }", &[]);
    let emulated = Emulator::new().start();
    let device = emulated.device();
    let mut number = device.upload(&[0])?;
    let before = emulated.counts();
    assert_eq!(before, Counts { allocations: 1, launches: 0, waits: 0 });

    number.write(&[41])?;
    // SAFETY: one thread increments the buffer's one integer.
    unsafe { device.launch(&INCREMENT, "increment", Grid::new(1, 1), &[&number])? };
    device.synchronize()?;
    assert_eq!(number.to_vec()?, [42]);
    assert_eq!(emulated.counts() - before, Counts { allocations: 0, launches: 1, waits: 2 });
    Ok(())
}
