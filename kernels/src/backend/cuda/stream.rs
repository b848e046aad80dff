//! One queue of work on a GPU, with a memory pool of its own.

use std::ffi::c_void;
use std::path::PathBuf;
use std::ptr::null_mut;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use cudarc::driver::CudaContext;
use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUmemPool_attribute as PoolAttribute, CUresult};

use super::queue::Queue;
use super::staging::{MOST_UPLOADED, Staging};
use super::status::{check, driver_error};
use super::watch::WatchWords;
use super::{graph, probe};
use crate::backend::cache::DiskCache;
use crate::backend::command::Command;
use crate::backend::grid::Grid;
use crate::backend::nvrtc::Nvrtc;
use crate::backend::queue::{Backend, GpuInfo, GraphHandle, Handover, KernelHandle, Meanwhile, stop_offset};
use crate::error::{Error, ErrorKind, Result};
use crate::host::lock;
use crate::source::Program;

struct Stream {
    context: Arc<CudaContext>,
    queue: Queue,
    staging: Staging,
    watch: WatchWords,
    /// Null where the driver has no pools, as on some virtual GPUs.
    pool: sys::CUmemoryPool,
    /// What was freed while another library captured the stream, where a free would have gone into its graph.
    held: Mutex<Vec<u64>>,
    modules: Mutex<Vec<sys::CUmodule>>,
    nvrtc: Nvrtc,
    cache: DiskCache,
    architecture: u32,
    /// Whether the card has programmatic dependent launch, and the driver can capture it in a graph.
    can_start_early: bool,
    info: GpuInfo,
}

// SAFETY: the driver's handles may be used from any thread that has the context current, which each call ensures.
unsafe impl Send for Stream {}
// SAFETY: the driver's calls are thread-safe, and what changes is behind locks.
unsafe impl Sync for Stream {}

/// Puts back the context that was current. Other libraries take it for the thread's choice of GPU.
#[must_use]
struct Restore(Option<sys::CUcontext>);

impl Restore {
    /// For a call on GPU `index`. They take no context for GPU 0, so that one's may stay where there was none.
    fn current(index: usize) -> Result<Self> {
        let mut context = null_mut();
        // SAFETY: the driver is started, and the output is valid.
        check(unsafe { sys::cuCtxGetCurrent(&mut context) })?;
        Ok(Self((index > 0 || !context.is_null()).then_some(context)))
    }
}

impl Drop for Restore {
    fn drop(&mut self) {
        if let Some(context) = self.0 {
            // SAFETY: it is null, or was current on this thread earlier in the same call.
            unsafe { sys::cuCtxSetCurrent(context) };
        }
    }
}

/// Opens GPU `index` on the caller's stream, or on a new one. NVRTC is also looked for in Python's `packages`.
pub(crate) fn open(
    index: usize,
    callers_stream: Option<*mut c_void>,
    packages: &[PathBuf],
) -> Result<Arc<dyn Backend>> {
    let driver = probe::Driver::start()?;
    driver.check(index)?;
    let _restore = Restore::current(index)?;
    let context = CudaContext::new(index).map_err(driver_error)?;
    let attribute = |which: Attribute| context.attribute(which).map(|value| value as u32).map_err(driver_error);
    let name = probe::card_name(index, &context.name().map_err(driver_error)?);
    let architecture = attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)? * 10
        + attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
    probe::check_card(&name, architecture)?;
    let has_pools = attribute(Attribute::CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)? != 0;
    let multiprocessors = attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?;
    let max_shared_bytes = attribute(Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?;
    let nvrtc = Nvrtc::load(Some(driver.cuda_version()), Some(architecture), packages)?;
    context.bind_to_thread().map_err(driver_error)?;
    let (_free, memory) = cudarc::driver::result::mem_get_info().map_err(driver_error)?;
    let queue = Queue::new(callers_stream.map(<*mut c_void>::cast))?;
    let mut this = Stream {
        info: GpuInfo { name, queue: (index, queue.identity()), multiprocessors, memory, max_shared_bytes },
        cache: DiskCache::from_environment(),
        pool: null_mut(),
        held: Mutex::default(),
        modules: Mutex::default(),
        staging: Staging::default(),
        watch: WatchWords::default(),
        queue,
        nvrtc,
        architecture,
        can_start_early: architecture >= 90 && driver.cuda_version() >= (12, 3),
        context,
    };
    this.staging.allocate()?;
    this.watch.allocate()?;
    if has_pools {
        this.create_pool(index)?;
    }
    Ok(Arc::new(this))
}

impl Stream {
    /// Makes our context current for as long as the result lives.
    fn bind(&self) -> Result<Restore> {
        let mut restore = Restore::current(self.context.ordinal())?;
        if restore.0 == Some(self.context.cu_ctx()) {
            restore.0 = None;
        } else {
            self.context.bind_to_thread().map_err(driver_error)?;
        }
        Ok(restore)
    }

    /// Makes a call that queues work, with our context current and our live stream.
    fn queue(&self, call: impl FnOnce(sys::CUstream) -> CUresult) -> Result<()> {
        let _bound = self.bind()?;
        check(self.queue.on_stream(call))
    }

    /// The pool keeps whatever is freed, so that growing a buffer rarely reaches the operating system.
    fn create_pool(&mut self, index: usize) -> Result<()> {
        let mut keep = u64::MAX;
        // SAFETY: zeros are the documented defaults, and the location is a kind followed by an index in every
        // version of the bindings, whatever they call its fields.
        unsafe {
            let mut properties: sys::CUmemPoolProps = std::mem::zeroed();
            properties.allocType = sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED;
            let location = [sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE as u32, index as u32];
            properties.location = std::mem::transmute::<[u32; 2], sys::CUmemLocation>(location);
            check(sys::cuMemPoolCreate(&mut self.pool, &properties))?;
            let threshold = PoolAttribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
            check(sys::cuMemPoolSetAttribute(self.pool, threshold, (&raw mut keep).cast()))
        }
    }

    fn pool_bytes(&self, which: PoolAttribute) -> Result<usize> {
        let mut bytes = 0_u64;
        if !self.pool.is_null() {
            // SAFETY: the pool is alive, and its size attributes are 64-bit integers.
            check(unsafe { sys::cuMemPoolGetAttribute(self.pool, which, (&raw mut bytes).cast()) })?;
        }
        Ok(bytes as usize)
    }

    /// Frees what is held, and waits. The stream is not being captured.
    fn settle(&self) -> Result<()> {
        let held = std::mem::take(&mut *lock(&self.held));
        // SAFETY: each was given to `free`, which kept it.
        held.into_iter().for_each(|address| unsafe { self.free(address) });
        self.synchronize(None)
    }

    fn try_allocate(&self, bytes: usize) -> Result<u64> {
        let mut address = 0;
        // SAFETY: the context is current, and the pool and the stream are alive.
        self.queue(|stream| unsafe {
            match self.pool.is_null() {
                true => sys::cuMemAlloc_v2(&mut address, bytes),
                false => sys::cuMemAllocFromPoolAsync(&mut address, bytes, self.pool, stream),
            }
        })?;
        Ok(address)
    }
}

impl Backend for Stream {
    fn info(&self) -> &GpuInfo {
        &self.info
    }

    fn allocate(&self, bytes: usize) -> Result<u64> {
        let _bound = self.bind()?;
        let is_full = |error: &Error| error.kind() == ErrorKind::OutOfMemory;
        match self.try_allocate(bytes) {
            Err(error) if is_full(&error) => self.trim().and_then(|()| self.try_allocate(bytes)),
            other => other,
        }
        .map_err(|error| if is_full(&error) { Error::out_of_memory(bytes as u128, &self.info.name) } else { error })
    }

    unsafe fn free(&self, address: u64) {
        if self.is_captured() {
            return lock(&self.held).push(address);
        }
        // A failure here means that the context is lost, which the next call that can return an error reports.
        // SAFETY: the caller's promise. Without a pool, freeing waits for queued work by itself.
        let _ = self.queue(|stream| unsafe {
            if self.pool.is_null() { sys::cuMemFree_v2(address) } else { sys::cuMemFreeAsync(address, stream) }
        });
    }

    unsafe fn upload(&self, to: u64, from: &[u8]) -> Result<()> {
        let _bound = self.bind()?;
        if from.len() <= MOST_UPLOADED {
            // SAFETY: the caller's promise, and the queue keeps its work in order.
            return self.queue.on_stream(|stream| unsafe { self.staging.upload(to, from, stream) });
        }
        // SAFETY: the caller's promise, and `from` stays borrowed until the wait is over.
        self.queue(|stream| unsafe { sys::cuMemcpyHtoDAsync_v2(to, from.as_ptr().cast(), from.len(), stream) })?;
        self.queue.synchronize(None)
    }

    unsafe fn download(&self, to: &mut [u8], from: u64, mut meanwhile: Meanwhile) -> Result<()> {
        let (_bound, bytes) = (self.bind()?, to.len());
        let fetch = |to: *mut u8, meanwhile: Meanwhile| {
            // SAFETY: the caller's promise, and each `to` below has room until the wait is over.
            self.queue(|stream| unsafe { sys::cuMemcpyDtoHAsync_v2(to.cast(), from, bytes, stream) })?;
            self.queue.synchronize(meanwhile)
        };
        // SAFETY: `fetch` waits for its copy.
        if let Some(result) = unsafe { self.staging.download(to, |staged| fetch(staged, meanwhile.take())) } {
            return result;
        }
        // This copy blocks, so the kernels before it are watched first.
        meanwhile.map_or(Ok(()), |poll| self.queue.synchronize(Some(poll)))?;
        fetch(to.as_mut_ptr(), None)
    }

    unsafe fn copy(&self, to: u64, from: u64, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        self.queue(|stream| unsafe { sys::cuMemcpyDtoDAsync_v2(to, from, bytes, stream) })
    }

    unsafe fn fill(&self, to: u64, value: u8, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        self.queue(|stream| unsafe { sys::cuMemsetD8Async(to, value, bytes, stream) })
    }

    fn compile(&self, program: &Program, entry: &str) -> Result<KernelHandle> {
        let cubin = self.nvrtc.compile(program, entry, self.architecture, &self.cache)?;
        let _bound = self.bind()?;
        let (mut module, mut function, mut static_bytes) = (null_mut(), null_mut(), 0);
        // SAFETY: the image is a whole CUBIN for this card or terminated PTX, and the module stays loaded until `self` is dropped.
        unsafe {
            use sys::CUfunction_attribute as Function;
            check(sys::cuModuleLoadData(&mut module, cubin.image.as_ptr().cast()))?;
            self.modules.lock().unwrap_or_else(PoisonError::into_inner).push(module);
            check(sys::cuModuleGetFunction(&mut function, module, cubin.symbol.as_ptr()))?;
            check(sys::cuFuncGetAttribute(&mut static_bytes, Function::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function))?;
            let most = self.info.max_shared_bytes as i32 - static_bytes;
            check(sys::cuFuncSetAttribute(function, Function::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, most))?;
        }
        Ok(KernelHandle(function as usize))
    }

    unsafe fn launch(&self, kernel: KernelHandle, grid: Grid, args: &[&[u8]]) -> Result<()> {
        // SAFETY: the caller's promise.
        self.queue(|stream| unsafe { graph::launch(kernel, grid, args, stream, self.can_start_early) })
    }

    unsafe fn make_graph(&self, commands: &[Command]) -> Result<GraphHandle> {
        let _bound = self.bind()?;
        // SAFETY: the caller's promise.
        unsafe { graph::instantiate(commands, self.can_start_early) }.map(|graph| GraphHandle(graph as usize))
    }

    unsafe fn launch_graph(&self, graph: GraphHandle) -> Result<()> {
        // SAFETY: the caller's promise.
        self.queue(|stream| unsafe { sys::cuGraphLaunch(graph.0 as sys::CUgraphExec, stream) })
    }

    unsafe fn destroy_graph(&self, graph: GraphHandle) {
        let _bound = self.bind();
        // SAFETY: the caller's promise. The driver keeps a graph until its launches are done.
        unsafe { sys::cuGraphExecDestroy(graph.0 as sys::CUgraphExec) };
    }

    fn is_captured(&self) -> bool {
        self.bind().is_ok_and(|_bound| self.queue.is_captured())
    }

    unsafe fn hand_over(&self, stream: *mut c_void, direction: Handover) -> Result<()> {
        let _bound = self.bind()?;
        // SAFETY: the caller's promise.
        unsafe { self.queue.hand_over(stream.cast(), direction) }
    }

    fn synchronize(&self, meanwhile: Meanwhile) -> Result<()> {
        let _bound = self.bind()?;
        self.queue.synchronize(meanwhile)
    }

    fn mailbox(&self) -> Option<MutexGuard<'_, u64>> {
        self.staging.mailbox.try_lock().ok()
    }

    fn wait_for_post(&self, has_posted: &dyn Fn() -> bool, meanwhile: Meanwhile) -> Result<()> {
        // The driver tells of a kernel's end some microseconds later, which matters only to a short call.
        const SHORT_CALL: Duration = Duration::from_micros(500);
        let start = Instant::now();
        while !has_posted() {
            if start.elapsed() > SHORT_CALL {
                return self.synchronize(meanwhile);
            }
            std::hint::spin_loop();
        }
        Ok(())
    }

    fn watch_words(&self) -> Result<u64> {
        Ok(self.watch.address)
    }

    fn stop_kernels(&self, ticket: u32) -> Result<()> {
        let _bound = self.bind()?;
        self.watch.write(stop_offset(ticket), &ticket.to_ne_bytes())
    }

    fn read_report(&self) -> Result<u64> {
        let _bound = self.bind()?;
        self.watch.read_report()
    }

    fn available_memory(&self) -> Result<usize> {
        let _bound = self.bind()?;
        let (free, _total) = cudarc::driver::result::mem_get_info().map_err(driver_error)?;
        let reserved = self.pool_bytes(PoolAttribute::CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT)?;
        Ok(free + reserved.saturating_sub(self.pool_bytes(PoolAttribute::CU_MEMPOOL_ATTR_USED_MEM_CURRENT)?))
    }

    fn trim(&self) -> Result<()> {
        self.settle()?;
        // SAFETY: the pool is alive.
        if self.pool.is_null() { Ok(()) } else { check(unsafe { sys::cuMemPoolTrimTo(self.pool, 0) }) }
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        let _bound = self.bind();
        // A wait would ruin the capture, and its graph may use our kernels and memory.
        if self.is_captured() {
            return;
        }
        let _ = self.settle();
        // SAFETY: every buffer holds the device, so none is left; queued work is done; each handle is ours.
        unsafe {
            for module in self.modules.get_mut().unwrap_or_else(PoisonError::into_inner).drain(..) {
                sys::cuModuleUnload(module);
            }
            if !self.pool.is_null() {
                sys::cuMemPoolDestroy(self.pool);
            }
            self.staging.destroy();
            self.watch.destroy();
            self.queue.destroy();
        }
    }
}
