//! Buffers hold their values, grow, and report what goes wrong, on every device.

use nearkin_kernels::data::Fault;
use nearkin_kernels::{Buffer, Cause, Device, ErrorKind, Grid, Program, Result};
use nearkin_testkit::{Emulator, devices, gpus, uniform};

#[test]
fn values_make_the_round_trip() -> Result<()> {
    let points = uniform::<f64, 3>(1001, 1);
    for device in devices() {
        let buffer = device.upload(&points)?;
        assert_eq!(buffer.to_vec()?, points, "on {device}");
        assert_eq!(buffer.read(7..20)?, points[7..20], "on {device}");
        assert_eq!(buffer.read_one(1001).unwrap_err().kind(), ErrorKind::InvalidInput, "on {device}");
        assert_eq!(device.upload(&[1_u8, 2, 3])?.to_vec()?, [1, 2, 3], "on {device}");
        assert_eq!(device.zeros::<u128>(5)?.to_vec()?, [0; 5], "on {device}");
    }
    Ok(())
}

#[test]
fn an_empty_buffer_needs_no_memory() -> Result<()> {
    for device in devices() {
        for buffer in [Buffer::<u64>::new(&device), device.upload(&[])?, device.zeros(0)?] {
            assert!(buffer.is_empty() && buffer.capacity() == 0 && buffer.ptr_or_null().address() == 0, "on {device}");
            assert_eq!(buffer.try_clone()?.to_vec()?, [], "on {device}");
        }
    }
    Ok(())
}

#[test]
fn a_buffer_grows_and_keeps_its_memory_when_it_shrinks() -> Result<()> {
    let values: Vec<u32> = (0..1700).collect();
    for device in devices() {
        let mut buffer = device.upload(&values[..10])?;
        buffer.write(&values[..1600])?;
        let address = buffer.as_ptr();
        for len in [1600, 0, 3, 1700] {
            buffer.write(&values[..len])?;
            assert_eq!((buffer.to_vec()?.as_slice(), buffer.as_ptr()), (&values[..len], address), "on {device}");
        }
        buffer.truncate(2);
        assert_eq!(buffer.to_vec()?, [0, 1], "on {device}");
        buffer.resize_filled(3, 0xff)?;
        assert_eq!(buffer.to_vec()?, [u32::MAX; 3], "on {device}");
    }
    Ok(())
}

#[test]
fn a_huge_size_is_an_error_that_leaves_the_buffer_usable() -> Result<()> {
    for device in devices() {
        let mut buffer = device.upload(&[1_u64])?;
        for len in [1 << 47, usize::MAX] {
            let error = buffer.resize_for_overwrite(len).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::OutOfMemory, "on {device}: {error}");
            assert!(error.to_string().contains(&format!("{} bytes", len as u128 * 8)), "on {device}: {error}");
            assert!(buffer.is_empty(), "on {device}");
            buffer.write(&[2, 3])?;
            assert_eq!(buffer.to_vec()?, [2, 3], "on {device}");
        }
    }
    Ok(())
}

#[test]
fn a_buffer_can_grow_to_fill_the_device() -> Result<()> {
    let device = Emulator::new().with_memory(1024).device();
    let mut buffer = device.zeros::<u8>(1000)?;
    buffer.write(&[7; 1024])?;
    assert_eq!((device.memory_in_use(), device.available_memory()?), (1024, 0));
    drop(buffer);
    assert_eq!((device.memory_in_use(), device.take_peak_memory(), device.take_peak_memory()), (0, 1024, 0));
    Ok(())
}

#[test]
fn a_clone_is_independent() -> Result<()> {
    for device in devices() {
        let mut original = device.upload(&[1, 2, 3])?;
        let clone = original.try_clone()?;
        original.write(&[4, 5, 6])?;
        assert_eq!((original.to_vec()?, clone.to_vec()?), (vec![4, 5, 6], vec![1, 2, 3]), "on {device}");
    }
    Ok(())
}

#[test]
fn only_the_cpu_gives_slices() -> Result<()> {
    let mut buffer = Device::cpu().upload(&[1, 2])?;
    buffer.as_mut_slice()?[1] = 5;
    assert_eq!(buffer.as_slice()?, [1, 5]);
    for device in gpus() {
        let mut buffer = device.upload(&[1, 2])?;
        assert_eq!(buffer.as_slice().unwrap_err().kind(), ErrorKind::Unavailable, "on {device}");
        assert_eq!(buffer.as_mut_slice().unwrap_err().kind(), ErrorKind::Unavailable, "on {device}");
    }
    Ok(())
}

#[test]
fn a_buffer_from_another_device_is_refused() -> Result<()> {
    let others: Vec<_> = devices().into_iter().chain([Emulator::new().device()]).collect();
    for device in devices() {
        for other in others.iter().filter(|&other| *other != device) {
            let error = Buffer::new(&device).copy_from(&other.upload(&[1])?).unwrap_err();
            assert_eq!((error.kind(), error.cause()), (ErrorKind::InvalidInput, Some(Cause::WrongDevice)));
            assert!([&device, other].iter().all(|named| error.to_string().contains(&named.to_string())), "{error}");
        }
        assert_eq!(Buffer::new(&device.clone()).copy_from(&device.upload(&[1])?), Ok(()));
    }
    Ok(())
}

#[test]
fn the_first_fault_is_reported_until_the_buffer_is_written_again() -> Result<()> {
    static REFUSE_NEGATIVES: Program = Program::new(
        "refuse_negatives.cu",
        "#include \"nearkin/prelude.cuh\"
         __global__ void refuse(const int* values, nearkin::u64* slot) {
             if (values[threadIdx.x] < 0) nearkin::record_fault(slot, 9, threadIdx.x);
         }",
        &[],
    );
    for device in gpus() {
        let validate = |buffer: &mut Buffer<i32>| {
            let slot = buffer.arm_fault_slot(|Fault { index, code }| {
                Cause::OutOfRange.error("values", format!("rule {code}")).at(index)
            })?;
            // SAFETY: there is a thread for each value, and the slot is the buffer's.
            unsafe { device.launch(&REFUSE_NEGATIVES, "refuse", Grid::new(1, 4), &[buffer, &slot]) }
        };
        let mut buffer = device.upload(&[1, -1, 1, -1])?;
        validate(&mut buffer)?;
        for result in [buffer.check(), buffer.to_vec().map(drop), buffer.try_clone()?.check()] {
            assert_eq!(result, Err(Cause::OutOfRange.error("values", "rule 9").at(1)), "on {device}");
        }
        buffer.write(&[1; 4])?;
        buffer.check()?;
        validate(&mut buffer)?;
        assert_eq!(buffer.to_vec()?, [1; 4], "on {device}");
    }
    Ok(())
}

#[test]
fn lent_memory_is_written_in_place_and_never_freed() -> Result<()> {
    for device in devices() {
        let mut owner = device.upload(&[1_u32, 2, 3, 4])?;
        // SAFETY: the owner outlives the loan, and is left alone meanwhile.
        let mut lent = unsafe { Buffer::lent(&device, owner.as_mut_ptr().wrapping_add(1), 2) };
        lent.write(&[7, 8])?;
        lent.write(&[9, 9, 9])?;
        let mut last = [0; 2];
        lent.read_into(1, &mut last)?;
        assert!(last == [9, 9] && lent.read_into(2, &mut last).is_err(), "on {device}");
        drop(lent);
        assert_eq!(owner.to_vec()?, [1, 7, 8, 4], "on {device}");
    }
    Ok(())
}

#[test]
fn an_upload_is_done_with_its_source_when_it_returns() -> Result<()> {
    for device in devices() {
        // Together they go round a GPU's staging memory several times, and the last passes it by.
        let sizes = (0..60).map(|round| 1 + round * 1000).chain([300_000]);
        let mut source = Vec::new();
        let upload = |len: usize| {
            source.clear();
            source.resize(len, len as u32);
            device.upload(&source)
        };
        for buffer in sizes.map(upload).collect::<Result<Vec<_>>>()? {
            assert_eq!(buffer.to_vec()?, vec![buffer.len() as u32; buffer.len()], "on {device}");
        }
    }
    Ok(())
}
