//! What this machine has of the parts that nearkin runs on.

use std::path::PathBuf;

use crate::backend::{CacheState, Card, DiskCache, Nvrtc, cuda};
use crate::device::Device;
use crate::error::{Error, Result};
use crate::host::simd;

/// Each part, or the error that says how to get it.
#[derive(Clone, Debug)]
pub struct Inventory {
    /// The instructions that the CPU paths use.
    pub simd: &'static str,
    /// The newest CUDA that the driver supports, if a driver loads.
    pub driver: Option<(i32, i32)>,
    /// The GPUs, in the driver's order.
    pub cards: Result<Vec<Card>>,
    /// NVRTC's version, and the path or the bare name that loaded it.
    pub nvrtc: Result<((i32, i32), PathBuf)>,
    /// The cache of compiled kernels.
    pub cache: CacheState,
    /// Why the first GPU does not open, if it does not.
    pub why_cpu: Option<Error>,
}

impl Inventory {
    /// Starts the driver, opens the first GPU, and tries a write to the cache, which makes its folder.
    pub fn take() -> Self {
        let (driver, cards) = cuda::list();
        // Without a driver that works, any NVRTC may suit the one to come.
        let first_card = cards.iter().flatten().next().filter(|card| card.problem.is_none());
        let nvrtc = Nvrtc::load(driver.filter(|_| cards.is_ok()), first_card.map(|card| card.architecture), &[]);
        Self {
            simd: simd::level_name(),
            driver,
            cards,
            nvrtc: nvrtc.map(|nvrtc| nvrtc.origin()),
            cache: DiskCache::from_environment().state(),
            why_cpu: Device::cuda(0).err(),
        }
    }
}
