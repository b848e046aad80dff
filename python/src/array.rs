//! Other libraries' arrays, read and written in place through DLPack.
//!
//! The Python half has converted each array and named whatever was wrong with it. The checks here are for soundness.

use bytemuck::Pod;
use dlpark::ffi::{DLDataType, DLDeviceType};
use dlpark::python::{ImportedDlpack, from_dlpack};
use nearkin_kernels::{Buffer, Positions, Real, Result, Values, invalid};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::runner::Runner;

/// A number, or a row of them.
pub trait Item: Pod {
    /// The type of the array's numbers.
    const DTYPE: DLDataType;
}

macro_rules! items {
    ($($item:ty => $number:ty),*) => {
        $(impl Item for $item {
            const DTYPE: DLDataType = DLDataType::of::<$number>();
        })*
    };
}

// PyTorch has little use for unsigned types. Indices are below 2^31, and a negative one reads as out of range.
items!(f32 => f32, f64 => f64, u8 => u8, i32 => i32, i64 => i64, u32 => i32);

impl<V: Item, const N: usize> Item for [V; N] {
    const DTYPE: DLDataType = V::DTYPE;
}

/// `f32` or `f64`.
pub trait Float: Real + Item {}

impl<T: Real + Item> Float for T {}

/// Whether the host has room for this many more bytes. It would grant an array that it cannot hold, and kill us later.
#[pyfunction]
pub fn fits_on_host(bytes: u128) -> bool {
    isize::try_from(bytes).is_ok_and(|bytes| nearkin_kernels::host::fits(bytes as usize))
}

/// A consumed DLPack capsule. It keeps the array alive.
pub struct Array {
    address: usize,
    gpu: Option<usize>,
    dtype: DLDataType,
    shape: Vec<usize>,
    /// In numbers, and zero along an axis of one entry.
    strides: Vec<usize>,
    _owner: ImportedDlpack,
}

// SAFETY: a shared reference never reaches the owner. The type is not `Send`, so the thread with the GIL drops it.
unsafe impl Sync for Array {}

impl FromPyObject<'_, '_> for Array {
    type Error = PyErr;

    fn extract(capsule: Borrowed<PyAny>) -> PyResult<Self> {
        let malformed = |error: dlpark::tensor::Error| PyValueError::new_err(error.to_string());
        let owner = from_dlpack(capsule, None, None)?;
        let tensor = owner.validate().map_err(malformed)?;
        let gpu = match tensor.device().device_type {
            DLDeviceType::CPU | DLDeviceType::CUDAHOST => None,
            DLDeviceType::CUDA | DLDeviceType::CUDAMANAGED => Some(tensor.device().device_id as usize),
            _ => return Err(PyValueError::new_err("an array is neither on the CPU nor on an NVIDIA GPU")),
        };
        let shape: Vec<usize> = tensor.shape().iter().map(|&len| len as usize).collect();
        let matters = |len: usize| len > 1 && tensor.num_elements() > 0;
        let strides = (tensor.strides_or_compact().map_err(malformed)?.iter().zip(&shape))
            .map(|(&stride, &len)| if matters(len) { usize::try_from(stride) } else { Ok(0) })
            .collect::<Result<_, _>>()?;
        let address = tensor.data_ptr() as usize + tensor.byte_offset() as usize;
        Ok(Self { address, gpu, dtype: tensor.dtype(), shape, strides, _owner: owner })
    }
}

impl Array {
    /// The length of the first axis.
    pub fn rows(&self) -> usize {
        self.shape.first().copied().unwrap_or(1)
    }

    fn numbers(&self) -> usize {
        self.shape.iter().product()
    }

    fn first<V: Item>(&self) -> Result<*mut V> {
        if self.numbers() == 0 {
            return Ok(std::ptr::dangling_mut());
        }
        let fits = self.dtype.matches(V::DTYPE) && self.address != 0 && self.address.is_multiple_of(align_of::<V>());
        fits.then_some(self.address as *mut V).ok_or_else(|| invalid("an array has no memory, or the wrong type"))
    }

    /// The number of `V` that the array's bytes make, if they are adjacent.
    fn count<V>(&self) -> Result<usize> {
        let mut step = 1;
        let is_compact = self.shape.iter().zip(&self.strides).rev().all(|(&len, &stride)| {
            let is_next = len == 1 || stride == step;
            step *= len;
            is_next
        });
        let bytes = self.numbers() * self.dtype.element_size();
        if bytes > 0 && !(is_compact && bytes.is_multiple_of(size_of::<V>())) {
            return Err(invalid("an array is not contiguous, or has the wrong shape"));
        }
        Ok(bytes / size_of::<V>())
    }

    /// The first item and the number of them, if they are adjacent.
    fn items<V: Item>(&self) -> Result<(*mut V, usize)> {
        Ok((self.first()?, self.count::<V>()?))
    }

    /// A copy of a contiguous array of any type that is on the runner's device. It waits.
    pub fn bytes(&self, runner: &Runner) -> Result<Vec<u8>> {
        if self.gpu != runner.gpu || self.address == 0 {
            return Err(invalid("an array has no memory on this device"));
        }
        let len = self.count::<u8>()?;
        // SAFETY: as in `slice`, and the copy is over when this returns.
        unsafe { Values::from_raw(&runner.device, self.address as *const u8, len) }.read(0..len)
    }

    fn expect_host(&self) -> Result<()> {
        self.gpu.map_or(Ok(()), |gpu| Err(invalid(format!("an array is on cuda:{gpu}, where this call cannot use it"))))
    }

    /// The items of a contiguous host array.
    pub fn slice<V: Item>(&self) -> Result<&[V]> {
        let (first, len) = self.expect_host().and_then(|()| self.items())?;
        // SAFETY: the capsule keeps that many items alive. The docs forbid writing to an argument during a call.
        Ok(unsafe { std::slice::from_raw_parts(first, len) })
    }

    /// The items of a contiguous array that is on the host or the runner's GPU.
    pub fn values<'a, V: Item>(&'a self, runner: &'a Runner) -> Result<Values<'a, V>> {
        if self.gpu != runner.gpu {
            return self.slice().map(Values::from);
        }
        let (first, len) = self.items()?;
        // SAFETY: as in `slice`. Whatever reuses the memory later is on the caller's stream, which waits for our work.
        Ok(unsafe { Values::from_raw(&runner.device, first, len) })
    }

    /// An array of one row for each particle. On the runner's own device it may have any strides.
    pub fn positions<'a, T: Float, const D: usize>(&'a self, runner: &'a Runner) -> Result<Positions<'a, T, D>> {
        if self.shape != [self.rows(), D] {
            return Err(invalid(format!("an array of shape {:?} holds no positions in {D} dimensions", self.shape)));
        }
        if self.gpu != runner.gpu {
            return self.slice::<[T; D]>().map(Positions::from);
        }
        let first = self.first::<T>()?.cast_const();
        let axes = std::array::from_fn(|axis| first.wrapping_add(axis * self.strides[1]));
        // SAFETY: these are the array's own strides, and the rest is as in `values`.
        Ok(unsafe { Positions::from_raw(&runner.device, axes, self.strides[0], self.rows()) })
    }
}

/// A new contiguous array for a result, which nothing else can reach yet; or none, if that result is not wanted.
#[derive(FromPyObject)]
pub struct Output(Option<Array>);

impl Output {
    pub fn is_wanted(&self) -> bool {
        self.0.is_some()
    }

    /// A buffer to write the result in: the array itself, if it is on the runner's device. Pass it to `receive` after.
    pub fn buffer<V: Item>(&self, runner: &Runner) -> Result<Buffer<V>> {
        let mut buffer = Buffer::new(&runner.device);
        let Some(array) = &self.0 else { return Ok(buffer) };
        let (first, len) = array.items::<V>()?;
        if array.gpu != runner.gpu {
            return buffer.resize_for_overwrite(len).map(|()| buffer);
        }
        // SAFETY: the array is ours alone during the call, which the buffer does not outlive, and the caller's stream
        // waits for our work.
        Ok(unsafe { Buffer::lent(&runner.device, first, len) })
    }

    /// Copies a result to the array, unless it is there already. It returns a fault of the result first.
    pub fn receive<V: Item>(&self, runner: &Runner, result: &Buffer<V>) -> Result<()> {
        result.check()?;
        let Some(array) = &self.0 else { return Ok(()) };
        let (first, len) = array.items::<V>()?;
        if len != result.len() {
            Err(invalid(format!("a result has {} entries, and its array {len}", result.len())))
        } else if array.gpu != runner.gpu {
            array.expect_host()?;
            // SAFETY: the array is on the host, has `len` items, and is ours alone.
            result.read_into(0, unsafe { std::slice::from_raw_parts_mut(first, len) })
        } else if result.as_ptr() != first {
            self.buffer(runner)?.copy_from(result)
        } else {
            Ok(())
        }
    }
}
