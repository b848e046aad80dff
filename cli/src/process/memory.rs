//! The program's allocator. Where other crates, or a small allocation, find no memory, Rust would abort, and under a
//! container's limit the system would kill the process. This ends it with an error instead.

use std::alloc::{GlobalAlloc, Layout, System};
use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use nearkin::kernels::host::fits;

use crate::output::temporary;

/// The system's allocator, which ends the process with a message and the status 1 in place of failing.
pub struct Allocator;

// SAFETY: every call goes to the system's allocator with the caller's own arguments, and nothing here unwinds.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller keeps this method's contract.
        checked(layout.size(), || unsafe { System.alloc(layout) })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        checked(layout.size(), || unsafe { System.alloc_zeroed(layout) })
    }

    #[inline]
    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as above.
        checked(size.saturating_sub(layout.size()), || unsafe { System.realloc(pointer, layout, size) })
    }

    #[inline]
    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[inline]
fn checked(more: usize, allocate: impl FnOnce() -> *mut u8) -> *mut u8 {
    /// Finding the limit takes small allocations itself, which must not ask again.
    const LARGE: usize = 16 << 20;
    let pointer = if more < LARGE || fits(more) { allocate() } else { std::ptr::null_mut() };
    if pointer.is_null() { exhausted(more) } else { pointer }
}

/// Nothing here may need memory. Of several threads, the first reports.
#[cold]
fn exhausted(bytes: usize) -> ! {
    static IS_REPORTED: AtomicBool = AtomicBool::new(false);
    if IS_REPORTED.swap(true, Relaxed) {
        std::thread::sleep(std::time::Duration::from_secs(1));
    } else {
        let advice = "free some memory, raise the limit, or give a smaller job";
        writeln!(std::io::stderr(), "error: out of memory: cannot allocate {bytes} more bytes; {advice}").ok();
        temporary::abandon_without_waiting();
    }
    std::process::exit(1)
}
