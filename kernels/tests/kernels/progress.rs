//! Reporting the share done, and stopping.

use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use nearkin_kernels::{Buffer, Cause, Device, ErrorKind, Grid, Program, Result};
use nearkin_testkit::{self as testkit, Emulator, Stopper};

static COUNT: Program = Program::new(
    "count.cu",
    r#"#include "nearkin/prelude.cuh"
    using namespace nearkin;
    __global__ void count(u64 rounds, Watch watch, u64* counted, u64* fault) {
        u64 round = 0;
        for (; round < rounds && !watch.block_is_stopped(); round++)
            if (thread_in_grid() == 0) watch.report(round, rounds);
        if (round < rounds) record_stop(fault);
        if (thread_in_grid() == 0) *counted = round;
    }"#,
    &[],
);

fn queue_count(device: &Device, blocks: usize, rounds: u64, counted: &mut Buffer<u64>) -> Result<()> {
    counted.resize_for_overwrite(1)?;
    let (fault, task) =
        (counted.arm_fault_slot(|_| Cause::OutOfRange.error("rounds", "no rule is broken"))?, device.task(1));
    // SAFETY: the arguments match, and one thread writes the one value.
    unsafe { device.launch(&COUNT, "count", Grid::new(blocks, 256), &[&rounds, &task.watch()?, counted, &fault]) }
}

#[test]
fn an_inner_task_counts_for_its_part_of_the_outer_one() -> Result<()> {
    let stopper = Stopper::new(&Device::cpu());
    let device = stopper.device();
    let (result, shares) = stopper.run(None, || {
        let outer = device.task(8);
        outer.advance(2)?;
        outer.part(4, || {
            let inner = device.task(2);
            inner.advance(1).and_then(|()| inner.advance(1))
        })?;
        outer.advance(2)
    });
    assert_eq!(shares, [0.25, 0.25, 0.5, 0.75, 1.0]);
    result
}

#[test]
fn a_stop_holds_for_the_whole_call_and_no_longer() -> Result<()> {
    let stopper = Stopper::new(&Device::cpu());
    let kinds = || {
        let task = stopper.device().task(3);
        [task.advance(1), task.advance(1), stopper.device().checkpoint()].map(|step| step.map_err(|error| error.kind()))
    };
    assert_eq!(stopper.run(Some(1), kinds).0, [Ok(()), Err(ErrorKind::Stopped), Err(ErrorKind::Stopped)]);
    stopper.device().checkpoint()
}

#[test]
fn the_callback_rests_for_its_interval() -> Result<()> {
    let calls = Arc::new(Mutex::new(0));
    let counter = calls.clone();
    let device = Device::cpu().with_progress(Duration::MAX, move |_| {
        *counter.lock().unwrap() += 1;
        ControlFlow::Continue(())
    });
    (0..100).try_for_each(|_| device.checkpoint())?;
    assert_eq!(*calls.lock().unwrap(), 1);
    Ok(())
}

#[test]
fn the_output_of_a_stopped_kernel_says_so_and_the_next_one_runs() -> Result<()> {
    for gpu in testkit::gpus() {
        let stopper = Stopper::new(&gpu);
        let mut counted = Buffer::new(stopper.device());
        stopper.run(Some(0), || queue_count(stopper.device(), 1, 5, &mut counted)).0?;
        assert_eq!(counted.to_vec().unwrap_err().kind(), ErrorKind::Stopped, "on {gpu}");
        for device in [stopper.device(), &gpu] {
            queue_count(device, 1, 5, &mut counted)?;
            assert_eq!(counted.to_vec()?, [5], "on {gpu}");
        }
    }
    Ok(())
}

#[test]
fn running_kernels_are_watched_to_their_end_before_another_is_loaded() -> Result<()> {
    // A first count loads two kernels: one clears its fault.
    for (is_observed, first_waits) in [(true, 2), (false, 0)] {
        let emulated = Emulator::new().start();
        let device = if is_observed { Stopper::new(&emulated.device()).device().clone() } else { emulated.device() };
        for waits in [first_waits, 0] {
            let before = emulated.counts();
            queue_count(&device, 1, 5, &mut Buffer::new(&device))?;
            assert_eq!((emulated.counts() - before).waits, waits);
        }
    }
    Ok(())
}

#[test]
fn a_kernel_that_fills_the_gpu_reports_and_stops_while_the_host_waits() -> Result<()> {
    let gpu = testkit::cuda();
    let device = gpu.with_progress(Duration::from_millis(2), |share| match share > 0.01 {
        true => ControlFlow::Break(()),
        false => ControlFlow::Continue(()),
    });
    let (rounds, mut counted) = (1_u64 << 20, Buffer::new(&device));
    let task = device.task(1);
    let blocks = 16 * gpu.gpu_info().unwrap().multiprocessors as usize;
    let stopped = task.part(1, || {
        let (watch, fault) = (task.watch()?, gpu.zeros::<u64>(1)?);
        counted.resize_for_overwrite(1)?;
        // SAFETY: as in `queue_count`.
        unsafe { device.launch(&COUNT, "count", Grid::new(blocks, 256), &[&rounds, &watch, &counted, &fault]) }?;
        counted.to_vec()
    });
    drop(task);
    assert_eq!(stopped.unwrap_err().kind(), ErrorKind::Stopped);
    assert!((rounds / 100..rounds).contains(&counted.to_vec()?[0]));
    Ok(())
}
