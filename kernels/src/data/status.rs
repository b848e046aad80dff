//! What kernels tell the host that waits for them.

use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicU64, Ordering};

use bytemuck::Pod;

use super::buffer::Buffer;
use super::fault::{Fault, FaultSlot};
use crate::backend::{Backend, MAILBOX_BYTES};
use crate::device::{Device, Uncapturable};
use crate::error::{Error, Result};
use crate::source::Ptr;

/// The totals, bounds and [`FaultSlot`]s that some kernels fill together.
pub trait StatusRecord: Pod {
    /// What it holds before they run: all ones, unless it says otherwise. That makes its fault slots empty.
    const FRESH: Self = {
        let mut record = MaybeUninit::<Self>::uninit();
        // SAFETY: this fills the one value, and any bytes make a `Pod`.
        unsafe {
            record.as_mut_ptr().write_bytes(0xff, 1);
            record.assume_init()
        }
    };

    /// The slot whose fault counts, if any has one.
    fn fault(&self) -> FaultSlot;
}

impl StatusRecord for FaultSlot {
    fn fault(&self) -> FaultSlot {
        *self
    }
}

/// One [`StatusRecord`] on a device. Reset it, hand its pointer to the kernels, and read it.
#[derive(Debug)]
pub struct Status<S> {
    record: Buffer<S>,
    /// What a reset copies, where no fill makes it. Unlike an upload, a copy can be part of a graph.
    fresh: Buffer<S>,
}

impl<S: StatusRecord> Status<S> {
    /// It allocates when it is first written.
    pub fn new(device: &Device) -> Self {
        Self { record: Buffer::new(device), fresh: Buffer::new(device) }
    }

    /// Makes it fresh, and gives its pointer. It does not wait.
    pub fn reset(&mut self) -> Result<Ptr<S>> {
        match bytemuck::bytes_of(&S::FRESH) {
            [first, rest @ ..] if rest.iter().all(|byte| byte == first) => self.record.resize_filled(1, *first)?,
            _ => {
                if self.fresh.is_empty() {
                    self.fresh.write(&[S::FRESH])?;
                }
                self.record.copy_from(&self.fresh)?;
            }
        }
        Ok(self.ptr())
    }

    /// Gives it this value, and gives its pointer. It does not wait. It is an upload, which no graph can hold.
    pub fn write(&mut self, record: S) -> Result<Ptr<S>> {
        self.record.write(&[record]).map(|()| self.ptr())
    }

    /// Its pointer, for a kernel that writes all of it, or one that adds to what it holds. Null until it is written.
    pub fn ptr(&self) -> Ptr<S> {
        self.record.ptr_or_null()
    }

    /// As [`Status::ptr`], after making it fresh if it has never been written.
    pub fn prepare(&mut self) -> Result<Ptr<S>> {
        if self.record.is_empty() { self.reset() } else { Ok(self.ptr()) }
    }

    /// Waits for the record. If it has a fault, `describe` puts that into words.
    pub fn read(&self, describe: impl FnOnce(Fault) -> Error) -> Result<S> {
        let record = self.read_unchecked()?;
        record.fault().check(describe).map(|()| record)
    }

    /// Waits for the record, for a caller that has more to do about a fault than to return it.
    pub fn read_unchecked(&self) -> Result<S> {
        self.record.read_one(0)
    }

    /// As [`Status::read_unchecked`] after `launch`, but sooner, since no copy is queued. The kernel posts the finished
    /// record to the host's memory that it is given, unless that is null.
    ///
    /// # Safety
    /// If `launch` succeeds, its kernel writes the whole record there, once, in words of 64 bits. If it fails, nothing does.
    pub unsafe fn read_posted(&self, launch: impl FnOnce(Ptr<S>) -> Result<()>) -> Result<S> {
        /// A record that happens to hold this word is only seen later.
        const UNWRITTEN: u64 = 0xa5a5_a5a5_a5a5_a5a5;
        const { assert!(size_of::<S>() <= MAILBOX_BYTES && size_of::<S>().is_multiple_of(8) && align_of::<S>() <= 16) };
        let device = self.record.device();
        device.expect_no_capture(Uncapturable::Wait)?;
        let Some(mailbox) = device.backend().and_then(Backend::mailbox) else {
            return launch(Ptr::NULL).and_then(|()| self.read_unchecked());
        };
        // SAFETY: the mailbox is aligned and has these words, and the lock keeps other calls away.
        let words = unsafe { std::slice::from_raw_parts(*mailbox as *const AtomicU64, size_of::<S>() / 8) };
        words.iter().for_each(|word| word.store(UNWRITTEN, Ordering::SeqCst));
        launch(Ptr::at(*mailbox))?;
        let has_posted = || words.iter().all(|word| word.load(Ordering::Acquire) != UNWRITTEN);
        device.wait(|backend, meanwhile| backend.wait_for_post(&has_posted, meanwhile))?;
        // SAFETY: as above, and every word of the record has been written.
        Ok(unsafe { (*mailbox as *const S).read_volatile() })
    }

    /// The record itself, for the CPU's steps.
    pub fn on_host(&mut self) -> Result<&mut S> {
        self.prepare()?;
        Ok(&mut self.record.as_mut_slice()?[0])
    }
}
