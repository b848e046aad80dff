//! The few calls that reach a driver. CUDA implements them, and so does the tests' emulator.

use std::ffi::c_void;
use std::sync::MutexGuard;

use super::command::Command;
use super::grid::Grid;
use crate::error::{Error, Result};
use crate::source::Program;

/// What launch code may want to know about a GPU.
#[derive(Clone, Debug)]
pub struct GpuInfo {
    /// How the device prints, such as `cuda:0 (NVIDIA H100)`.
    pub name: String,
    /// Two backends with the same value can use each other's memory in stream order.
    pub queue: (usize, usize),
    /// The number of streaming multiprocessors.
    pub multiprocessors: u32,
    /// All its memory, in bytes.
    pub memory: usize,
    /// The most shared memory that one block can have, static and dynamic together.
    pub max_shared_bytes: u32,
}

/// One GPU.
#[derive(Clone, Debug)]
pub struct Card {
    /// The product's name.
    pub name: String,
    /// The compute capability times ten.
    pub architecture: u32,
    /// All its memory, in bytes.
    pub memory: usize,
    /// Why our kernels cannot run on it.
    pub problem: Option<Error>,
}

/// A loaded kernel. It is valid as long as the backend that compiled it.
#[derive(Clone, Copy, Debug)]
pub struct KernelHandle(pub usize);

/// A graph that is ready to be launched.
#[derive(Clone, Copy, Debug)]
pub struct GraphHandle(pub usize);

/// Which of two queues waits for the other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Handover {
    /// Our later work waits for what is queued on the other stream now.
    ToUs,
    /// The other stream's later work waits for what we have queued.
    ToThem,
}

/// What the host does again and again while it waits for the GPU. `None` blocks instead.
pub type Meanwhile<'a> = Option<&'a mut dyn FnMut() -> Result<()>>;

/// The size of the words behind a [`Watch`](crate::progress::Watch). Kernels stop when they find their ticket at its
/// [`stop_offset`]. The report holds the ticket of the last kernel to report, above the bits of its share.
pub const WATCH_BYTES: usize = 256;
/// In another cache line than the stops, which every warp reads.
pub const REPORT_OFFSET: u64 = 128;

/// Tickets take turns among these words, so that calls which stop at the same time leave each other's alone.
pub fn stop_offset(ticket: u32) -> u64 {
    u64::from(ticket) * 8 % REPORT_OFFSET
}

/// The size of a [`Backend::mailbox`].
pub const MAILBOX_BYTES: usize = 256;

/// One in-order queue of work on one GPU. Addresses are device pointers.
pub trait Backend: Send + Sync {
    /// Facts about the card.
    fn info(&self) -> &GpuInfo;

    /// Allocates `bytes` (never zero) of uninitialized memory, aligned to 256.
    fn allocate(&self, bytes: usize) -> Result<u64>;

    /// Frees an allocation once the work queued so far is done.
    ///
    /// # Safety
    /// `address` came from `allocate`, and nothing queued later uses it.
    unsafe fn free(&self, address: u64);

    /// Copies to the device. `from` may be reused as soon as this returns.
    ///
    /// # Safety
    /// `to` is valid for `from.len()` bytes.
    unsafe fn upload(&self, to: u64, from: &[u8]) -> Result<()>;

    /// Copies to the host, and waits for that.
    ///
    /// # Safety
    /// `from` is valid for `to.len()` bytes.
    unsafe fn download(&self, to: &mut [u8], from: u64, meanwhile: Meanwhile) -> Result<()>;

    /// Copies within the device.
    ///
    /// # Safety
    /// Both ranges are valid, and they do not overlap.
    unsafe fn copy(&self, to: u64, from: u64, bytes: usize) -> Result<()>;

    /// Sets every byte of a range to `value`.
    ///
    /// # Safety
    /// `to` is valid for `bytes`.
    unsafe fn fill(&self, to: u64, value: u8, bytes: usize) -> Result<()>;

    /// Compiles and loads the kernel that the C++ expression `entry` names, such as `scale<float>`.
    fn compile(&self, program: &Program, entry: &str) -> Result<KernelHandle>;

    /// Queues a kernel on a grid that is not empty, with the bytes of each argument.
    ///
    /// # Safety
    /// As for [`Device::launch`](crate::Device::launch), and `kernel` came from this backend.
    unsafe fn launch(&self, kernel: KernelHandle, grid: Grid, args: &[&[u8]]) -> Result<()>;

    /// Makes a graph that does `commands` in order. It queues nothing.
    ///
    /// # Safety
    /// Each command meets the conditions of its own call.
    unsafe fn make_graph(&self, commands: &[Command]) -> Result<GraphHandle>;

    /// Queues a graph.
    ///
    /// # Safety
    /// `graph` came from this backend, and its commands still meet those conditions.
    unsafe fn launch_graph(&self, graph: GraphHandle) -> Result<()>;

    /// Frees a graph, whose queued launches still run.
    ///
    /// # Safety
    /// `graph` came from this backend, and is not used again.
    unsafe fn destroy_graph(&self, graph: GraphHandle);

    /// Whether another library is capturing what this queue gets.
    fn is_captured(&self) -> bool;

    /// Orders this queue and a `CUstream`, without making the host wait.
    ///
    /// # Safety
    /// `stream` is null for the default stream, or a live one of this GPU.
    unsafe fn hand_over(&self, stream: *mut c_void, direction: Handover) -> Result<()>;

    /// Waits for everything queued.
    fn synchronize(&self, meanwhile: Meanwhile) -> Result<()>;

    /// The address of [`MAILBOX_BYTES`] that kernels can write, and that the host can read in place once it has waited
    /// for them. `None` while another call holds them.
    fn mailbox(&self) -> Option<MutexGuard<'_, u64>>;

    /// Waits until a kernel `has_posted` to the mailbox, or else for everything queued.
    fn wait_for_post(&self, _has_posted: &dyn Fn() -> bool, meanwhile: Meanwhile) -> Result<()> {
        self.synchronize(meanwhile)
    }

    /// The address of [`WATCH_BYTES`] that start as zeros.
    fn watch_words(&self) -> Result<u64>;

    /// Writes a ticket at its place among those words now, while kernels run.
    fn stop_kernels(&self, ticket: u32) -> Result<()>;

    /// Reads the report among those words now, while kernels run.
    fn read_report(&self) -> Result<u64>;

    /// The bytes that could be allocated now.
    fn available_memory(&self) -> Result<usize>;

    /// Returns unused memory to the system.
    fn trim(&self) -> Result<()>;
}
