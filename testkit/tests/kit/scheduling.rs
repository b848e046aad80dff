//! Correct kernels run correctly, however their threads wait for each other.

use nearkin_kernels::{Arg, Device, Grid, Program, Result};
use nearkin_testkit::{Emulator, emulator, gpus, is_emulated};

static KERNELS: Program = Program::new("scheduling.cu", include_str!("scheduling.cu"), &[]);

fn launch(device: &Device, entry: &str, grid: Grid, args: &[&dyn Arg]) -> Result<()> {
    // SAFETY: each test passes its kernel's arguments, and buffers that are large enough for its grid.
    unsafe { device.launch(&KERNELS, entry, grid, args) }
}

#[test]
fn a_block_can_wait_for_the_one_before_it() -> Result<()> {
    for device in gpus() {
        let values = device.upload(&[2_u32; 50 * 128])?;
        let (totals, waits) = (device.zeros::<u32>(50)?, device.zeros::<u32>(1)?);
        launch(&device, "chained_sum<128>", Grid::new(50, 128), &[&values, &totals, &waits])?;
        assert_eq!(totals.to_vec()?, (1..=50).map(|blocks| blocks * 256).collect::<Vec<_>>(), "on {device}");
        assert!(waits.to_vec()?[0] > 0 || !is_emulated(&device), "no block had to wait");
    }
    Ok(())
}

fn check_rotation(device: &Device, blocks: u32, threads: u32, steps: u32) -> Result<()> {
    let out = device.zeros::<u32>((blocks * threads) as usize)?;
    launch(device, "rotate", Grid::new(blocks as usize, threads).with_shared_bytes(4 * threads), &[&out, &steps])?;
    let expected: Vec<_> = (0..blocks * threads).map(|i| i - i % threads + (i + steps) % threads).collect();
    assert_eq!(out.to_vec()?, expected, "on {device}");
    Ok(())
}

#[test]
fn each_block_has_its_own_shared_memory() -> Result<()> {
    for device in gpus() {
        for threads in [1, 33, 256, 1024] {
            check_rotation(&device, 9, threads, 40)?;
        }
    }
    Ok(())
}

#[test]
fn many_host_threads_can_share_a_device() {
    for device in &gpus() {
        std::thread::scope(|scope| {
            for thread in 1..=8 {
                scope.spawn(move || (0..10).for_each(|_| check_rotation(device, 5, 32 * thread, 20).unwrap()));
            }
        });
    }
}

#[test]
fn threads_that_have_exited_block_nobody() -> Result<()> {
    for device in gpus() {
        let out = device.zeros::<u32>(48)?;
        launch(&device, "odd_threads_leave", Grid::new(1, 96), &[&out])?;
        assert_eq!(out.to_vec()?, [0x5555_5555; 48], "on {device}");
    }
    Ok(())
}

#[test]
fn parts_of_a_warp_can_meet_separately() -> Result<()> {
    for device in gpus() {
        let out = device.zeros::<u32>(32)?;
        launch(&device, "halves_diverge", Grid::new(1, 32), &[&out])?;
        assert_eq!(out.to_vec()?, (0..32).map(|lane| lane ^ 17).collect::<Vec<_>>(), "on {device}");
    }
    Ok(())
}

#[test]
fn spin_locks_and_volatile_waits_end() -> Result<()> {
    for device in gpus() {
        let (lock, count) = (device.zeros::<u32>(1)?, device.zeros::<u32>(1)?);
        launch(&device, "count_under_lock", Grid::new(6, 64), &[&lock, &count])?;
        assert_eq!(count.to_vec()?, [6 * 64], "on {device}");

        let turn = device.upload(&[8_u32])?;
        launch(&device, "count_down", Grid::new(1, 8 * 32), &[&turn])?;
        assert_eq!(turn.to_vec()?, [0], "on {device}");
    }
    Ok(())
}

#[test]
fn the_seed_decides_the_order_of_blocks_warps_and_lanes() -> Result<()> {
    let _ = emulator();
    let two_orders = |seed| -> Result<[Vec<u32>; 2]> {
        let device = Emulator::new().with_seed(seed).device();
        let order = || {
            let (next, order) = (device.zeros::<u32>(1)?, device.zeros::<u32>(16 * 128)?);
            launch(&device, "arrival_order", Grid::new(16, 128), &[&next, &order])?;
            order.to_vec()
        };
        Ok([order()?, order()?])
    };
    let orders = two_orders(1)?;
    assert_eq!(orders, two_orders(1)?);
    assert_ne!(orders, two_orders(2)?);
    assert_ne!(orders[0], orders[1]);
    let goes_back_within =
        |outer, inner| orders[0].windows(2).any(|w| w[0] / outer == w[1] / outer && w[0] / inner > w[1] / inner);
    assert!(goes_back_within(32, 1) && goes_back_within(128, 32) && goes_back_within(u32::MAX, 128));
    Ok(())
}

#[test]
fn either_architecture_can_be_emulated() -> Result<()> {
    for (settings, expected) in [(Emulator::new(), 900), (Emulator::new().with_architecture(75), 750)] {
        let device = settings.device();
        let out = device.zeros::<u32>(1)?;
        launch(&device, "architecture", Grid::new(1, 1), &[&out])?;
        assert_eq!(out.to_vec()?, [expected]);
    }
    Ok(())
}
