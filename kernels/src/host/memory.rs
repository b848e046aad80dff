//! Memory of the CPU device.

use std::alloc::{self, Layout};

use super::budget::{self, fits};
use crate::error::{Error, Result};

/// The alignment of host buffers. Up to this, the system allocator hands out zeroed pages without touching them.
pub(crate) const ALIGN: usize = 16;

/// Makes room for `more` values, or fails where `Vec` would abort. Growing by a quarter lets the size settle, and
/// wastes little.
#[inline(always)]
pub fn reserve<V>(values: &mut Vec<V>, more: usize) -> Result<()> {
    #[cold]
    fn grow<V>(values: &mut Vec<V>, more: usize) -> Result<()> {
        let extra = more.max(values.len() / 4);
        let has_grown = fits(extra.saturating_mul(size_of::<V>())) && values.try_reserve_exact(extra).is_ok();
        let bytes = (values.len() as u128 + more as u128) * size_of::<V>() as u128;
        if !has_grown {
            return Err(Error::out_of_memory(bytes, &"the CPU"));
        }
        #[cfg(target_os = "linux")]
        advise_huge_pages(values.as_mut_ptr().cast(), values.capacity() * size_of::<V>());
        budget::commit(values.spare_capacity_mut());
        Ok(())
    }
    if values.capacity() - values.len() < more { grow(values, more) } else { Ok(()) }
}

/// `vec![value; len]`, or an error where that would abort.
pub fn filled<V: Clone>(value: V, len: usize) -> Result<Vec<V>> {
    let mut values = Vec::new();
    reserve(&mut values, len)?;
    values.resize(len, value);
    Ok(values)
}

/// `items.collect()`, or an error where that would abort.
pub fn collect<V>(items: impl IntoIterator<Item = V>) -> Result<Vec<V>> {
    let (mut items, mut values) = (items.into_iter(), Vec::new());
    reserve(&mut values, items.size_hint().0)?;
    values.extend(items.by_ref().take(values.capacity()));
    for item in items {
        reserve(&mut values, 1)?;
        values.push(item);
    }
    Ok(values)
}

pub(crate) fn allocate(bytes: usize) -> Result<u64> {
    let refuse = || Error::out_of_memory(bytes as u128, &"the CPU");
    let layout = Layout::from_size_align(bytes, ALIGN).map_err(|_| refuse())?;
    if !fits(bytes) {
        return Err(refuse());
    }
    // SAFETY: callers never ask for zero bytes.
    let pointer = unsafe { alloc::alloc_zeroed(layout) };
    if pointer.is_null() {
        return Err(refuse());
    }
    #[cfg(target_os = "linux")]
    advise_huge_pages(pointer, bytes);
    // SAFETY: this is the new allocation.
    budget::commit::<u8>(unsafe { std::slice::from_raw_parts_mut(pointer.cast(), bytes) });
    Ok(pointer as u64)
}

/// Faulting a large buffer in, one small page at a time, takes longer than a search takes to fill it.
#[cfg(target_os = "linux")]
fn advise_huge_pages(pointer: *mut u8, bytes: usize) {
    const HUGE_PAGE: usize = 2 << 20;
    let (start, end) = (pointer.addr().next_multiple_of(HUGE_PAGE), (pointer.addr() + bytes) / HUGE_PAGE * HUGE_PAGE);
    if start < end {
        // SAFETY: the range is inside the allocation, and this advice changes no contents. A refusal only costs time.
        unsafe { libc::madvise(pointer.with_addr(start).cast(), end - start, libc::MADV_HUGEPAGE) };
    }
}

/// # Safety
/// `address` came from `allocate(bytes)` and is not used again.
pub(crate) unsafe fn free(address: u64, bytes: usize) {
    // SAFETY: this is the layout that `allocate` checked and used.
    unsafe { alloc::dealloc(address as *mut u8, Layout::from_size_align_unchecked(bytes, ALIGN)) }
}

/// A slice that several threads write at once, each at indices of its own.
#[derive(Clone, Copy)]
pub struct DisjointSlice<'a, T> {
    start: *mut T,
    len: usize,
    borrow: std::marker::PhantomData<&'a mut [T]>,
}

// SAFETY: it stands for a `&mut [T]` that threads split between them; its methods require that they do not overlap.
unsafe impl<T: Send> Send for DisjointSlice<'_, T> {}
// SAFETY: as above.
unsafe impl<T: Send> Sync for DisjointSlice<'_, T> {}

impl<'a, T> DisjointSlice<'a, T> {
    /// Borrows `slice` for writing from several threads.
    pub fn new(slice: &'a mut [T]) -> Self {
        Self { start: slice.as_mut_ptr(), len: slice.len(), borrow: std::marker::PhantomData }
    }

    /// Borrows a part. It panics if the range is out of bounds.
    ///
    /// # Safety
    /// Nothing else uses these elements while the result lives.
    #[inline(always)]
    pub unsafe fn part(&self, range: std::ops::Range<usize>) -> &'a mut [T] {
        assert!(range.start <= range.end && range.end <= self.len);
        // SAFETY: the range is inside the borrowed slice, and the caller has it to itself.
        unsafe { std::slice::from_raw_parts_mut(self.start.add(range.start), range.len()) }
    }

    /// Starts to bring an element into the cache. Any index will do.
    #[inline(always)]
    pub fn prefetch(&self, index: usize) {
        super::simd::prefetch_address(self.start.wrapping_add(index));
    }

    /// Writes one element. It panics if the index is out of bounds.
    ///
    /// # Safety
    /// No other thread uses this element.
    #[inline(always)]
    pub unsafe fn set(&self, index: usize, value: T) {
        // SAFETY: the caller's promise.
        unsafe { self.part(index..index + 1)[0] = value }
    }
}
