//! The keys of many positions.

use nearkin_kernels::data::{Resident, describe_non_finite};
use nearkin_kernels::{Buffer, Device, Positions, Real, Result};

use crate::gpu::{self, DeviceTable, Extent, KeyOptions};
use crate::{Bounds, Curve, Key, cpu};

/// Computes keys on a device, and keeps its scratch between calls.
#[derive(Debug)]
pub struct Encoder<const D: usize> {
    table: DeviceTable<D>,
    staging: Buffer<u8>,
    /// Holds the bounds of the last call, if a GPU measured them.
    extent: Buffer<Extent>,
    /// Otherwise they are here.
    known_bounds: Option<Bounds<D>>,
}

impl<const D: usize> Encoder<D> {
    /// An encoder for `curve`. It allocates nothing yet.
    pub fn new(device: &Device, curve: Curve) -> Self {
        let known_bounds = Some(Bounds::from_corners([0.0; 3], [0.0; 3]));
        Self {
            table: DeviceTable::new(device, curve),
            staging: Buffer::new(device),
            extent: Buffer::new(device),
            known_bounds,
        }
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
        self.known_bounds.map_or_else(|| self.staging.check().and_then(|()| self.extent.read_one(0)?.bounds()), Ok)
    }

    pub(crate) fn run<T: Real, K: Key>(
        &mut self,
        positions: Positions<T, D>,
        fixed: Option<Bounds<D>>,
        keys: &mut Buffer<K>,
    ) -> Result<()> {
        let device = self.extent.device().clone();
        device.expect_same(keys.device(), "the buffer of keys")?;
        let positions = Resident::new(positions, &mut self.staging)?;
        keys.resize_for_overwrite(positions.len())?;
        if device.is_cpu() {
            let task = device.task(4);
            let bounds = task.part(1, || fixed.map_or_else(|| cpu::bounds(&device, positions), Ok));
            let encode = |bounds| {
                self.known_bounds = Some(bounds);
                task.part(3, || cpu::keys(&device, self.table.curve(), positions, &bounds, keys.as_mut_slice()?))
            };
            return bounds.and_then(encode).inspect_err(|_| keys.truncate(0));
        }
        let mut options =
            KeyOptions { fixed, fault: keys.arm_fault_slot(describe_non_finite)?.address(), ..KeyOptions::default() };
        if fixed.is_none() {
            self.extent.resize_filled(1, 0xff)?;
            options.measured = self.extent.address();
            // SAFETY: the buffer holds one extent on this device.
            unsafe { gpu::measure::<T, D>(&device, positions, options.measured)? };
        }
        self.known_bounds = fixed;
        // SAFETY: `keys` was sized above, and both addresses are of live buffers on this device.
        unsafe { self.table.encode(positions, options, keys)? };
        keys.inherit_fault(&self.staging)
    }
}
