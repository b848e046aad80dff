//! Where data lives and work runs.

mod graph;
mod kernels;
pub mod progress;

use std::ffi::c_void;
use std::fmt;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use bytemuck::Pod;

pub use self::graph::Graph;
pub(crate) use self::graph::Uncapturable;
use self::kernels::LoadedKernels;
use self::progress::{Observer, Task};
use crate::backend::{Backend, Command, GpuInfo, Grid, Handover, Meanwhile, cuda};
use crate::error::{Cause, Error, ErrorKind, Result};
use crate::host;
use crate::ranks::Ranks;
use crate::source::Program;

/// The CPU, or one stream on one GPU. Clones are cheap and share the stream, the memory pool and compiled kernels.
///
/// Calls on a GPU promise stream order, not completion; each call's docs say whether it waits.
/// On the CPU, work runs in the current rayon pool: call from inside `ThreadPool::install` to choose one.
#[derive(Clone)]
pub struct Device(Arc<Shared>);

#[derive(Clone, Default)]
struct Shared {
    backend: Option<Arc<dyn Backend>>,
    why_cpu: Option<Error>,
    kernels: Arc<LoadedKernels>,
    usage: Arc<Usage>,
    observer: Option<Arc<Observer>>,
}

#[derive(Default)]
struct Usage {
    bytes: AtomicUsize,
    peak_bytes: AtomicUsize,
}

static_assertions::assert_impl_all!(Device: Send, Sync);

impl Device {
    fn new(shared: Shared) -> Self {
        Self(Arc::new(shared))
    }

    /// The CPU.
    pub fn cpu() -> Self {
        Self::new(Shared::default())
    }

    /// The GPU with this index, in its primary context and on a new stream. It never falls back to the CPU.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Unavailable`] says what is missing (the driver, the card, a card new enough, or NVRTC)
    /// and how to get it.
    pub fn cuda(index: usize) -> Result<Self> {
        cuda::open(index, None, &[]).map(Self::from_backend)
    }

    /// As [`Device::cuda`], with all work queued on the caller's `CUstream`. Null is the default stream.
    ///
    /// # Safety
    ///
    /// `stream` belongs to the primary context of that GPU, and outlives the device and everything made on it. If you
    /// capture it, the conditions of [`Device::capture`] hold, and no buffer that your graph uses is freed or grows.
    pub unsafe fn cuda_on_stream(index: usize, stream: *mut c_void) -> Result<Self> {
        cuda::open(index, Some(stream), &[]).map(Self::from_backend)
    }

    /// The first GPU if it works, and otherwise the CPU. [`Device::why_cpu`] then gives the reason.
    pub fn auto() -> Self {
        Self::auto_for(&Ranks::ALONE)
    }

    /// As [`Device::cuda`], with the GPU that falls to this rank. The ranks on a node take its GPUs in turn.
    pub fn cuda_for(ranks: &Ranks) -> Result<Self> {
        Self::cuda(Self::cuda_index_for(ranks)?)
    }

    /// The index of that GPU.
    pub fn cuda_index_for(ranks: &Ranks) -> Result<usize> {
        match ranks.on_node() {
            (0, _) => Ok(0),
            (place, _) => Ok(place % cuda::list().1?.len().max(1)),
        }
    }

    /// As [`Device::auto`], with that GPU.
    pub fn auto_for(ranks: &Ranks) -> Self {
        Self::cuda_for(ranks).unwrap_or_else(|reason| Self::new(Shared { why_cpu: Some(reason), ..Shared::default() }))
    }

    /// A clone on which long calls report how far they are, and can be stopped.
    ///
    /// Objects that are made on it call `callback` with the share of the running call that is done, from 0 to 1, at most
    /// once in each `interval` and from any of the call's threads. If it breaks, the call soon fails with
    /// [`ErrorKind::Stopped`] and gives no result, and its objects stay usable. A GPU calls back while the host waits
    /// for it, so work that was only queued is stopped by a later wait, and its output then reports that.
    ///
    /// Calls that run at the same time each need a clone of their own.
    ///
    /// ```
    /// use std::ops::ControlFlow;
    /// use std::time::{Duration, Instant};
    ///
    /// let start = Instant::now();
    /// let device = nearkin_kernels::Device::auto().with_progress(Duration::from_millis(200), move |share| {
    ///     eprint!("\r{:3.0}%", 100.0 * share);
    ///     if start.elapsed().as_secs() < 60 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    /// });
    /// ```
    pub fn with_progress(
        &self,
        interval: Duration,
        callback: impl FnMut(f64) -> ControlFlow<()> + Send + 'static,
    ) -> Self {
        Self::new(Shared { observer: Some(Arc::new(Observer::new(interval, Box::new(callback)))), ..(*self.0).clone() })
    }

    /// Why [`Device::auto`] chose the CPU, if it did.
    pub fn why_cpu(&self) -> Option<&Error> {
        self.0.why_cpu.as_ref()
    }

    /// Whether this is the CPU.
    pub fn is_cpu(&self) -> bool {
        self.0.backend.is_none()
    }

    /// Waits until all work queued on this device is done.
    pub fn synchronize(&self) -> Result<()> {
        self.wait(|backend, meanwhile| backend.synchronize(meanwhile))
    }

    /// The bytes held by buffers and other objects that were made on this device or its clones.
    pub fn memory_in_use(&self) -> usize {
        self.0.usage.bytes.load(Relaxed)
    }

    /// Gives memory that the GPU's pool keeps for reuse back to the driver. It waits.
    pub fn trim_memory(&self) -> Result<()> {
        self.expect_no_capture(Uncapturable::Wait)?;
        self.backend().map_or(Ok(()), Backend::trim)
    }

    /// Queues the kernel `entry` of `program` on this device's stream, compiling it on first use. It does not wait.
    ///
    /// `entry` is a C++ expression such as `drift` or `drift<float>`. Compiled kernels are cached on disk.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Compile`] with the compiler's log, or [`ErrorKind::Unavailable`] on the CPU.
    ///
    /// # Safety
    ///
    /// `args` match the kernel's parameters in number, order and layout. The kernel stays within memory that is
    /// valid on this device, has no data race, and writes no memory that a nearkin object owns. If `grid` is
    /// [`starting_early`](Grid::starting_early), the kernel begins with `await_earlier_kernels()`.
    pub unsafe fn launch(&self, program: &Program, entry: &str, grid: Grid, args: &[&dyn Arg]) -> Result<()> {
        let Some(backend) = self.backend() else {
            let message =
                format!("the kernel {entry} cannot run on the CPU; use a CUDA device, or the buffers' slices");
            return Err(Error::new(ErrorKind::Unavailable, message));
        };
        if !(1..=1024).contains(&grid.threads()) || grid.blocks() > i32::MAX as usize {
            let (blocks, threads) = (grid.blocks(), grid.threads());
            let message = format!(
                "cannot launch {entry} on {blocks} blocks of {threads} threads; use under 2^31 blocks of 1 to 1024"
            );
            return Err(Cause::OutOfRange.error("grid", message));
        }
        if grid.blocks() == 0 {
            return Ok(());
        }
        let kernel = self.kernel(backend, program, entry)?;
        let args: Vec<&[u8]> = args.iter().map(|arg| arg.bytes()).collect();
        let command = || Command::Launch { kernel, grid, args: args.iter().map(|arg| arg.to_vec()).collect() };
        // SAFETY: the kernel came from this backend, and the caller vouches for the rest.
        graph::record(backend, command).unwrap_or_else(|| unsafe { backend.launch(kernel, grid, &args) })
    }

    pub(crate) fn backend(&self) -> Option<&dyn Backend> {
        self.0.backend.as_deref()
    }

    /// Makes a call that waits for a GPU, during which the observer hears of its kernels and can stop them.
    pub(crate) fn wait(&self, call: impl FnOnce(&dyn Backend, Meanwhile) -> Result<()>) -> Result<()> {
        self.expect_no_capture(Uncapturable::Wait)?;
        match (self.backend(), &self.0.observer) {
            (None, _) => Ok(()),
            (Some(backend), None) => call(backend, None),
            (Some(backend), Some(observer)) => observer.during_wait(backend, |poll| call(backend, Some(poll))),
        }
    }

    /// Copies from a GPU, and waits for that.
    ///
    /// # Safety
    /// `from` is valid on this GPU for as many values as `to` holds.
    pub(crate) unsafe fn download<V: Pod>(&self, to: &mut [V], from: u64) -> Result<()> {
        match bytemuck::cast_slice_mut(to) {
            [] => Ok(()),
            // SAFETY: the caller's promise.
            bytes => self.wait(|backend, meanwhile| unsafe { backend.download(bytes, from, meanwhile) }),
        }
    }

    /// Sets each of `bytes` on a GPU to `value`.
    ///
    /// # Safety
    /// `to` is valid on this GPU for that many.
    pub(crate) unsafe fn fill(&self, to: u64, value: u8, bytes: usize) -> Result<()> {
        let Some(backend) = self.backend().filter(|_| bytes > 0) else { return Ok(()) };
        let recorded = graph::record(backend, || Command::Fill { to, value, bytes });
        // SAFETY: the caller's promise.
        recorded.unwrap_or_else(|| unsafe { backend.fill(to, value, bytes) })
    }

    /// Copies within a GPU.
    ///
    /// # Safety
    /// Both ranges are valid on this GPU, and they do not overlap.
    pub(crate) unsafe fn copy(&self, to: u64, from: u64, bytes: usize) -> Result<()> {
        let Some(backend) = self.backend().filter(|_| bytes > 0) else { return Ok(()) };
        let recorded = graph::record(backend, || Command::Copy { to, from, bytes });
        // SAFETY: the caller's promise.
        recorded.unwrap_or_else(|| unsafe { backend.copy(to, from, bytes) })
    }

    /// Allocates `bytes` (never zero). Host memory comes zeroed, so that slices of it are always initialized.
    pub(crate) fn allocate(&self, bytes: usize) -> Result<u64> {
        self.expect_no_capture(Uncapturable::Allocation)?;
        let address = self.backend().map_or_else(|| host::allocate(bytes), |backend| backend.allocate(bytes))?;
        self.0.usage.peak_bytes.fetch_max(self.0.usage.bytes.fetch_add(bytes, Relaxed) + bytes, Relaxed);
        Ok(address)
    }

    /// # Safety
    /// `address` came from `self.allocate(bytes)` and is not used again.
    pub(crate) unsafe fn free(&self, address: u64, bytes: usize) {
        self.0.usage.bytes.fetch_sub(bytes, Relaxed);
        match self.backend() {
            Some(backend) => {
                graph::retire_users(address, bytes);
                // SAFETY: the caller's promise, and no graph that uses it can be replayed any more.
                unsafe { backend.free(address) }
            }
            // SAFETY: the caller's promise.
            None => unsafe { host::free(address, bytes) },
        }
    }
}

/// For code that runs algorithms on a device.
impl Device {
    /// A GPU device on any backend.
    pub fn from_backend(backend: Arc<dyn Backend>) -> Device {
        Self::new(Shared { backend: Some(backend), ..Shared::default() })
    }

    /// As [`Device::cuda`], with NVRTC also looked for in the `packages` folders of a running Python.
    pub fn cuda_for_python(index: usize, packages: &[PathBuf]) -> Result<Device> {
        cuda::open(index, None, packages).map(Self::from_backend)
    }

    /// Runs `work` so that what it queues on this device is ordered as if it were on another `CUstream`: after what is
    /// there now, and before what comes later. The CPU ignores `stream`.
    ///
    /// # Safety
    /// `stream` is null for the default stream, or a live one of this GPU. If it is being captured, the conditions
    /// for that of [`Device::cuda_on_stream`] hold.
    pub unsafe fn in_order_of<R>(&self, stream: *mut c_void, work: impl FnOnce() -> Result<R>) -> Result<R> {
        let Some(backend) = self.backend() else { return work() };
        // SAFETY: the caller's promise.
        let hand_over = |direction| unsafe { backend.hand_over(stream, direction) };
        hand_over(Handover::ToUs)?;
        // Work that failed may have queued some, too.
        let (result, handed_back) = (work(), hand_over(Handover::ToThem));
        result.and_then(|value| handed_back.map(|()| value))
    }

    /// Facts about the GPU; `None` on the CPU.
    pub fn gpu_info(&self) -> Option<&GpuInfo> {
        self.backend().map(Backend::info)
    }

    /// Blocks of `threads` for a grid-stride loop over `items`: at most `blocks_per_multiprocessor` on each.
    pub fn strided_grid(&self, items: usize, threads: u32, blocks_per_multiprocessor: usize) -> Grid {
        let most = self.gpu_info().map_or(1, |info| info.multiprocessors as usize) * blocks_per_multiprocessor;
        Grid::new(Grid::covering(items, threads).blocks().min(most), threads)
    }

    /// Fails unless data on `other`, which is the `argument` of this name, can be used on this device.
    pub fn expect_same(&self, other: &Device, argument: &'static str) -> Result<()> {
        if self == other {
            return Ok(());
        }
        let stream = if self.to_string() == other.to_string() { "another stream of " } else { "" };
        let message = format!(
            "`{argument}` is on another device: it is on {stream}{other}, and this call runs on {self}; make both from \
             one `Device` or its clones"
        );
        Err(Cause::WrongDevice.error(argument, message))
    }

    /// The bytes that could be allocated now.
    pub fn available_memory(&self) -> Result<usize> {
        self.backend().map_or_else(|| Ok(host::available_memory()), Backend::available_memory)
    }

    /// The most memory in use since the last call.
    pub fn take_peak_memory(&self) -> usize {
        self.0.usage.peak_bytes.swap(self.memory_in_use(), Relaxed)
    }

    /// A clone that counts the memory of what is made on it apart from the rest.
    pub fn counted_apart(&self) -> Device {
        Self::new(Shared { usage: Arc::default(), ..(*self.0).clone() })
    }

    /// Starts to count a call's work, of `total` units, for the callback of [`Device::with_progress`].
    pub fn task(&self, total: usize) -> Task<'_> {
        Task::new(self.0.observer.as_deref(), self.backend(), Some(total as u64))
    }

    /// Fails if that callback stops the call. It is for steps that are too short to report a share.
    pub fn checkpoint(&self) -> Result<()> {
        self.task(1).check()
    }
}

/// Devices are equal when they can use each other's buffers: both are the CPU, or one stream of one GPU.
impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        self.gpu_info().map(|info| info.queue) == other.gpu_info().map(|info| info.queue)
    }
}

impl Eq for Device {}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.gpu_info().map_or("cpu", |info| &info.name))
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Device({self})")
    }
}

/// A kernel argument: any plain value, passed as it is, or a [`Buffer`](crate::Buffer), passed as its pointer.
pub trait Arg {
    /// The bytes that the kernel's parameter receives.
    fn bytes(&self) -> &[u8];
}

impl<T: Pod> Arg for T {
    fn bytes(&self) -> &[u8] {
        bytemuck::bytes_of(self)
    }
}
