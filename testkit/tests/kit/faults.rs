//! The emulator turns a broken kernel into an error that says what is wrong, and where.

use std::time::Duration;

use nearkin_kernels::{Arg, Buffer, Device, ErrorKind, Grid, Program, Result};
use nearkin_testkit::{Emulator, emulator, nvrtc};

static KERNELS: Program = Program::new("faults.cu", include_str!("faults.cu"), &[]);

const WARP: Grid = Grid::new(1, 32);
const BLOCKS: Grid = Grid::new(5, 64);
const POISON: u32 = 0x7b7b_7b7b;

fn launch(device: &Device, entry: &str, grid: Grid, args: &[&dyn Arg]) -> Result<()> {
    // SAFETY: the device is an emulator, which stops each of these kernels before it does harm.
    unsafe { device.launch(&KERNELS, entry, grid, args) }
}

/// Runs a kernel on 32 zeros.
fn run(device: &Device, entry: &str, grid: Grid, number: i32) -> Result<Vec<u32>> {
    let words = device.zeros::<u32>(32)?;
    launch(device, entry, grid, &[&words, &number])?;
    words.to_vec()
}

fn fresh(device: &Device) -> Result<Buffer<u32>> {
    let mut words = Buffer::new(device);
    words.resize_for_overwrite(32).map(|()| words)
}

#[track_caller]
fn assert_says<T: std::fmt::Debug>(result: Result<T>, kind: ErrorKind, words: &str) {
    let error = result.unwrap_err();
    assert!(error.kind() == kind && error.to_string().contains(words), "{:?}: {error}", error.kind());
}

#[track_caller]
fn assert_caught(entry: &str, grid: Grid, number: i32, words: &str) {
    assert_says(run(&emulator(), entry, grid, number), ErrorKind::Driver, words);
}

#[test]
fn a_wrong_lane_mask_is_caught() {
    assert_caught("caller_outside_mask", WARP, 0, "wrong lane mask: lane 31 calls __ballot_sync with mask 0x7fffffff");
    assert_caught("masks_differ", WARP, 0, "mask 0x00000003 meets lane 1 in __syncwarp with mask 0xffffffff");
    assert_caught("operations_differ", WARP, 0, "__ballot_sync with mask 0xffffffff meets lane 16 in __shfl_sync");
    assert_caught("shuffle_from_outside", WARP, 0, "reads lane 20, which is outside the mask");
    assert_caught("shuffle_from_exited", WARP, 0, "reads lane 20, which has exited");
    assert_caught("shuffle_of_width", WARP, 3, "has width 3");
}

#[test]
fn a_deadlock_is_caught() {
    assert_caught("barrier_in_branch", BLOCKS, 0, "deadlock: __syncwarp with mask 0xffffffff waits for lane 0");
    assert_caught("two_barriers", BLOCKS, 0, "deadlock: divergent barrier");
    assert_caught("spin", WARP, 0, "deadlock: this thread spins");
    assert_caught("spin_beside_barrier", BLOCKS, 0, "thread 0: deadlock: this thread spins");
}

#[test]
fn an_endless_loop_runs_out_of_time() -> Result<()> {
    let device = Emulator::new().with_time_limit(Duration::from_millis(50)).device();
    assert_says(run(&device, "endless", WARP, 0), ErrorKind::Driver, "still running after 0.05 seconds");
    Ok(())
}

#[test]
fn a_write_past_either_end_of_a_buffer_is_caught() {
    assert_caught("write_at", BLOCKS, 32, "write of 4 bytes at offset 128 of a buffer of 128 bytes");
    assert_caught("write_at", BLOCKS, -1, "write of 4 bytes at offset -4 of a buffer of 128 bytes");
    assert_caught("write_at", BLOCKS, i32::MAX, "in no buffer of this device");
    assert_caught("copy_bytes", WARP, 65, "write of 65 bytes at offset 64");
    assert_caught("write_returned_struct", WARP, 2, "out of bounds: write");
}

#[test]
fn a_read_past_either_end_of_a_buffer_is_caught() {
    assert_caught("read_at", WARP, 32, "read of 4 bytes at offset 128");
    assert_caught("read_at", WARP, -1, "read of 4 bytes at offset -4");
    assert_caught("add_at", WARP, 32, "read of 4 bytes at offset 128");
    assert_caught("load_and_ignore", WARP, 32, "read of 4 bytes at offset 128");
}

#[test]
fn a_failure_names_its_place_and_leaves_the_device_usable() -> Result<()> {
    let device = emulator();
    let line = 1 + KERNELS.text().lines().position(|line| line.contains("out[index] = 1;")).unwrap();
    assert_caught("write_at", BLOCKS, 32, "write_at failed in block 2, thread 37: out of bounds");
    assert_caught("write_at", BLOCKS, 32, &format!("at faults.cu:{line}"));
    assert_eq!(run(&device, "write_at", BLOCKS, 31)?[31], 1);
    Ok(())
}

#[test]
fn memory_that_is_not_the_devices_own_is_refused() -> Result<()> {
    let device = Emulator::new().device();
    let (on_host, freed) = (Device::cpu().zeros::<u32>(32)?, device.zeros::<u32>(32)?.ptr().address());
    for address in [0, on_host.ptr().address(), freed] {
        assert_says(launch(&device, "read_at", WARP, &[&address, &1]), ErrorKind::Driver, "in no buffer");
    }
    Ok(())
}

#[test]
fn a_read_of_fresh_memory_is_caught() -> Result<()> {
    let device = emulator();
    let words = fresh(&device)?;
    assert_eq!(words.to_vec()?, [POISON; 32]);
    launch(&device, "write_at", BLOCKS, &[&words, &5])?;
    for words in [&words.try_clone()?, &words] {
        launch(&device, "read_at", WARP, &[words, &5])?;
        for entry in ["read_at", "add_at"] {
            let result = launch(&device, entry, WARP, &[words, &6]);
            assert_says(result, ErrorKind::Driver, "fresh memory: read of 4 bytes at offset 24");
        }
    }
    Ok(())
}

#[test]
fn padding_ignored_loads_and_data_that_looks_like_poison_are_no_fault() -> Result<()> {
    let device = emulator();
    launch(&device, "copy_padded", WARP, &[&fresh(&device)?, &0])?;
    launch(&device, "load_and_ignore", WARP, &[&fresh(&device)?, &9])?;
    let words = device.upload(&[0, POISON])?;
    launch(&device, "read_at", WARP, &[&words, &1])?;
    assert_eq!(words.to_vec()?, [POISON; 2]);
    Ok(())
}

#[test]
fn every_block_starts_with_poisoned_shared_memory() -> Result<()> {
    let device = emulator();
    assert_eq!(run(&device, "read_fresh_shared", Grid::new(16, 1).with_shared_bytes(8), 1)?, [POISON; 32]);
    Ok(())
}

#[test]
fn a_missing_barrier_shows_whichever_thread_is_the_reader() -> Result<()> {
    let device = emulator();
    for distance in [1, 16, 32] {
        let stale_reads = run(&device, "forget_to_sync", Grid::new(32, 64), distance)?;
        assert!(stale_reads[0] > 0 && stale_reads[1] > 0, "at distance {distance}: {stale_reads:?}");
    }
    Ok(())
}

#[test]
fn an_index_outside_a_shared_or_local_array_is_caught() {
    assert_caught("index_shared", WARP, 32, "index 32 is outside its array");
    assert_caught("index_local", WARP, -1, "index -1 is outside its array");
    assert_caught("index_dynamic_shared", WARP.with_shared_bytes(64), 16, "offset 64 of dynamic shared memory");
}

#[test]
fn a_misaligned_vector_is_caught() {
    assert_caught("read_vector_at", WARP, 2, "misaligned access: the address is 8 past a multiple of 16");
    assert_caught("write_vector_at", WARP, 1, "misaligned access: the address is 4 past a multiple of 16");
}

#[test]
fn what_would_crash_the_host_or_differ_on_a_gpu_is_caught() {
    assert_caught("divide", WARP, 0, "integer division");
    assert_caught("divide_lowest", WARP, -1, "integer division");
    assert_caught("square", WARP, 1 << 16, "signed integer overflow in mul");
    assert_caught("shift", WARP, 32, "a shift");
    assert_caught("recurse", WARP, 1 << 20, "stack overflow");
}

#[test]
fn a_launch_that_does_not_fit_its_kernel_is_refused() -> Result<()> {
    let device = emulator();
    let words = device.zeros::<u32>(32)?;
    let refused = |result, words| assert_says(result, ErrorKind::InvalidInput, words);
    refused(launch(&device, "read_at", WARP, &[&words]), "read_at takes arguments of [8, 4] bytes, and was given [8]");
    refused(launch(&device, "read_at", WARP, &[&words, &0_u64]), "was given [8, 8]");
    let with_shared = |bytes| launch(&device, "index_shared", WARP.with_shared_bytes(bytes), &[&words, &0]);
    refused(with_shared(227 << 10), "bytes of shared memory, and a block can have 232448");
    with_shared(226 << 10)
}

#[test]
fn a_kernel_that_only_the_host_can_compile_is_refused() {
    static HOST_ONLY: Program = Program::new("host.cu", "int one() { return 1; } __global__ void k() { one(); }", &[]);
    let (device, _) = (emulator(), nvrtc());
    // SAFETY: the kernel takes nothing and touches nothing.
    assert_says(unsafe { device.launch(&HOST_ONLY, "k", WARP, &[]) }, ErrorKind::Compile, "NVRTC");
}
