//! The arguments of a call, as the dynamic layer takes them. The Python half has checked them.

mod tensor;

use std::array::from_fn;
use std::cell::RefCell;

use dlpark::python::{ImportedDlpack, from_dlpack};
use nearkin::dynamic::{Array, Cell, Item, Output, Precision, Targets};
use nearkin::kernels::host::collect;
use nearkin::{Cause, Result};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::{PyBackedBytes, PyBackedStr};
use pyo3::types::{PyBytes, PyDict};

use self::tensor::Tensor;
use crate::errors::exception;
use crate::running::runner::Runner;

/// The arguments by name. One that is left out is `None`.
pub type Arguments<'py> = Bound<'py, PyDict>;

/// Reads the arguments of one call, and runs it.
pub struct Call<'a, 'py> {
    runner: &'a Runner,
    arguments: Arguments<'py>,
    /// The capsules that it has consumed. They keep their arrays alive.
    capsules: RefCell<Vec<ImportedDlpack>>,
}

impl<'a, 'py> Call<'a, 'py> {
    pub fn new(runner: &'a Runner, arguments: Arguments<'py>) -> Self {
        Self { runner, arguments, capsules: RefCell::default() }
    }

    /// As [`Runner::run`], on the argument `stream`.
    pub fn run<R: Send>(&self, particles: usize, work: impl FnOnce() -> Result<R> + Send) -> PyResult<R> {
        self.runner.run(self.arguments.py(), self.get("stream")?, particles, work)
    }

    pub fn get<T: FromPyObjectOwned<'py>>(&self, name: &str) -> PyResult<T> {
        let py = self.arguments.py();
        self.arguments.get_item(name)?.unwrap_or_else(|| py.None().into_bound(py)).extract().map_err(Into::into)
    }

    /// What a string stands for among some `words`.
    pub fn word<T: Copy>(&self, name: &str, words: &[(&str, T)]) -> PyResult<T> {
        let given: PyBackedStr = self.get(name)?;
        let found = words.iter().find(|(word, _)| given == *word).map(|&(_, meaning)| meaning);
        found.ok_or_else(|| PyValueError::new_err(format!("{name} cannot be {given}")))
    }

    pub fn precision(&self) -> PyResult<Precision> {
        self.word("dtype", &[("float32", Precision::F32), ("float64", Precision::F64)])
    }

    /// Some `view` of an array. It consumes the capsule, so each can be read only once.
    fn view<'s, V>(&'s self, name: &str, view: impl FnOnce(&Tensor<'s>) -> Result<V>) -> PyResult<V> {
        let capsule = from_dlpack(self.get::<Bound<PyAny>>(name)?.as_borrowed(), None, None)?;
        // SAFETY: the capsule is kept as long as `self`.
        let tensor = unsafe { Tensor::new(&capsule, self.runner) };
        self.capsules.borrow_mut().push(capsule);
        tensor.and_then(|tensor| view(&tensor)).map_err(exception)
    }

    pub fn array(&self, name: &str) -> PyResult<Array<'_>> {
        self.view(name, Tensor::array)
    }

    /// The items of a contiguous host array.
    pub fn slice<V: Item>(&self, name: &'static str) -> PyResult<&[V]> {
        let on_gpu = || Cause::WrongDevice.error(name, "it is on a GPU; move it to the CPU");
        self.view(name, |tensor| tensor.array()?.values(name)?.on_host().ok_or_else(on_gpu))
    }

    /// A new contiguous array for a result.
    pub fn output(&self, name: &str) -> PyResult<Output<'_>> {
        // SAFETY: nothing else can reach the array yet, and the caller's stream waits for our work.
        self.array(name).map(|array| unsafe { Output::from_array(array) })
    }

    /// What `read` makes of an argument, unless it is left out.
    pub fn optional<'s, 'n, V>(
        &'s self,
        name: &'n str,
        read: fn(&'s Self, &'n str) -> PyResult<V>,
    ) -> PyResult<Option<V>> {
        self.arguments.contains(name)?.then(|| read(self, name)).transpose()
    }

    /// The targets, and the number of them unless they are all particles.
    pub fn targets(&self) -> PyResult<(Targets<'_>, usize)> {
        let array = |name| self.optional(name, Self::array);
        let (points, indices) = (array("targets")?, array("target_indices")?);
        let targets = Targets::new().points(points).indices(indices).radii(array("target_radii")?);
        Ok((targets.batch(array("target_batch")?), points.or(indices).map_or(0, |array| array.rows())))
    }

    /// The cell of each system, in 1 to 3 `dimensions`. `cells` has the bytes of their matrices in float64, and a byte
    /// for each of their axes. Without it there is one system, which is open.
    pub fn cells(&self, dimensions: usize) -> PyResult<Vec<Cell>> {
        let cells: Option<(PyBackedBytes, PyBackedBytes)> = self.get("cells")?;
        let Some((vectors, periodic)) = cells else { return Ok(vec![Cell::OPEN]) };
        let matrices = vectors.as_chunks().0.chunks_exact(dimensions * dimensions);
        let cells = matrices.zip(periodic.chunks_exact(dimensions)).map(|(matrix, periodic)| {
            let entry = |row: usize, axis: usize| match row.max(axis) < dimensions {
                true => f64::from_ne_bytes(matrix[row * dimensions + axis]),
                false => 0.0,
            };
            let is_periodic = |row| periodic.get(row).is_some_and(|&flag: &u8| flag != 0);
            Cell::new(from_fn(|row| from_fn(|axis| entry(row, axis))), from_fn(is_periodic))
        });
        collect(cells).map_err(exception)
    }
}

/// The bytes of a small contiguous `array` of any type, on the runner's GPU. It waits.
#[pyfunction]
pub fn download<'py>(py: Python<'py>, runner: &Runner, arguments: Arguments<'py>) -> PyResult<Bound<'py, PyBytes>> {
    let call = Call::new(runner, arguments);
    let bytes = call.view("array", Tensor::bytes)?;
    Ok(PyBytes::new(py, &call.run(0, || bytes.read(0..bytes.len()))?))
}
