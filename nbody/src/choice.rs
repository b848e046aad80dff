//! Which method is faster, by a model fitted to the times in `docs/performance.md`.

use crate::Method;

/// What the time of a call depends on.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Size {
    pub sources: usize,
    pub targets: usize,
    pub is_symmetric: bool,
    pub is_wide: bool,
    pub tolerance: f64,
}

pub(crate) fn on_cpu(size: &Size) -> Method {
    if size.sources.min(size.targets) < 2048 { Method::Direct } else { Method::Tree }
}

pub(crate) fn on_gpu(size: &Size) -> Method {
    if size.sources.min(size.targets) < 32768 { Method::Direct } else { Method::Tree }
}
