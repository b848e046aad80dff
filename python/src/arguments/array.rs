//! Other libraries' arrays, read and written in place through DLPack.

use std::ffi::c_void;

use dlpark::ffi::{DLDataType, DLDeviceType};
use dlpark::python::{ImportedDlpack, from_dlpack};
use nearkin::dynamic::{self, Element, Item};
use nearkin::{Cause, Device, Result, Values};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::running::runner::{Runner, Stream};

const ELEMENTS: [(DLDataType, Element); 4] = [
    (DLDataType::of::<f32>(), Element::F32),
    (DLDataType::of::<f64>(), Element::F64),
    (DLDataType::of::<i32>(), Element::I32),
    (DLDataType::of::<i64>(), Element::I64),
];

/// Whether the host has room for this many more bytes. It would grant an array that it cannot hold, and kill us later.
#[pyfunction]
pub fn fits_on_host(bytes: u128) -> bool {
    isize::try_from(bytes).is_ok_and(|bytes| nearkin::kernels::host::fits(bytes as usize))
}

/// The bytes of a small contiguous array of any type, on the runner's GPU. It waits.
#[pyfunction]
pub fn download<'py>(py: Python<'py>, runner: &Runner, stream: Stream, array: Array) -> PyResult<Bound<'py, PyBytes>> {
    let read = || {
        let is_readable = array.address != 0 && dynamic::is_contiguous(&array.shape, &array.strides);
        let Some(gpu) = array.gpu(runner)?.filter(|_| is_readable) else {
            return Err(Cause::WrongDevice.error("array", "an array is not contiguous memory of a GPU"));
        };
        let len = array.shape.iter().product::<usize>() * array.dtype.element_size();
        // SAFETY: the capsule keeps that many bytes alive, and the copy is over when this returns.
        unsafe { Values::from_raw(gpu, array.address as *const u8, len) }.read(0..len)
    };
    Ok(PyBytes::new(py, &runner.run(py, stream, 0, read)?))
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

    /// The runner's device if the array is on that GPU, or `None` if it is on the host.
    fn gpu<'a>(&self, runner: &'a Runner) -> Result<Option<&'a Device>> {
        let Some(gpu) = self.gpu else { return Ok(None) };
        let elsewhere = || Cause::WrongDevice.error("array", format!("it is on cuda:{gpu}, and this call is not"));
        (runner.gpu == self.gpu).then_some(Some(&runner.device)).ok_or_else(elsewhere)
    }

    fn element(&self) -> Result<Element> {
        let known = ELEMENTS.iter().find(|(dtype, _)| self.dtype.matches(*dtype)).map(|&(_, element)| element);
        known.ok_or_else(|| Cause::Conflict.error("array", "its numbers are not floats or integers of 32 or 64 bits"))
    }

    /// The array, if it is on the host or the runner's GPU.
    pub fn view<'a>(&'a self, runner: &'a Runner) -> Result<dynamic::Array<'a>> {
        let (gpu, first) = (self.gpu(runner)?, self.address as *const c_void);
        // SAFETY: the capsule keeps the numbers alive, and the docs forbid writing to an argument during a call. Whatever
        // reuses the memory later is on the caller's stream, which waits for our work.
        unsafe { dynamic::Array::from_raw(gpu, self.element()?, first, &self.shape, Some(&self.strides)) }
    }

    /// The items of a contiguous host array, which is the `argument` of this name.
    pub fn slice<'a, V: Item>(&'a self, runner: &'a Runner, argument: &'static str) -> Result<&'a [V]> {
        let items = self.view(runner)?.values(argument)?.on_host();
        items.ok_or_else(|| Cause::WrongDevice.error(argument, "it is on a GPU; move it to the CPU"))
    }
}

/// A new contiguous array for a result, which nothing else can reach yet.
#[derive(FromPyObject)]
pub struct Output(Array);

impl Output {
    /// The memory to write the result in. Each call takes it once.
    pub fn view<'a>(&'a self, runner: &'a Runner) -> Result<dynamic::Output<'a>> {
        let Self(array) = self;
        let (gpu, first) = (array.gpu(runner)?, array.address as *mut c_void);
        // SAFETY: the array is ours alone during the call, and the caller's stream waits for our work.
        unsafe { dynamic::Output::from_raw(gpu, array.element()?, first, &array.shape, Some(&array.strides)) }
    }
}
