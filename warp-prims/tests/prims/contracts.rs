//! What every call promises besides its result: clear errors, no waits, and no allocations once sizes settle.

use nearkin_testkit::{Emulator, devices, gpus};
use nearkin_warp_prims::oracle;
use nearkin_warp_prims::permute::gather_in_place;
use nearkin_warp_prims::{
    Buffer, Cause, Device, Error, ErrorKind, Reduction, Result, Scanner, Sorter, gather, invert_permutation, scatter,
};

use crate::support::{assert_same, random_keys};

fn errors(device: &Device) -> Result<[Error; 11]> {
    let (mut sorter, mut scanner) = (Sorter::new(device), Scanner::new(device));
    let (mut keys, mut out) = (device.upload(&[3_u32, 1, 2])?, Buffer::new(device));
    let (too_high, repeated) = (device.upload(&[0, 3, 9])?, device.upload(&[2, 0, 2])?);
    let reversed = std::ops::Range { start: 9, end: 2 };
    let results = [
        sorter.sort_keys(&mut keys, 0..33),
        sorter.sort_keys(&mut keys, reversed),
        sorter.sort_pairs(&mut keys, &mut device.zeros::<f32>(2)?, 0..32),
        scanner.compact(&keys, &device.zeros(4)?, &mut out, &mut Buffer::new(device)),
        gather(&keys, &too_high, &mut out).and_then(|()| out.check()),
        gather(&Buffer::new(device), &repeated, &mut out).and_then(|()| out.check()),
        scatter(&keys, &device.zeros(2)?, &mut out),
        scatter(&keys, &too_high, &mut out).and_then(|()| out.check()),
        invert_permutation(&repeated, &mut out).and_then(|()| out.check()),
        gather_in_place(&mut keys, &device.zeros(5)?, &mut Buffer::new(device)),
        gather_in_place(&mut keys, &too_high, &mut Buffer::new(device)).and_then(|()| keys.check()),
    ];
    let errors = results.map(Result::unwrap_err);
    assert!(errors.iter().all(|error| error.kind() == ErrorKind::InvalidInput), "on {device}");
    Ok(errors)
}

fn messages(device: &Device) -> Result<String> {
    Ok(errors(device)?.map(|error| error.to_string()).join("\n"))
}

#[test]
fn an_error_has_its_cause_argument_and_index() -> Result<()> {
    let expected = [
        (Cause::OutOfRange, "bits", None),
        (Cause::OutOfRange, "bits", None),
        (Cause::WrongLength, "values", None),
        (Cause::WrongLength, "keep", None),
        (Cause::OutOfRange, "indices", Some(1)),
        (Cause::OutOfRange, "indices", Some(0)),
        (Cause::WrongLength, "indices", None),
        (Cause::OutOfRange, "indices", Some(1)),
        (Cause::Inconsistent, "indices", None),
        (Cause::WrongLength, "indices", None),
        (Cause::OutOfRange, "indices", Some(1)),
    ];
    for device in devices() {
        let found = errors(&device)?.map(|error| (error.cause().unwrap(), error.argument().unwrap(), error.index()));
        assert_eq!(found, expected, "on {device}");
    }
    Ok(())
}

#[test]
fn bad_input_gets_the_same_words_on_every_device() -> Result<()> {
    let on_cpu = messages(&Device::cpu())?;
    for device in gpus() {
        assert_eq!(messages(&device)?, on_cpu, "on {device}");
    }
    insta::assert_snapshot!("errors", on_cpu);
    Ok(())
}

#[test]
fn a_small_case_of_each_call_keeps_its_result() -> Result<()> {
    for device in devices() {
        let mut keys = device.upload(&[0x31_u64, 0x12, 0x30, 0x23, 0x11, 0x02])?;
        let (mut order, mut inverse, mut starts) = (Buffer::new(&device), Buffer::new(&device), Buffer::new(&device));
        Sorter::new(&device).sort_with_order(&mut keys, &mut order, 4..8)?;
        invert_permutation(&order, &mut inverse)?;
        Scanner::new(&device).offsets(&order, &mut starts)?;
        let (keys, order, inverse, starts) = (keys.to_vec()?, order.to_vec()?, inverse.to_vec()?, starts.to_vec()?);
        let text = format!(
            "keys by bits 4..8: {keys:02x?}\norder: {order:?}\ninverse: {inverse:?}\noffsets of the order: {starts:?}"
        );
        insta::allow_duplicates!(insta::assert_snapshot!("small_case", text));
    }
    Ok(())
}

#[test]
fn buffers_of_another_device_are_refused() -> Result<()> {
    for device in gpus() {
        let (mut sorter, mut scanner) = (Sorter::new(&device), Scanner::new(&device));
        let (here, there) = (|| device.zeros::<u32>(1).unwrap(), || Device::cpu().zeros::<u32>(1).unwrap());
        let results = [
            sorter.sort_keys(&mut there(), 0..32),
            sorter.sort_pairs(&mut here(), &mut there(), 0..32),
            sorter.sort_with_order(&mut here(), &mut there(), 0..32),
            scanner.exclusive_sum(&there(), &mut here()),
            scanner.reduce(&here(), Reduction::Min, &mut there()),
            scanner.compact(&here(), &Device::cpu().zeros(1)?, &mut here(), &mut Buffer::new(&device)),
            gather(&here(), &there(), &mut here()),
            gather(&here(), &here(), &mut there()),
            scatter(&here(), &there(), &mut here()),
            invert_permutation(&here(), &mut there()),
            gather_in_place(&mut here(), &here(), &mut Buffer::new(&Device::cpu())),
        ];
        for error in results.map(Result::unwrap_err) {
            assert!(error.to_string().contains("is on another device"), "{error}");
        }
    }
    Ok(())
}

#[test]
fn a_settled_step_neither_waits_nor_allocates() -> Result<()> {
    let emulated = Emulator::new().start();
    let device = emulated.device();
    let (mut sorter, mut scanner) = (Sorter::new(&device), Scanner::new(&device));
    let (mut keys, mut points) = (device.upload(&random_keys(5000, 1))?, device.zeros::<[f32; 3]>(5000)?);
    let ([mut order, mut out], mut starts) = ([(); 2].map(|()| Buffer::new(&device)), Buffer::new(&device));
    let mut step = || {
        let before = emulated.counts();
        sorter.sort_with_order(&mut keys, &mut order, 0..64)?;
        sorter.sort_pairs(&mut keys, &mut points, 0..64)?;
        scanner.offsets(&order, &mut starts)?;
        scanner.reduce(&order, Reduction::Sum, &mut out)?;
        gather(&order, &order, &mut out)?;
        invert_permutation(&order, &mut out).map(|()| emulated.counts() - before)
    };
    let (first, second) = (step()?, step()?);
    assert_eq!((first.waits, second.waits, second.allocations), (0, 0, 0));
    Ok(())
}

#[test]
fn a_few_thousand_keys_take_one_launch() -> Result<()> {
    let emulated = Emulator::new().start();
    let device = emulated.device();
    Sorter::new(&device).sort_with_order(
        &mut device.upload(&random_keys(3000, 1))?,
        &mut Buffer::new(&device),
        0..64,
    )?;
    assert_eq!(emulated.counts().launches, 1);
    Ok(())
}

#[test]
fn a_sort_that_runs_out_of_memory_moves_nothing_and_can_be_repeated() -> Result<()> {
    let emulated = Emulator::new().start();
    let (device, keys) = (emulated.device(), random_keys(4200, 1));
    let values: Vec<[u32; 3]> = (0..4200).map(|i| [i; 3]).collect();
    let expected = oracle::gather(&values, &oracle::sort_order(&keys, 0..64)).unwrap();
    for skipped in 0..5 {
        let (mut sorter, mut sorted, mut moved) =
            (Sorter::new(&device), device.upload(&keys)?, device.upload(&values)?);
        emulated.fail_allocation(skipped);
        assert_eq!(sorter.sort_pairs(&mut sorted, &mut moved, 0..64).unwrap_err().kind(), ErrorKind::OutOfMemory);
        assert_same(&sorted.to_vec()?, &keys, "after the failure");
        sorter.sort_pairs(&mut sorted, &mut moved, 0..64)?;
        assert_same(&moved.to_vec()?, &expected, "at the second try");
    }
    Ok(())
}
