use nearkin::dynamic::{Array, CurveOrder, Element, Output};
use nearkin::sfc::Curve;
use nearkin::{Cause, Result};
use nearkin_testkit::devices;

use crate::written;

/// The x of three points on a diagonal, and then their y.
const BY_AXIS: [f32; 6] = [2.0, 0.0, 1.0, 2.0, 0.0, 1.0];

#[test]
fn strided_positions_and_outputs_may_be_on_the_host_or_the_device() -> Result<()> {
    for device in devices() {
        let (numbers, mut indices) = (device.upload(&BY_AXIS)?, device.zeros::<u32>(3)?);
        let mut order = CurveOrder::new(&device, 2, Curve::Morton)?;
        for (owner, first) in [(None, BY_AXIS.as_ptr()), (Some(&device), numbers.as_ptr())] {
            // SAFETY: the shape and the strides reach the six numbers, which stay as they are.
            let positions = unsafe { Array::from_raw(owner, Element::F32, first.cast(), &[3, 2], Some(&[1, 3])) }?;
            assert_eq!(written::<i32>(3, |out| order.sort(positions, out))?, [1, 2, 0], "on {device}");

            indices.write(&[0; 3])?;
            // SAFETY: the buffer has three numbers, and is next used after the call.
            let out = unsafe {
                Output::from_array(Array::from_raw(
                    Some(&device),
                    Element::I32,
                    indices.as_mut_ptr().cast(),
                    &[3],
                    None,
                )?)
            };
            order.sort(positions, out)?;
            assert_eq!(indices.to_vec()?, [1, 2, 0], "on {device}");
        }
    }
    Ok(())
}

#[test]
fn memory_that_is_not_what_a_call_needs_is_refused() {
    let cause = |first: *const f32, shape: &[usize], strides: &[usize]| {
        // SAFETY: each array below is within `BY_AXIS`, or is refused before it is read.
        let array = unsafe { Array::from_raw(None, Element::F32, first.cast(), shape, Some(strides)) };
        array.and_then(|array| array.to_host::<[f32; 2]>("table")).err().and_then(|error| error.cause())
    };
    let first = BY_AXIS.as_ptr();
    assert_eq!(cause(first, &[1, 3, 2], &[0, 2, 1]), None);
    assert_eq!(cause(std::ptr::null(), &[0, 2], &[0, 0]), None);
    assert_eq!(cause(first, &[1, 3, 2], &[6, 1, 3]), Some(Cause::WrongLength));
    assert_eq!(cause(first, &[2], &[2]), Some(Cause::WrongLength));
    assert_eq!(cause(first, &[3], &[1]), Some(Cause::WrongLength));
    assert_eq!(cause(first.wrapping_byte_add(1), &[2], &[1]), Some(Cause::OutOfRange));
    assert_eq!(cause(std::ptr::null(), &[2], &[1]), Some(Cause::OutOfRange));
    assert_eq!(Array::from_flat(&BY_AXIS, 4).unwrap_err().cause(), Some(Cause::WrongLength));
}
