//! The stable radix sort.

mod cpu;
mod gpu;
pub(crate) mod key;
mod report;

use std::ops::Range;

use nearkin_kernels::source::{Kernel, Ptr};
use nearkin_kernels::{Buffer, Cause, Device, ErrorKind, Pod, Result, scratch};

use self::key::{Carried, SortKey};
pub use self::report::SortReport;
use crate::arrays::{expect_one_each, resize_scratch, scratch_as};
use crate::permute::reorder;

/// Sorts a slice of keys in ascending order, on `device`. It waits.
///
/// To sort more than once, or with values, keep a [`Sorter`].
///
/// ```
/// let mut keys = [30_u64, 10, 20];
/// nearkin_warp_prims::sort(&nearkin_warp_prims::Device::auto(), &mut keys)?;
/// assert_eq!(keys, [10, 20, 30]);
/// # Ok::<(), nearkin_warp_prims::Error>(())
/// ```
pub fn sort<K: SortKey>(device: &Device, keys: &mut [K]) -> Result<()> {
    let mut buffer = device.upload(keys)?;
    Sorter::new(device).sort_keys(&mut buffer, 0..width::<K>())?;
    keys.copy_from_slice(&buffer.to_vec()?);
    Ok(())
}

scratch! {
    /// A stable radix sort, with its scratch: about one more copy of the keys and of the values.
    ///
    /// Keys are put in ascending order of the bits in the range `bits`, where bit 0 is the least significant. Their
    /// other bits travel along. Keys that agree in the range keep their order, so every device gives the same result.
    /// Buffers are sorted in place and keep their addresses and any fault recorded in them. No call waits for the GPU.
    ///
    /// The time is linear in the number of keys. It depends on how many leading bits it takes to tell keys apart rather
    /// than on their width, and the sort finds that out by itself. A range of up to 32 bits takes at most two launches.
    ///
    /// # Errors
    ///
    /// Each call fails if `bits` is reversed or reaches beyond the key, there are 2^32 keys or more, or a buffer is on
    /// another device. A [stopped](Device::with_progress) sort leaves the keys in some other order, each with its
    /// value.
    #[derive(Debug)]
    pub struct Sorter {
        device: Device => Device::clone,
        spare_keys: Buffer<u128>,
        spare_values: Buffer<u128>,
        order: Buffer<u32>,
        gpu: gpu::SortScratch,
    }
}

static_assertions::assert_impl_all!(Sorter: Send, Sync);

impl Sorter {
    /// The kernels of [`Sorter::sort_with_order`] for `len` keys, for [`Device::while_compiling`].
    pub fn order_kernels<K: SortKey>(&self, len: usize) -> Vec<Kernel<'static>> {
        gpu::kernels_for::<K, u32>(&self.device, len)
    }

    /// Sorts keys alone.
    pub fn sort_keys<K: SortKey>(&mut self, keys: &mut Buffer<K>, bits: Range<u32>) -> Result<()> {
        self.validate(keys, &bits)?;
        let mut nothing = Buffer::new(&self.device);
        nothing.resize_for_overwrite(keys.len())?;
        self.run::<K, (), ()>(keys, &mut nothing, bits, false)
    }

    /// Sorts keys, and moves `values`, which has the same length, with them.
    pub fn sort_pairs<K: SortKey, V: Pod>(
        &mut self,
        keys: &mut Buffer<K>,
        values: &mut Buffer<V>,
        bits: Range<u32>,
    ) -> Result<()> {
        self.validate(keys, &bits)?;
        self.device.expect_same(values.device(), "values")?;
        expect_one_each((keys.len(), "keys"), (values.len(), "values"), "values")?;
        values.inherit_fault(keys)?;
        match size_of::<V>() {
            0 => self.sort_keys(keys, bits),
            4 => self.run::<K, V, u32>(keys, values, bits, false),
            8 => self.run::<K, V, u64>(keys, values, bits, false),
            _ => {
                // Running out of memory must come before the keys move, or they would part from their values.
                resize_scratch::<V>(&mut self.spare_keys, values.len())?;
                let mut order = std::mem::replace(&mut self.order, Buffer::new(&self.device));
                let sorted = self.sort_with_order(keys, &mut order, bits);
                self.order = order;
                if sorted.as_ref().err().is_none_or(|error| error.kind() == ErrorKind::Stopped) {
                    reorder(values, &self.order, &mut self.spare_keys, Ptr::NULL)?;
                }
                sorted
            }
        }
    }

    /// Sorts keys, and sets `order[i]` to the index that the key now at `i` had before. [`gather`](crate::gather) by
    /// that order sorts any other array the same way.
    pub fn sort_with_order<K: SortKey>(
        &mut self,
        keys: &mut Buffer<K>,
        order: &mut Buffer<u32>,
        bits: Range<u32>,
    ) -> Result<()> {
        self.validate(keys, &bits)?;
        self.device.expect_same(order.device(), "order")?;
        order.resize_for_overwrite(keys.len())?;
        order.inherit_fault(keys)?;
        self.run::<K, u32, u32>(keys, order, bits, true)
    }

    /// What the kernels decided in the last sort of more than a few thousand keys on a GPU. It waits.
    pub fn report(&self) -> Result<SortReport> {
        self.gpu.state.read_one(0).map(|state| SortReport::of(&state, self.gpu.samples))
    }

    fn validate<K: SortKey>(&self, keys: &Buffer<K>, bits: &Range<u32>) -> Result<()> {
        self.device.expect_same(keys.device(), "keys")?;
        let (width, len) = (width::<K>(), keys.len());
        if bits.start > bits.end || bits.end > width {
            let message = format!(
                "cannot sort by the bits {bits:?} of a {width}-bit key; give an ascending range within 0..{width}"
            );
            return Err(Cause::OutOfRange.error("bits", message));
        }
        if u32::try_from(len).is_err() {
            let message = format!("cannot sort {len} keys: one sort takes fewer than 2^32; sort them in parts");
            return Err(Cause::OverLimit.error("keys", message));
        }
        Ok(())
    }

    /// Sorts with the values taken as `C`, which has their size. With `numbered`, they are `u32` and start as `0..n`.
    fn run<K: SortKey, V: Pod, C: Carried>(
        &mut self,
        keys: &mut Buffer<K>,
        values: &mut Buffer<V>,
        bits: Range<u32>,
        numbered: bool,
    ) -> Result<()> {
        let len = keys.len();
        resize_scratch::<K>(&mut self.spare_keys, len)?;
        resize_scratch::<C>(&mut self.spare_values, len)?;
        if !self.device.is_cpu() {
            let args = gpu::SortArgs {
                keys: keys.ptr().cast(),
                values: values.ptr().cast(),
                spare_keys: self.spare_keys.ptr().cast(),
                spare_values: self.spare_values.ptr().cast(),
                bits: gpu::Bits { begin: bits.start, end: bits.end },
                count: len as u32,
                numbers_values: numbered.into(),
            };
            // SAFETY: these are four distinct buffers on this device, each with room for `len` keys or values.
            return unsafe { self.gpu.sort::<K, C>(args) };
        }
        let values = values.as_mut_slice()?;
        if numbered {
            cpu::number(bytemuck::cast_slice_mut(values));
        }
        let data = cpu::Pairs { keys: keys.as_mut_slice()?, values: bytemuck::cast_slice_mut::<V, C>(values) };
        let spare = cpu::Pairs {
            keys: scratch_as(&mut self.spare_keys, len)?,
            values: scratch_as(&mut self.spare_values, len)?,
        };
        cpu::sort(data, spare, bits, &self.device.task(len))
    }
}

fn width<K>() -> u32 {
    8 * size_of::<K>() as u32
}
