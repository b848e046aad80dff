//! Typed memory on a device.

use std::fmt;
use std::marker::PhantomData;

use bytemuck::Pod;

use crate::error::{invalid, out_of_memory};
use crate::fault::{Describe, FaultRecord};
use crate::{Arg, Device, Error, ErrorKind, Result, host};

/// An array of plain values on a [`Device`].
///
/// A call that fills a buffer on a GPU does not wait to validate its input. If its kernel met a fault, such as an
/// index out of range, [`Buffer::to_vec`] and [`Buffer::check`] return it until the buffer is written again. So does
/// whatever is computed from the buffer.
pub struct Buffer<T> {
    device: Device,
    /// Dangling but aligned while `allocated` is zero.
    address: u64,
    len: usize,
    allocated: usize,
    /// Whether something else owns the memory.
    is_lent: bool,
    pub(crate) faults: FaultRecord,
    values: PhantomData<T>,
}

static_assertions::assert_impl_all!(Buffer<[f32; 3]>: Send, Sync);

impl<T: Pod> Buffer<T> {
    /// An empty buffer. It allocates nothing.
    pub fn new(device: &Device) -> Self {
        const { assert!(align_of::<T>() <= host::ALIGN, "buffer elements may be aligned to 16 bytes at most") };
        Self {
            device: device.clone(),
            address: host::ALIGN as u64,
            len: 0,
            allocated: 0,
            is_lent: false,
            faults: FaultRecord::default(),
            values: PhantomData,
        }
    }

    /// The device that holds the values.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The number of values.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no values.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Replaces the contents with `values`, growing the buffer if needed.
    pub fn write(&mut self, values: &[T]) -> Result<()> {
        self.resize_for_overwrite(values.len())?;
        match self.device.backend() {
            Some(_) if self.byte_len() == 0 => Ok(()),
            // SAFETY: the buffer was just sized to hold `values`.
            Some(backend) => unsafe { backend.upload(self.address, bytemuck::cast_slice(values)) },
            None => self.as_mut_slice().map(|slice| slice.copy_from_slice(values)),
        }
    }

    /// Copies the values to the host. On a GPU this waits.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        self.check()?;
        self.read(0..self.len)
    }

    /// Returns the fault, if any, that the call which last filled this buffer met. On a GPU this may wait.
    pub fn check(&self) -> Result<()> {
        self.faults.check()
    }

    /// A copy on the same device. It does not wait.
    pub fn try_clone(&self) -> Result<Self> {
        let mut copy = Self::new(&self.device);
        copy.copy_from(self)?;
        Ok(copy)
    }

    /// The values, in place.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Unavailable`] on a GPU.
    pub fn as_slice(&self) -> Result<&[T]> {
        self.expect_host()?;
        // SAFETY: host memory is aligned, initialized and at least `len` long, and any bytes are a valid `T`.
        Ok(unsafe { std::slice::from_raw_parts(self.as_ptr(), self.len) })
    }

    /// The values, in place and writable.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Unavailable`] on a GPU.
    pub fn as_mut_slice(&mut self) -> Result<&mut [T]> {
        self.expect_host()?;
        // SAFETY: as in `as_slice`, and `self` is borrowed exclusively.
        Ok(unsafe { std::slice::from_raw_parts_mut(self.as_mut_ptr(), self.len) })
    }

    /// The address of the first value, in the device's memory. It changes when the buffer grows.
    pub fn as_ptr(&self) -> *const T {
        self.address as *const T
    }

    /// As [`Buffer::as_ptr`], for writing.
    pub fn as_mut_ptr(&mut self) -> *mut T {
        self.address as *mut T
    }

    /// Forgets its own faults for those of the buffers behind a view.
    pub(crate) fn adopt_faults<'a>(
        &mut self,
        sources: impl IntoIterator<Item = Option<&'a FaultRecord>>,
    ) -> Result<()> {
        self.faults.clear();
        sources.into_iter().flatten().try_for_each(|source| self.faults.inherit(&self.device, source))
    }

    fn byte_len(&self) -> usize {
        self.len * size_of::<T>()
    }

    fn expect_range(&self, range: &std::ops::Range<usize>) -> Result<()> {
        if range.start <= range.end && range.end <= self.len {
            return Ok(());
        }
        Err(invalid(format!("the range {range:?} is outside a buffer of {} values", self.len)))
    }

    fn expect_host(&self) -> Result<()> {
        if self.device.is_cpu() {
            return Ok(());
        }
        let message = format!("a buffer on {} has no host slice; copy it with `to_vec`", self.device);
        Err(Error::new(ErrorKind::Unavailable, message))
    }
}

impl<T> Buffer<T> {
    fn release(&mut self) {
        if self.allocated > 0 && !self.is_lent {
            // SAFETY: this buffer owns the allocation, and forgets it below.
            unsafe { self.device.free(self.address, self.allocated) };
        }
        (self.address, self.len, self.allocated, self.is_lent) = (host::ALIGN as u64, 0, 0, false);
    }
}

/// What sibling crates need from a [`Buffer`].
#[doc(hidden)]
pub trait BufferExt<T> {
    /// A buffer over memory that something else owns. If it has to grow, it moves to memory of its own.
    ///
    /// # Safety
    /// The `len` values from `first` are aligned and writable on `device`. Nothing else uses them while the buffer lives,
    /// or until the work queued with it has run.
    unsafe fn lent(device: &Device, first: *mut T, len: usize) -> Buffer<T>;
    /// Sets the length and leaves the contents unspecified. If that fails, the buffer is empty.
    fn resize_for_overwrite(&mut self, len: usize) -> Result<()>;
    /// Sets the length, and every byte to `byte`.
    fn resize_filled(&mut self, len: usize, byte: u8) -> Result<()>;
    /// Shortens the buffer, and keeps its memory and the values that remain.
    fn truncate(&mut self, len: usize);
    /// The longest that the buffer can be without allocating.
    fn capacity(&self) -> usize;
    /// Takes the length, the values and any recorded fault of `source`, which is on the same device.
    fn copy_from(&mut self, source: &Buffer<T>) -> Result<()>;
    /// Copies a range to the host, and waits.
    fn read(&self, range: std::ops::Range<usize>) -> Result<Vec<T>>;
    /// Copies as many values as `to` holds, from `start` on, to the host, and waits.
    fn read_into(&self, start: usize, to: &mut [T]) -> Result<()>;
    /// Copies one value to the host, and waits.
    fn read_one(&self, index: usize) -> Result<T>;
    /// The address of the first value, as a field of a kernel's argument.
    fn address(&self) -> u64;
    /// As `address`, but null for an empty buffer: how a kernel is told that an array is absent.
    fn address_or_null(&self) -> u64;
    /// Clears the buffer's fault slot and gives its address, for the kernel that is about to fill the buffer.
    /// Call it after resizing.
    fn arm_fault_slot(&mut self, describe: Describe) -> Result<u64>;
    /// As `arm_fault_slot`, for a kernel that changes the values in place, so that the fault that they have remains.
    fn arm_another_fault_slot(&mut self, describe: Describe) -> Result<u64>;
    /// Makes this buffer report the fault, if any, of the buffer that it was computed from. Call it after resizing
    /// and arming, and for each such buffer: the first fault counts.
    fn inherit_fault<U>(&mut self, source: &Buffer<U>) -> Result<()>;
}

impl<T: Pod> BufferExt<T> for Buffer<T> {
    unsafe fn lent(device: &Device, first: *mut T, len: usize) -> Buffer<T> {
        let mut buffer = Self::new(device);
        if len > 0 {
            (buffer.address, buffer.len, buffer.is_lent) = (first as u64, len, true);
            buffer.allocated = buffer.byte_len();
        }
        buffer
    }

    fn resize_for_overwrite(&mut self, len: usize) -> Result<()> {
        self.faults.clear();
        let needed = len as u128 * size_of::<T>() as u128;
        if needed > self.allocated as u128 {
            let has_grown_before = self.allocated > 0;
            self.release();
            let needed = isize::try_from(needed).map_err(|_| out_of_memory(needed, &self.device))? as usize;
            // A buffer that grows once tends to grow again. Headroom lets its size settle.
            let roomy = needed + needed / 16;
            (self.address, self.allocated) = match has_grown_before.then(|| self.device.allocate(roomy)) {
                Some(Ok(address)) => (address, roomy),
                _ => (self.device.allocate(needed)?, needed),
            };
        }
        self.len = len;
        Ok(())
    }

    fn resize_filled(&mut self, len: usize, byte: u8) -> Result<()> {
        self.resize_for_overwrite(len)?;
        match self.device.backend() {
            _ if self.byte_len() == 0 => Ok(()),
            // SAFETY: the range is the buffer's own.
            Some(backend) => unsafe { backend.fill(self.address, byte, self.byte_len()) },
            None => self.as_mut_slice().map(|slice| bytemuck::cast_slice_mut(slice).fill(byte)),
        }
    }

    fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
    }

    fn capacity(&self) -> usize {
        self.allocated.checked_div(size_of::<T>()).unwrap_or(usize::MAX)
    }

    fn copy_from(&mut self, source: &Buffer<T>) -> Result<()> {
        crate::internal::DeviceExt::expect_same(&self.device, &source.device, "the buffer to copy")?;
        self.resize_for_overwrite(source.len)?;
        self.inherit_fault(source)?;
        match self.device.backend() {
            Some(_) if self.byte_len() == 0 => Ok(()),
            // SAFETY: two distinct buffers of this length, on one device.
            Some(backend) => unsafe { backend.copy(self.address, source.address, self.byte_len()) },
            None => {
                self.as_mut_slice()?.copy_from_slice(source.as_slice()?);
                Ok(())
            }
        }
    }

    fn read(&self, range: std::ops::Range<usize>) -> Result<Vec<T>> {
        self.expect_range(&range)?;
        let mut values = host::filled(T::zeroed(), range.len())?;
        self.read_into(range.start, &mut values).map(|()| values)
    }

    fn read_into(&self, start: usize, to: &mut [T]) -> Result<()> {
        let range = start..start.saturating_add(to.len());
        self.expect_range(&range)?;
        let from = self.address + (start * size_of::<T>()) as u64;
        match self.device.is_cpu() {
            true => self.as_slice().map(|values| to.copy_from_slice(&values[range])),
            // SAFETY: the range was checked above.
            false => unsafe { self.device.download(to, from) },
        }
    }

    fn read_one(&self, index: usize) -> Result<T> {
        Ok(self.read(index..index.saturating_add(1))?[0])
    }

    fn address(&self) -> u64 {
        self.address
    }

    fn address_or_null(&self) -> u64 {
        if self.is_empty() { 0 } else { self.address }
    }

    fn arm_fault_slot(&mut self, describe: Describe) -> Result<u64> {
        self.faults.clear();
        self.arm_another_fault_slot(describe)
    }

    fn arm_another_fault_slot(&mut self, describe: Describe) -> Result<u64> {
        self.faults.arm(&self.device, describe)
    }

    fn inherit_fault<U>(&mut self, source: &Buffer<U>) -> Result<()> {
        self.faults.inherit(&self.device, &source.faults)
    }
}

impl<T> Drop for Buffer<T> {
    fn drop(&mut self) {
        self.release();
    }
}

impl<T> Arg for Buffer<T> {
    fn bytes(&self) -> &[u8] {
        bytemuck::bytes_of(&self.address)
    }
}

impl<T> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Buffer<{}>({} on {})", std::any::type_name::<T>(), self.len, self.device)
    }
}
