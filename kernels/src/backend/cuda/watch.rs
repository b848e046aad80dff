//! The words through which running kernels report and are stopped, and a second stream that reaches them meanwhile.
//!
//! Every function here needs the GPU's context to be current.

use cudarc::driver::sys::{self, CUstream};

use super::status::check;
use crate::backend::queue::{REPORT_OFFSET, WATCH_BYTES};
use crate::error::Result;

/// It holds nothing until [`WatchWords::allocate`].
#[derive(Default)]
pub(super) struct WatchWords {
    pub address: u64,
    stream: CUstream,
}

impl WatchWords {
    /// The words are not from the pool, whose memory is valid only in the order of the queue.
    pub fn allocate(&mut self) -> Result<()> {
        // SAFETY: the outputs are valid.
        unsafe {
            check(sys::cuStreamCreate(&mut self.stream, sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32))?;
            check(sys::cuMemAlloc_v2(&mut self.address, WATCH_BYTES))?;
        }
        self.write(0, &[0; WATCH_BYTES])
    }

    /// Writes some bytes, by a copy: a fill is a kernel, which may find no room beside the running one.
    pub fn write(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        assert!(offset as usize + bytes.len() <= WATCH_BYTES);
        // SAFETY: the bytes fit, and stay borrowed until the wait is over.
        unsafe {
            check(sys::cuMemcpyHtoDAsync_v2(self.address + offset, bytes.as_ptr().cast(), bytes.len(), self.stream))?;
            check(sys::cuStreamSynchronize(self.stream))
        }
    }

    pub fn read_report(&self) -> Result<u64> {
        let mut report = 0_u64;
        // SAFETY: the report is one of the words, and its copy lives until the wait is over.
        unsafe {
            check(sys::cuMemcpyDtoHAsync_v2((&raw mut report).cast(), self.address + REPORT_OFFSET, 8, self.stream))?;
            check(sys::cuStreamSynchronize(self.stream))?;
        }
        Ok(report)
    }

    /// # Safety
    /// No kernel is queued, and nothing uses it afterward.
    pub unsafe fn destroy(&mut self) {
        // SAFETY: the caller's promise, and each handle is ours.
        unsafe {
            if self.address != 0 {
                sys::cuMemFree_v2(self.address);
            }
            if !self.stream.is_null() {
                sys::cuStreamDestroy_v2(self.stream);
            }
        }
    }
}
