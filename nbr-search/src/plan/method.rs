//! The choice of where candidates come from.

use nearkin_kernels::Device;

/// How a search finds the pairs of a list by radius. They are the same either way.
///
/// The nearest, sums and histograms always use the tree.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Method {
    /// Whichever is faster for the numbers of particles and targets.
    #[default]
    Auto,
    /// Sort the particles along a curve, and walk an octree.
    Tree,
    /// Test each target against every particle of its system.
    BruteForce,
}

impl Method {
    /// Whether to use the tree, where brute force would make this many `tests` for this many `targets`.
    pub(crate) fn uses_tree(self, device: &Device, tests: f64, targets: usize) -> bool {
        // A tree pays once it saves this many tests for each target, and the work outweighs the cost of starting one.
        // On a GPU, brute force does as much for each target as in thousands of tests.
        let targets = targets as f64;
        match self {
            Self::Auto if device.is_cpu() => tests > 3e3 + 80.0 * targets,
            Self::Auto => tests > 200.0 * targets && tests + 2600.0 * targets > 1.2e8,
            Self::Tree => true,
            Self::BruteForce => false,
        }
    }
}
