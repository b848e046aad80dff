//! Launches for bounds and keys.

use bytemuck::{Pod, Zeroable};
use nearkin_kernels::data::{Fault, POSITIONS_HEADER, Resident, describe_non_finite};
use nearkin_kernels::{Buffer, Device, Header, Program, Real, Result};
use nearkin_warp_prims::WARP_HEADER;

use crate::space::{LATTICE_HEADER, pad};
use crate::table::Table;
use crate::{Bounds, Curve, Key};

/// `nearkin/curve.cuh`: positions to keys.
pub const CURVE_HEADER: Header = Header::new("nearkin/curve.cuh", include_str!("../cuda/curve.cuh"), &[LATTICE_HEADER]);

static KEYS: Program =
    Program::new("keys.cu", include_str!("../cuda/keys.cu"), &[CURVE_HEADER, POSITIONS_HEADER, WARP_HEADER]);

const THREADS: u32 = 512;
const BLOCKS_PER_MULTIPROCESSOR: usize = 4;

/// A box being measured on the device. It starts with every bit set. Mirrors `keys.cu`.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Extent {
    lo: [u64; 3],
    negated_hi: [u64; 3],
    fault: u64,
}

static_assertions::assert_eq_size!(Extent, [u64; 7]);

impl Extent {
    /// The box, or the error for the first particle that is not finite.
    pub fn bounds<const D: usize>(&self) -> Result<Bounds<D>> {
        if let Some(fault) = Fault::from_slot(self.fault) {
            return Err(describe_non_finite(fault));
        }
        let decode = |code: u64| f64::from_bits(if code >> 63 == 1 { code << 1 >> 1 } else { !code });
        Ok(Bounds::from_corners(self.lo.map(decode), self.negated_hi.map(|code| -decode(code))))
    }
}

/// Grows the [`Extent`] at `extent` around `positions`.
///
/// # Safety
/// `extent` is the address of an `Extent` on `device`, where `positions` are too.
pub unsafe fn measure<T: Real, const D: usize>(device: &Device, positions: Resident<T>, extent: u64) -> Result<()> {
    let grid = device.strided_grid(positions.len(), THREADS, BLOCKS_PER_MULTIPROCESSOR);
    let entry = format!("measure_extent<{}, {D}>", T::CUDA_NAME);
    // SAFETY: the kernel reads the positions and updates the extent, which the caller vouches for.
    unsafe { device.launch(&KEYS, &entry, grid, &[&positions.raw(), &extent]) }
}

pub(crate) fn bounds<T: Real, const D: usize>(device: &Device, positions: Resident<T>) -> Result<Bounds<D>> {
    let mut extent = Buffer::<Extent>::new(device);
    extent.resize_filled(1, 0xff)?;
    // SAFETY: the buffer holds one extent on this device.
    unsafe { measure::<T, D>(device, positions, extent.address())? };
    extent.read_one(0)?.bounds()
}

/// What [`DeviceTable::encode`] needs to know beyond the positions. Addresses are on the device, or null.
#[derive(Clone, Copy, Debug, Default)]
pub struct KeyOptions<const D: usize> {
    /// The bounds, if the caller fixed them.
    pub fixed: Option<Bounds<D>>,
    /// Otherwise, an [`Extent`] that was measured.
    pub measured: u64,
    /// A `u32` for each particle, which goes in front of its key.
    pub systems: u64,
    /// The digits that `systems` take up.
    pub system_levels: u32,
    /// A fault slot for particles that are not finite.
    pub fault: u64,
}

/// A curve's table on a GPU, uploaded on first use.
#[derive(Debug)]
pub struct DeviceTable<const D: usize> {
    curve: Curve,
    entries: Buffer<u16>,
}

impl<const D: usize> DeviceTable<D> {
    /// It allocates nothing yet.
    pub fn new(device: &Device, curve: Curve) -> Self {
        Self { curve, entries: Buffer::new(device) }
    }

    /// The curve that the table steps along.
    pub fn curve(&self) -> Curve {
        self.curve
    }

    /// The entries, for `encode_key` of `curve.cuh`.
    pub fn entries(&mut self) -> Result<&Buffer<u16>> {
        if self.entries.is_empty() {
            self.entries.write(Table::<D>::of(self.curve).entries())?;
        }
        Ok(&self.entries)
    }

    /// Fills `keys`.
    ///
    /// # Safety
    /// `keys` has an entry for each position, and the addresses in `options` hold what their docs say. All of them
    /// are on the table's device.
    pub unsafe fn encode<T: Real, K: Key>(
        &mut self,
        positions: Resident<T>,
        options: KeyOptions<D>,
        keys: &mut Buffer<K>,
    ) -> Result<()> {
        let table = self.entries()?;
        let corners = options.fixed.map_or([[0.0; 3]; 2], |bounds| [pad(bounds.lo()), pad(bounds.hi())]);
        let grid = table.device().strided_grid(positions.len(), THREADS, BLOCKS_PER_MULTIPROCESSOR);
        let (grid, table_len) = (grid.with_shared_bytes(2 * table.len() as u32), table.len() as u32);
        let entry = format!("encode_keys<{}, {}, {D}>", T::CUDA_NAME, K::CUDA_NAME);
        let KeyOptions { measured, systems, system_levels, fault, .. } = options;
        // SAFETY: the table's indices stay within it for any position, and the caller vouches for the rest.
        unsafe {
            table.device().launch(
                &KEYS,
                &entry,
                grid,
                &[&positions.raw(), &measured, &corners, table, &table_len, &systems, &system_levels, keys, &fault],
            )
        }
    }
}
