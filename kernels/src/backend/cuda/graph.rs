//! Commands on a stream, and CUDA graphs of them.
//!
//! Every function here needs the GPU's context to be current.

use std::ffi::c_void;
use std::ptr::null_mut;

use cudarc::driver::sys::{self, CUgraphExec, CUresult, CUstream};

use super::status::check;
use crate::backend::{Command, Grid, KernelHandle};
use crate::error::Result;

/// A grid starts early only if it asks to and `can_start_early`.
///
/// # Safety
/// As for [`Backend::launch`](crate::backend::Backend::launch), and `stream` is alive.
pub(super) unsafe fn launch(
    kernel: KernelHandle,
    grid: Grid,
    args: &[impl AsRef<[u8]>],
    stream: CUstream,
    can_start_early: bool,
) -> CUresult {
    let mut pointers: Vec<*mut c_void> = args.iter().map(|arg| arg.as_ref().as_ptr().cast_mut().cast()).collect();
    let (function, args) = (kernel.0 as sys::CUfunction, pointers.as_mut_ptr());
    let mut early = sys::CUlaunchAttribute {
        id: sys::CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
        pad: [0; 4],
        value: sys::CUlaunchAttributeValue { programmaticStreamSerializationAllowed: 1 },
    };
    let config = sys::CUlaunchConfig {
        gridDimX: grid.blocks() as u32,
        gridDimY: 1,
        gridDimZ: 1,
        blockDimX: grid.threads(),
        blockDimY: 1,
        blockDimZ: 1,
        sharedMemBytes: grid.shared_bytes(),
        hStream: stream,
        attrs: &mut early,
        numAttrs: u32::from(grid.starts_early && can_start_early),
    };
    // SAFETY: the caller's promise. The driver only reads the arguments, and copies them before it returns.
    unsafe { sys::cuLaunchKernelEx(&config, function, args, null_mut()) }
}

/// Captures the commands on a stream of their own, so that the device's stream, which may be the default one or in use
/// by other threads, is never in capture mode.
///
/// # Safety
/// Each command meets the conditions of its call.
pub(super) unsafe fn instantiate(commands: &[Command], can_start_early: bool) -> Result<CUgraphExec> {
    let (mut stream, mut graph, mut executable) = (null_mut(), null_mut(), null_mut());
    // SAFETY: the caller's promise, the outputs are valid, and each handle is destroyed after its last use.
    unsafe {
        check(sys::cuStreamCreate(&mut stream, sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32))?;
        let mode = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
        let result = check(sys::cuStreamBeginCapture_v2(stream, mode)).and_then(|()| {
            let queued = commands.iter().try_for_each(|command| {
                check(match *command {
                    Command::Launch { kernel, grid, ref args } => launch(kernel, grid, args, stream, can_start_early),
                    Command::Copy { to, from, bytes } => sys::cuMemcpyDtoDAsync_v2(to, from, bytes, stream),
                    Command::Fill { to, value, bytes } => sys::cuMemsetD8Async(to, value, bytes, stream),
                })
            });
            queued.and(check(sys::cuStreamEndCapture(stream, &mut graph)))?;
            check(sys::cuGraphInstantiateWithFlags(&mut executable, graph, 0))
        });
        if !graph.is_null() {
            sys::cuGraphDestroy(graph);
        }
        sys::cuStreamDestroy_v2(stream);
        result.map(|()| executable)
    }
}
