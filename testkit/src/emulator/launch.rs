//! Hands one launch to a module's runtime, and puts its failure into words.

use std::ffi::CStr;
use std::sync::Mutex;
use std::time::Duration;

use memmap2::{MmapMut, MmapOptions};
use nearkin_kernels::{Error, ErrorKind, Grid, Result};

use super::memory::{Memory, Region};
use super::module::Module;

/// Mirrors `Request` in state.hpp.
#[repr(C)]
pub(super) struct Request<'a> {
    arguments: *const *const Aligned,
    workspace: *mut u8,
    memory: &'a Memory,
    nearest_buffer: extern "C" fn(&Memory, u64) -> Region,
    seed: u64,
    seconds: f64,
    blocks: u32,
    threads: u32,
    dynamic_shared_bytes: u32,
    failed_block: u32,
    failed_thread: u32,
    failed_offset: u64,
    failure: [u8; 400],
}

/// A piece of an argument, aligned for any parameter.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Aligned([u8; 64]);

fn aligned(bytes: &[u8]) -> Vec<Aligned> {
    let piece = |chunk: &[u8]| {
        let mut piece = Aligned([0; 64]);
        piece.0[..chunk.len()].copy_from_slice(chunk);
        piece
    };
    bytes.chunks(size_of::<Aligned>()).map(piece).collect()
}

/// The stacks and scheduler state of finished launches, kept for the next ones. Every module needs the same size.
static WORKSPACES: Mutex<Vec<MmapMut>> = Mutex::new(Vec::new());

fn new_workspace(bytes: usize) -> Result<MmapMut> {
    let mapped = MmapOptions::new().len(bytes).no_reserve_swap().map_anon();
    let workspace = mapped.map_err(|_| nearkin_kernels::Error::out_of_memory(bytes as u128, &"the emulator's host"))?;
    // Only the top of each stack is touched, and huge pages would make all the rest resident.
    #[cfg(target_os = "linux")]
    let _ = workspace.advise(memmap2::Advice::NoHugePage);
    Ok(workspace)
}

/// Runs the module's kernel to its end, or to its first failure.
///
/// # Safety
/// `args` have the sizes of the kernel's parameters, its shared memory fits a block, and no other thread frees or
/// races on the buffers that it uses.
pub(super) unsafe fn run(
    module: &Module,
    memory: &Memory,
    grid: Grid,
    args: &[&[u8]],
    seed: u64,
    time_limit: Duration,
) -> Result<()> {
    let spare = || WORKSPACES.lock().expect("nothing panics under this lock");
    let reused = spare().pop();
    let mut workspace = reused.map_or_else(|| new_workspace(module.workspace_bytes), Ok)?;
    let values: Vec<_> = args.iter().map(|arg| aligned(arg)).collect();
    let pointers: Vec<_> = values.iter().map(|value| value.as_ptr()).collect();
    let mut request = Request {
        arguments: pointers.as_ptr(),
        workspace: workspace.as_mut_ptr(),
        memory,
        nearest_buffer: Memory::nearest_buffer,
        seed,
        seconds: time_limit.as_secs_f64(),
        blocks: grid.blocks() as u32,
        threads: grid.threads(),
        dynamic_shared_bytes: grid.shared_bytes(),
        failed_block: 0,
        failed_thread: 0,
        failed_offset: 0,
        failure: [0; 400],
    };
    // SAFETY: everything in the request outlives the call, and the workspace is this launch's alone.
    let finished = unsafe { (module.launch)(&mut request) };
    spare().push(workspace);
    if finished {
        return Ok(());
    }
    let Request { failed_block: block, failed_thread: thread, .. } = request;
    let failure = CStr::from_bytes_until_nul(&request.failure).unwrap_or_default().to_string_lossy();
    let lines = module.source_lines(request.failed_offset).unwrap_or_default();
    let message = format!("{} failed in block {block}, thread {thread}: {failure}{lines}", module.entry);
    Err(Error::new(ErrorKind::Driver, message))
}
