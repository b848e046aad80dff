//! The bounds and the keys of many positions.
//!
//! [`Encoder`] is for users. A crate that has a status of its own, or needs no scratch, takes the same steps with
//! [`cpu::encode`] or [`gpu::DeviceTable::encode`].

pub mod cpu;
pub mod gpu;

use nearkin_kernels::data::{Resident, Status, describe_non_finite};
use nearkin_kernels::{Buffer, Device, Positions, Real, Result};

use self::gpu::{BoundsStatus, DeviceTable, KeyArgs};
use crate::curve::Curve;
use crate::curve::bounds::Bounds;
use crate::curve::key::Key;
use crate::space::vector::pad;

impl<const D: usize> Bounds<D> {
    /// The smallest box around `positions`, or the origin if there are none. On a GPU this waits.
    ///
    /// # Errors
    ///
    /// If a coordinate is not finite.
    pub fn of<'a, T: Real>(device: &Device, positions: impl Into<Positions<'a, T, D>>) -> Result<Self> {
        let mut staging = Buffer::<u8>::new(device);
        let positions = Resident::new(positions.into(), &mut staging)?;
        let bounds = if device.is_cpu() { cpu::bounds(device, positions) } else { gpu::bounds(device, positions) };
        staging.check().and(bounds)
    }
}

/// Computes keys on a device, and keeps its scratch between calls.
#[derive(Debug)]
pub struct Encoder<const D: usize> {
    table: DeviceTable<D>,
    staging: Buffer<u8>,
    /// Holds the bounds of the last call, if a GPU measured them.
    status: Status<BoundsStatus>,
    /// Otherwise they are here.
    known_bounds: Option<Bounds<D>>,
}

impl<const D: usize> Encoder<D> {
    /// An encoder for `curve`. It allocates nothing yet.
    pub fn new(device: &Device, curve: Curve) -> Self {
        let known_bounds = Some(Bounds::from_corners([0.0; 3], [0.0; 3]));
        let table = DeviceTable { curve, ..DeviceTable::new(device) };
        Self { table, staging: Buffer::new(device), status: Status::new(device), known_bounds }
    }

    /// Fills `keys` with [`Curve::key`] of each position, within the positions' own bounds. It does not wait.
    ///
    /// # Errors
    ///
    /// If a coordinate is not finite. On a GPU, `keys` returns that error when it is downloaded or checked.
    pub fn encode<'a, T: Real, K: Key>(
        &mut self,
        positions: impl Into<Positions<'a, T, D>>,
        keys: &mut Buffer<K>,
    ) -> Result<()> {
        self.run(positions.into(), None, keys)
    }

    /// As [`Encoder::encode`], within fixed bounds. A position outside their cube gets the key of the nearest cell.
    pub fn encode_within<'a, T: Real, K: Key>(
        &mut self,
        positions: impl Into<Positions<'a, T, D>>,
        bounds: &Bounds<D>,
        keys: &mut Buffer<K>,
    ) -> Result<()> {
        self.run(positions.into(), Some(*bounds), keys)
    }

    /// The bounds that the last call used. This waits if a GPU measured them.
    pub fn bounds(&self) -> Result<Bounds<D>> {
        let measured = || self.staging.check().and_then(|()| Ok(self.status.read(describe_non_finite)?.bounds()));
        self.known_bounds.map_or_else(measured, Ok)
    }

    pub(crate) fn run<T: Real, K: Key>(
        &mut self,
        positions: Positions<T, D>,
        fixed: Option<Bounds<D>>,
        keys: &mut Buffer<K>,
    ) -> Result<()> {
        let device = self.staging.device().clone();
        device.expect_same(keys.device(), "keys")?;
        let positions = Resident::new(positions, &mut self.staging)?;
        keys.resize_for_overwrite(positions.len())?;
        if device.is_cpu() {
            self.known_bounds = fixed.or(self.known_bounds);
            let bounds = cpu::encode(&device, self.table.curve, positions, fixed, keys.as_mut_slice()?);
            self.known_bounds = Some(bounds.inspect_err(|_| keys.truncate(0))?);
            return Ok(());
        }
        let mut args = KeyArgs { fault: keys.arm_fault_slot(describe_non_finite)?, ..KeyArgs::default() };
        match fixed {
            Some(bounds) => (args.lo, args.hi) = (pad(bounds.lo()), pad(bounds.hi())),
            None => args.measured = self.status.reset()?,
        }
        self.known_bounds = fixed;
        // SAFETY: `keys` was sized above, and the status and the slot are fresh and on this device.
        unsafe { self.table.encode(positions, args, keys)? };
        keys.inherit_fault(&self.staging)
    }
}
