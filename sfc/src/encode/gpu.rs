//! Launches for bounds and keys.

use nearkin_kernels::data::{FaultSlot, POSITIONS_HEADER, Resident, Status, StatusRecord, describe_non_finite};
use nearkin_kernels::source::{ConstPtr, Kernel, Ptr, Vec3, shared};
use nearkin_kernels::{Buffer, Device, Program, Real, Result, program};
use nearkin_warp_prims::WARP_HEADER;

use crate::curve::bounds::Bounds;
use crate::curve::key::Key;
use crate::curve::{CURVE_HEADER, Curve};

shared! {
    /// `nearkin-sfc/encode/gpu.rs`: the structs of this module. It includes [`CURVE_HEADER`].
    pub header ENCODE_HEADER = "nearkin-sfc/encode/gpu.rs", [CURVE_HEADER];

    /// A box that is being measured. It shrinks from all ones by `atomicMin`, in a code that orders as the values do.
    pub struct BoundsStatus {
        lo: [u64; 3],
        negated_hi: [u64; 3],
        fault: FaultSlot,
    }

    /// What [`DeviceTable::encode`] needs beyond the positions. Each pointer may be null.
    #[derive(Default)]
    pub struct KeyArgs {
        /// A fresh status, in which the positions' bounds are measured first.
        pub measured: Ptr<BoundsStatus>,
        /// Without that, the lowest corner of the bounds.
        pub lo: Vec3<f64>,
        /// The highest corner.
        pub hi: Vec3<f64>,
        /// A number for each particle, which goes in front of its key.
        pub systems: ConstPtr<u32>,
        /// The digits that `systems` take up.
        pub system_levels: u64,
        /// For the first particle that is not finite.
        pub fault: Ptr<FaultSlot>,
    }
}

static KEYS: Program = program!("encode/keys.cu", ENCODE_HEADER, POSITIONS_HEADER, WARP_HEADER);

const THREADS: u32 = 512;
const BLOCKS_PER_MULTIPROCESSOR: usize = 4;

impl StatusRecord for BoundsStatus {
    fn fault(&self) -> FaultSlot {
        self.fault
    }
}

impl BoundsStatus {
    /// The box that was measured, or the origin if none was.
    pub fn bounds<const D: usize>(&self) -> Bounds<D> {
        let decode = |code: u64| f64::from_bits(if code >> 63 == 1 { code << 1 >> 1 } else { !code });
        Bounds::from_corners(self.lo.map(decode), self.negated_hi.map(|code| -decode(code)))
    }
}

/// # Safety
/// `status` is on `device`, where `positions` are too.
unsafe fn measure<T: Real, const D: usize>(
    device: &Device,
    positions: Resident<T>,
    status: Ptr<BoundsStatus>,
) -> Result<()> {
    let grid = device.strided_grid(positions.len(), THREADS, BLOCKS_PER_MULTIPROCESSOR);
    let [(_, entry), _] = DeviceTable::<D>::kernels::<T, u64>();
    // SAFETY: the kernel reads the positions and updates the status, which the caller vouches for.
    unsafe { device.launch(&KEYS, &entry, grid, &[&positions.raw(), &status]) }
}

pub(super) fn bounds<T: Real, const D: usize>(device: &Device, positions: Resident<T>) -> Result<Bounds<D>> {
    let mut status = Status::new(device);
    // SAFETY: the status was just made on this device.
    unsafe { measure::<T, D>(device, positions, status.reset()?)? };
    Ok(status.read(describe_non_finite)?.bounds())
}

/// A curve's table on a GPU, uploaded on first use.
#[derive(Debug)]
pub struct DeviceTable<const D: usize> {
    pub(super) curve: Curve,
    pub(super) entries: Buffer<u16>,
}

impl<const D: usize> DeviceTable<D> {
    /// That of the Hilbert curve. It allocates nothing yet.
    pub fn new(device: &Device) -> Self {
        Self { curve: Curve::Hilbert, entries: Buffer::new(device) }
    }

    /// The entries, for `encode_key` of [`CURVE_HEADER`].
    pub fn entries(&mut self) -> Result<&Buffer<u16>> {
        if self.entries.is_empty() {
            self.entries.write(self.curve.table::<D>().entries())?;
        }
        Ok(&self.entries)
    }

    /// The kernels of [`DeviceTable::encode`]: that for the bounds, and that for the keys.
    pub fn kernels<T: Real, K: Key>() -> [Kernel<'static>; 2] {
        let (real, key) = (T::CUDA_NAME, K::CUDA_NAME);
        [format!("measure_bounds<{real}, {D}>"), format!("encode_keys<{real}, {key}, {D}>")].map(|entry| (&KEYS, entry))
    }

    /// Fills `keys`. It does not wait.
    ///
    /// # Safety
    /// `keys` has an entry for each position, and the pointers in `args` lead to what their docs say. All of them
    /// are on the table's device.
    pub unsafe fn encode<T: Real, K: Key>(
        &mut self,
        positions: Resident<T>,
        args: KeyArgs,
        keys: &mut Buffer<K>,
    ) -> Result<()> {
        if args.measured.address() != 0 {
            // SAFETY: the caller's promise.
            unsafe { measure::<T, D>(keys.device(), positions, args.measured)? };
        }
        let table = self.entries()?;
        let grid = table.device().strided_grid(positions.len(), THREADS, BLOCKS_PER_MULTIPROCESSOR);
        let (grid, table_len) = (grid.with_shared_bytes(2 * table.len() as u32), table.len() as u32);
        let [_, (_, entry)] = Self::kernels::<T, K>();
        // SAFETY: the table's indices stay within it for any position, and the caller vouches for the rest.
        unsafe { table.device().launch(&KEYS, &entry, grid, &[&positions.raw(), &args, table, &table_len, keys]) }
    }
}
