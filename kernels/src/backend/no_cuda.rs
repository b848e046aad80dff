//! Stands for the CUDA backend in a build without one.

use std::ffi::c_void;
use std::path::PathBuf;
use std::sync::Arc;

use super::queue::{Backend, Card};
use crate::error::{Error, ErrorKind, Result};

fn no_support<T>() -> Result<T> {
    let message = "this build of nearkin has no CUDA support; build it with the `cuda` feature";
    Err(Error::new(ErrorKind::Unavailable, message))
}

pub(crate) fn open(_index: usize, _stream: Option<*mut c_void>, _packages: &[PathBuf]) -> Result<Arc<dyn Backend>> {
    no_support()
}

pub(crate) fn list() -> (Option<(i32, i32)>, Result<Vec<Card>>) {
    (None, no_support())
}
