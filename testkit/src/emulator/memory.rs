//! Device memory: host allocations that start out poisoned, and know which of their bytes have been written.

use std::alloc::{self, Layout};
use std::collections::BTreeMap;
use std::sync::RwLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use nearkin_kernels::{Error, ErrorKind, Result};

/// Mirrors `POISON` in state.hpp.
const POISON: u8 = 0x7b;

/// The gap on each side of a buffer, so that an access just outside it lands in no other. It is also the alignment.
const GUARD: usize = 256;

/// A buffer. Mirrors `Region` in state.hpp.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct Region {
    start: u64,
    bytes: usize,
    /// The address of a flag for each byte.
    written: u64,
}

/// One allocation holds a guard, the buffer, a guard and the flags.
fn layout(bytes: usize) -> Option<Layout> {
    Layout::from_size_align(bytes.checked_add(GUARD)?.checked_mul(2)?, GUARD).ok()
}

pub(super) struct Memory {
    available: AtomicUsize,
    buffers: RwLock<BTreeMap<u64, Region>>,
}

impl Memory {
    pub fn new(limit: usize) -> Self {
        Self { available: AtomicUsize::new(limit), buffers: RwLock::default() }
    }

    pub fn available(&self) -> usize {
        self.available.load(Relaxed)
    }

    pub fn allocate(&self, bytes: usize) -> Option<u64> {
        let layout = layout(bytes)?;
        self.available.fetch_update(Relaxed, Relaxed, |available| available.checked_sub(bytes)).ok()?;
        // SAFETY: the layout is not empty.
        let base = unsafe { alloc::alloc(layout) };
        if base.is_null() {
            self.available.fetch_add(bytes, Relaxed);
            return None;
        }
        let guarded = bytes + 2 * GUARD;
        // SAFETY: the two ranges make up the allocation.
        unsafe {
            base.write_bytes(POISON, guarded);
            base.add(guarded).write_bytes(0, bytes);
        }
        let buffer = Region { start: base as u64 + GUARD as u64, bytes, written: base as u64 + guarded as u64 };
        self.buffers.write().expect("nothing panics under this lock").insert(buffer.start, buffer);
        Some(buffer.start)
    }

    pub fn free(&self, address: u64) {
        let buffer = self.buffers.write().expect("nothing panics under this lock").remove(&address);
        let bytes = buffer.unwrap_or_else(|| panic!("{address:#x} was freed, and is not a buffer")).bytes;
        // SAFETY: `allocate` made this allocation with this layout, and it was in the map until now.
        unsafe { alloc::dealloc((address as *mut u8).sub(GUARD), layout(bytes).expect("it was allocated")) };
        self.available.fetch_add(bytes, Relaxed);
    }

    /// The only buffer that can hold `address`, counting its guards; or else an empty one.
    pub extern "C" fn nearest_buffer(&self, address: u64) -> Region {
        let buffers = self.buffers.read().expect("nothing panics under this lock");
        buffers
            .range(..=address.saturating_add(GUARD as u64))
            .next_back()
            .map(|(_, &buffer)| buffer)
            .unwrap_or_default()
    }

    /// The flags of a range, which must lie in one buffer.
    fn flags(&self, what: &str, address: u64, bytes: usize) -> Result<*mut u8> {
        let buffer = self.nearest_buffer(address);
        let offset = address.wrapping_sub(buffer.start);
        if offset.checked_add(bytes as u64).is_some_and(|end| end <= buffer.bytes as u64) {
            return Ok((buffer.written + offset) as *mut u8);
        }
        let message = format!("out of bounds: {what} of {bytes} bytes at {address:#x} lies in no one buffer");
        Err(Error::new(ErrorKind::Driver, message))
    }

    /// # Safety
    /// No other thread uses or frees the range meanwhile.
    pub unsafe fn upload(&self, to: u64, from: &[u8]) -> Result<()> {
        let flags = self.flags("an upload", to, from.len())?;
        // SAFETY: the range and its flags lie in a live allocation, of which there are no slices.
        unsafe {
            (to as *mut u8).copy_from_nonoverlapping(from.as_ptr(), from.len());
            flags.write_bytes(1, from.len());
        }
        Ok(())
    }

    /// # Safety
    /// No other thread writes or frees the range meanwhile.
    pub unsafe fn download(&self, to: &mut [u8], from: u64) -> Result<()> {
        self.flags("a download", from, to.len())?;
        // SAFETY: the range lies in a live allocation, of which there are no slices.
        unsafe { to.as_mut_ptr().copy_from_nonoverlapping(from as *const u8, to.len()) };
        Ok(())
    }

    /// Bytes that were never written stay so in the copy.
    ///
    /// # Safety
    /// No other thread writes or frees either range, or reads the first, meanwhile.
    pub unsafe fn copy(&self, to: u64, from: u64, bytes: usize) -> Result<()> {
        let (to_flags, from_flags) = (self.flags("a copy", to, bytes)?, self.flags("a copy", from, bytes)?);
        if to.abs_diff(from) < bytes as u64 {
            return Err(Error::new(ErrorKind::Driver, format!("a copy of {bytes} bytes overlaps its source")));
        }
        // SAFETY: both ranges and their flags lie in live allocations, and do not overlap.
        unsafe {
            (to as *mut u8).copy_from_nonoverlapping(from as *const u8, bytes);
            to_flags.copy_from_nonoverlapping(from_flags, bytes);
        }
        Ok(())
    }

    /// # Safety
    /// No other thread uses or frees the range meanwhile.
    pub unsafe fn fill(&self, to: u64, value: u8, bytes: usize) -> Result<()> {
        let flags = self.flags("a fill", to, bytes)?;
        // SAFETY: the range and its flags lie in a live allocation.
        unsafe {
            (to as *mut u8).write_bytes(value, bytes);
            flags.write_bytes(1, bytes);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn transfers_must_lie_in_one_buffer() {
        let memory = Memory::new(16);
        let start = memory.allocate(16).unwrap();
        // SAFETY: no other thread knows this memory.
        unsafe {
            assert!(memory.upload(start + 1, &[0; 16]).is_err());
            assert!(memory.download(&mut [0; 2], start - 1).is_err());
            assert!(memory.fill(start + 16, 0, 1).is_err());
            assert!(memory.copy(start + 9, start, 8).is_err());
            assert!(memory.copy(start + 7, start, 8).unwrap_err().to_string().contains("overlaps"));
            assert_eq!(memory.copy(start + 8, start, 8), Ok(()));
            memory.free(start);
            assert!(memory.fill(start, 0, 1).is_err());
        }
    }
}
