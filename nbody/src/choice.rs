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
    const TREE_PAIRS: [f64; 2] = [3200.0, 1600.0];
    /// That cost grows as this power of one over the tolerance.
    const GROWTH: f64 = 0.18;

    let (sources, targets) = (size.sources as f64, size.targets as f64);
    let direct = sources * targets * if size.is_symmetric { 0.5 } else { 1.0 };
    let tree = (sources + targets) * TREE_PAIRS[usize::from(size.is_wide)] * (1e-3 / size.tolerance).powf(GROWTH);
    if direct <= tree { Method::Direct } else { Method::Tree }
}

/// The costs are nanoseconds on an H100, in float32 and in float64.
pub(crate) fn on_gpu(size: &Size) -> Method {
    /// For each source and target of a direct sum: one-sided, and symmetric.
    const PAIR: [[f64; 2]; 2] = [[6.0e-4, 4.3e-4], [1.4e-3, 0.97e-3]];
    /// What the tree costs beyond the direct sum at any size, for each source, and for each target at 1e-3.
    const TREE: [[f64; 3]; 2] = [[5.0e5, 0.35, 1.3], [8.0e5, 0.6, 3.3]];
    /// A target's cost grows as this power of one over the tolerance...
    const GROWTH: f64 = 0.48;
    /// ...and as this power of the sources for each target, because sparse targets share less work.
    const SPARSENESS: f64 = 0.5;

    let (sources, targets, precision) = (size.sources as f64, size.targets as f64, usize::from(size.is_wide));
    let direct = sources * targets * PAIR[precision][usize::from(size.is_symmetric)];
    let [fixed, source, target] = TREE[precision];
    let work = (1e-3 / size.tolerance).powf(GROWTH) * (sources / targets.max(1.0)).powf(SPARSENESS).max(0.5);
    if direct <= fixed + source * sources + target * targets * work { Method::Direct } else { Method::Tree }
}
