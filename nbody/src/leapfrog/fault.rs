//! Where the integrator records a number that is not finite, and how it words that.
//!
//! A fault holds the particle's id. It is never cleared, and makes that particle's next position non-finite, which the
//! survey of the next field refuses. So no step has to wait for these slots.

use nearkin_kernels::data::Fault;
use nearkin_kernels::{Buffer, Device, Error, Result, invalid};

/// These continue the codes of [`crate::fault`], and mirror `leapfrog.cu`.
pub(super) const BAD_VELOCITY: u8 = 16;
pub(super) const BAD_POSITION: u8 = 17;

/// The halves of a step. Each has its own slot, because they may belong to different steps by the time they are read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Half {
    /// The last kick, or the loading of the state.
    Closing,
    /// The first kick and the drift.
    Opening,
}

#[derive(Debug)]
pub(super) struct Faults(Buffer<u64>);

impl Faults {
    pub fn new(device: &Device) -> Result<Self> {
        let mut slots = Buffer::new(device);
        slots.resize_filled(2, 0xff).map(|()| Self(slots))
    }

    pub fn address(&mut self, half: Half) -> u64 {
        self.0.address() + (half as usize * size_of::<u64>()) as u64
    }

    /// On the CPU.
    pub fn record(&mut self, half: Half, fault: Option<Fault>) -> Result<()> {
        if let Some(fault) = fault {
            self.0.as_mut_slice()?[half as usize] = fault.index << 8 | u64::from(fault.code);
        }
        Ok(())
    }

    /// The earliest fault. On a GPU it waits.
    pub fn first(&self) -> Result<Option<(Half, Fault)>> {
        let first = |slots: &[u64]| {
            [Half::Closing, Half::Opening]
                .into_iter()
                .find_map(|half| Some((half, Fault::from_slot(slots[half as usize])?)))
        };
        Ok(if self.0.device().is_cpu() { first(self.0.as_slice()?) } else { first(&self.0.to_vec()?) })
    }
}

pub(super) fn describe(fault: Fault) -> Error {
    let what = match fault.code {
        BAD_VELOCITY => "velocity",
        BAD_POSITION => "position",
        _ => return crate::fault::describe("particle", fault, None),
    };
    invalid(format!(
        "the {what} of particle {} is no longer finite; use a smaller step, a larger softening or other units",
        fault.index
    ))
}

pub(super) fn at_step(step: u64, error: Error) -> Error {
    Error::new(error.kind(), format!("the run stopped at step {step}: {error}"))
}
