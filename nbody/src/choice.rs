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
    /// What the tree costs for each source and each target at a tolerance of 1e-3, in pairs of float32 and of float64.
    const TREE_PAIRS: [f64; 2] = [3200.0, 2000.0];
    /// That cost grows as this power of one over the tolerance.
    const GROWTH: f64 = 0.18;

    let (sources, targets) = (size.sources as f64, size.targets as f64);
    let direct = sources * targets * if size.is_symmetric { 0.5 } else { 1.0 };
    let tree = (sources + targets) * TREE_PAIRS[usize::from(size.is_wide)] * (1e-3 / size.tolerance).powf(GROWTH);
    if direct <= tree { Method::Direct } else { Method::Tree }
}

pub(crate) fn on_gpu(size: &Size) -> Method {
    if size.sources.min(size.targets) < 32768 { Method::Direct } else { Method::Tree }
}
