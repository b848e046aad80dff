//! The CUDA backend, where the build has one.

#[cfg(feature = "cuda")]
mod probe;
#[cfg(feature = "cuda")]
mod stream;

#[cfg(feature = "cuda")]
pub(crate) use stream::open;

#[cfg(not(feature = "cuda"))]
pub(crate) fn open(
    _index: usize,
    _stream: Option<*mut std::ffi::c_void>,
    _packages: &[std::path::PathBuf],
) -> crate::Result<std::sync::Arc<dyn crate::backend::Backend>> {
    let message = "this build of nearkin has no CUDA support; build it with the `cuda` feature";
    Err(crate::Error::new(crate::ErrorKind::Unavailable, message))
}
