//! What the CPU and the GPU each do for a call. `engine` decides the order of these steps.

use nearkin_kernels::{Buffer, Result};

use crate::Field;
use crate::accuracy::{Aim, Sample};
use crate::frame::{Frame, Survey};
use crate::input::Input;
use crate::scene::{Cloud, Members, Scene};

/// The kinds of direct sum.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Direct {
    /// Each pair once. The targets are the sources.
    Symmetric,
    /// Each target sums its sources in a fixed order.
    OneSided,
    /// As `OneSided`, in float64 whatever the type of the input.
    Wide,
}

/// In every method, `out` is already sized: each of its buffers has a row for each target, or is empty and not wanted.
/// A row that is not finite is a fault, which the method returns or, on a GPU that it does not wait for, `out` does.
/// Each sum and each pass is one task of the device's progress.
pub(crate) trait Solver<T>: Send + Sync {
    /// The most particles in a leaf of an octree over `members` sources or targets, in a call with this many sources.
    fn bucket_size(&self, sources: usize, members: usize) -> u32;

    /// The squared, softened distance in the frame's units within which the tree can use no series.
    fn least_series_distance2(&self) -> f64;

    /// Measures and checks every array of the input.
    fn survey(&mut self, input: &Input<T>) -> Result<Survey>;

    /// Fills `out` with the ascending indices of the `count` particles whose mass is not zero.
    fn list_sources(&mut self, input: &Input<T>, count: usize, out: &mut Buffer<u32>) -> Result<()>;

    /// Fills `cloud`, which is sized, from a surveyed input.
    fn stage(&self, input: &Input<T>, frame: &Frame, members: &Members<T>, cloud: &mut Cloud<T>) -> Result<()>;

    /// Fills `out`, which is sized, with the number of `edges` below each softening. There are at most `MOST_EDGES`.
    fn classify(&self, softenings: &Buffer<T>, edges: &[f64], out: &mut Buffer<u32>) -> Result<()>;

    /// A direct sum over unsorted clouds.
    fn direct(&mut self, scene: &Scene<T>, kind: Direct, out: &mut Field<T>) -> Result<()>;

    /// Compares `count` of the accelerations that `direct` just gave with direct sums in float64.
    fn audit_direct(&mut self, scene: &Scene<T>, count: usize, out: &Field<T>) -> Result<Vec<Sample>>;

    /// One pass of the tree method over sorted clouds, and then `aim.samples` samples of its error.
    /// A pass that is not the first follows another on the same scene.
    fn tree(&mut self, scene: &Scene<T>, aim: &Aim, out: &mut Field<T>) -> Result<Vec<Sample>>;
}
