//! The CUDA backend, where the build has one.

#[cfg(feature = "cuda")]
mod cards;
#[cfg(feature = "cuda")]
mod probe;
#[cfg(feature = "cuda")]
mod queue;
#[cfg(feature = "cuda")]
mod staging;
#[cfg(feature = "cuda")]
mod status;
#[cfg(feature = "cuda")]
mod stream;
#[cfg(feature = "cuda")]
mod watch;

#[cfg(not(feature = "cuda"))]
pub(crate) use absent::{list, open};
#[cfg(feature = "cuda")]
pub(crate) use {cards::list, stream::open};

#[cfg(not(feature = "cuda"))]
mod absent {
    use std::ffi::c_void;
    use std::path::PathBuf;
    use std::sync::Arc;

    use crate::backend::queue::Backend;
    use crate::backend::queue::Card;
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
}
