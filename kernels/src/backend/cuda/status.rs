//! The driver's return codes, as errors.

use cudarc::driver::DriverError;
use cudarc::driver::sys::CUresult;

use crate::error::{Error, ErrorKind, Result};

pub(super) fn driver_error(error: DriverError) -> Error {
    let words = error.error_string().map(|text| text.to_string_lossy().into_owned()).unwrap_or_default();
    let kind = if error.0 == CUresult::CUDA_ERROR_OUT_OF_MEMORY { ErrorKind::OutOfMemory } else { ErrorKind::Driver };
    Error::new(kind, format!("the CUDA driver failed: {words} ({:?})", error.0))
}

pub(super) fn check(status: CUresult) -> Result<()> {
    status.result().map_err(driver_error)
}
