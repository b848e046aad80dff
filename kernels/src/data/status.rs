//! What kernels tell the host that waits for them.

use std::mem::MaybeUninit;

use bytemuck::Pod;

use super::buffer::Buffer;
use super::fault::{Fault, FaultSlot};
use crate::device::Device;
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
pub struct Status<S>(Buffer<S>);

impl<S: StatusRecord> Status<S> {
    /// It allocates when it is first written.
    pub fn new(device: &Device) -> Self {
        Self(Buffer::new(device))
    }

    /// Makes it fresh, and gives its pointer. It does not wait.
    pub fn reset(&mut self) -> Result<Ptr<S>> {
        match bytemuck::bytes_of(&S::FRESH) {
            // A fill is some microseconds quicker than an upload.
            [first, rest @ ..] if rest.iter().all(|byte| byte == first) => self.0.resize_filled(1, *first)?,
            _ => self.0.write(&[S::FRESH])?,
        }
        Ok(self.ptr())
    }

    /// Gives it this value, and gives its pointer. It does not wait.
    pub fn write(&mut self, record: S) -> Result<Ptr<S>> {
        self.0.write(&[record]).map(|()| self.ptr())
    }

    /// Its pointer, for a kernel that writes all of it, or one that adds to what it holds. Null until it is written.
    pub fn ptr(&self) -> Ptr<S> {
        self.0.ptr_or_null()
    }

    /// As [`Status::ptr`], after making it fresh if it has never been written.
    pub fn prepare(&mut self) -> Result<Ptr<S>> {
        if self.0.is_empty() { self.reset() } else { Ok(self.ptr()) }
    }

    /// Waits for the record. If it has a fault, `describe` puts that into words.
    pub fn read(&self, describe: impl FnOnce(Fault) -> Error) -> Result<S> {
        let record = self.read_unchecked()?;
        record.fault().check(describe).map(|()| record)
    }

    /// Waits for the record, for a caller that has more to do about a fault than to return it.
    pub fn read_unchecked(&self) -> Result<S> {
        self.0.read_one(0)
    }

    /// The record itself, for the CPU's steps.
    pub fn on_host(&mut self) -> Result<&mut S> {
        self.prepare()?;
        Ok(&mut self.0.as_mut_slice()?[0])
    }
}
