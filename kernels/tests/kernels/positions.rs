//! Every layout of positions reads the same, from the host or from the device.

use std::array::from_fn;

use nearkin_kernels::data::{POSITIONS_HEADER, Resident};
use nearkin_kernels::{Buffer, Device, ErrorKind, Grid, Positions, Program, Real, Result};
use nearkin_testkit::{devices, gpus, uniform};

static GATHER: Program = Program::new(
    "gather.cu",
    "#include \"nearkin/positions.cuh\"
     template <class T>
     __global__ void gather(nearkin::StridedPositions<T> positions, T* out) {
         const nearkin::u64 i = nearkin::thread_in_grid();
         for (int axis = 0; axis < 3 && i < positions.count; axis++) out[3 * i + axis] = positions.at(i, axis);
     }",
    &[POSITIONS_HEADER],
);

fn gather<T: Real>(device: &Device, resident: Resident<T>) -> Result<Vec<[T; 3]>> {
    if device.is_cpu() {
        return Ok((0..resident.len()).map(|particle| resident.get(particle)).collect());
    }
    let (out, entry) = (device.zeros(resident.len())?, format!("gather<{}>", T::CUDA_NAME));
    // SAFETY: the positions are on this device, and `out` has a row for each.
    unsafe { device.launch(&GATHER, &entry, Grid::covering(resident.len(), 64), &[&resident.raw(), &out])? };
    out.to_vec()
}

fn check_layouts<T: Real, const D: usize>(len: usize) -> Result<()> {
    let rows = uniform::<T, D>(len, 1);
    let expected: Vec<[T; 3]> = rows.iter().map(|row| from_fn(|k| *row.get(k).unwrap_or(&T::zero()))).collect();
    let padded: Vec<[T; 4]> = rows.iter().map(|row| from_fn(|k| *row.get(k).unwrap_or(&T::nan()))).collect();
    let axes: [Vec<T>; D] = from_fn(|axis| rows.iter().map(|row| row[axis]).collect());
    for device in devices() {
        let mut staging = Buffer::<T>::new(&device);
        let mut check = |layout: &str, positions: Positions<T, D>| {
            assert_eq!((positions.len(), positions.is_empty()), (len, len == 0));
            let found = gather(&device, Resident::new(positions, &mut staging)?)?;
            assert_eq!(found, expected, "{layout} in {D} dimensions on {device}");
            Result::<()>::Ok(())
        };
        check("a vector", (&rows).into())?;
        check("a slice", rows.as_slice().into())?;
        check("a padded slice", Positions::from_padded_slice(&padded))?;
        check("axis slices", Positions::from_axis_slices(axes.each_ref().map(Vec::as_slice))?)?;
        // Buffers on the CPU are host data, which every device takes.
        for home in [&device, &Device::cpu()] {
            let (rows, padded) = (home.upload(&rows)?, home.upload(&padded)?);
            let axes = axes.iter().map(|axis| home.upload(axis)).collect::<Result<Vec<_>>>()?;
            check("a buffer", (&rows).into())?;
            check("a padded buffer", Positions::from_padded(&padded))?;
            check("axis buffers", Positions::from_axes(from_fn(|axis| &axes[axis]))?)?;
            let firsts = from_fn(|axis| padded.as_ptr().cast::<T>().wrapping_add(axis));
            // SAFETY: `padded` has `len` rows of four values on `home`, and outlives the check.
            check("raw pointers", unsafe { Positions::from_raw(home, firsts, 4, len) })?;
        }
        assert_eq!(gather(&device, Resident::<T>::from_rows(&device.upload(&padded)?, D))?, expected, "on {device}");
    }
    Ok(())
}

#[test]
fn every_layout_gives_the_same_points() -> Result<()> {
    for len in [0, 1, 131] {
        check_layouts::<f32, 1>(len)?;
        check_layouts::<f32, 3>(len)?;
        check_layouts::<f64, 2>(len)?;
        check_layouts::<f64, 3>(len)?;
    }
    Ok(())
}

#[test]
fn axes_of_different_lengths_are_refused() -> Result<()> {
    let (x, y) = ([0.0_f32; 2], [0.0; 3]);
    assert!(Positions::from_axis_slices([&x, &y]).unwrap_err().to_string().contains("[2, 3]"));
    for device in devices() {
        let error = Positions::from_axes([&device.upload(&x)?, &device.upload(&y)?]).unwrap_err();
        assert!(error.kind() == ErrorKind::InvalidInput && error.to_string().contains("[2, 3]"), "{error}");
    }
    Ok(())
}

#[test]
fn positions_on_another_gpu_are_refused() -> Result<()> {
    for home in gpus() {
        let (rows, x) = (home.upload(&[[0.0_f32; 2]])?, home.upload(&[0.0_f32])?);
        for device in [Device::cpu()].into_iter().chain(gpus()).filter(|device| *device != home) {
            let elsewhere = Resident::new((&rows).into(), &mut Buffer::<f32>::new(&device)).unwrap_err();
            let split = Positions::from_axes([&x, &device.upload(&[0.0])?]).unwrap_err();
            for error in [elsewhere, split] {
                assert!(
                    error.kind() == ErrorKind::InvalidInput && error.to_string().contains("another device"),
                    "{error}"
                );
            }
        }
    }
    Ok(())
}
