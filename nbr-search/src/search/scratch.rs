//! What a search keeps between queries.

use nearkin_kernels::{Buffer, Device, Pod, Real, Result, Values};

use crate::answers::sums::gpu::SumScratch;
use crate::candidates::SearchScratch;
use crate::function::data::Staging;
use crate::histogram::Histogram;
use crate::particles::points::PointSet;

#[derive(Debug)]
pub(crate) struct Scratch<T, const D: usize> {
    // Copies of host arrays, for a GPU.
    pub positions: Buffer<u8>,
    pub systems: Buffer<u32>,
    pub picks: Buffer<u32>,
    pub radii: Buffer<T>,
    pub target_radii: Buffer<T>,

    pub histogram: Option<Histogram>,
    pub targets: PointSet<T, D>,
    pub work: Work<T>,
}

/// What the queries themselves write to, while a plan borrows the rest.
#[derive(Debug)]
pub(crate) struct Work<T> {
    pub search: SearchScratch<T>,
    pub data: Staging<T>,
    // What one answer alone needs, on a GPU.
    pub part_counts: Buffer<u32>,
    pub heaps: Buffer<u64>,
    pub sums: SumScratch<T>,
}

impl<T: Real, const D: usize> Scratch<T, D> {
    pub fn new(device: &Device) -> Self {
        Self {
            positions: Buffer::new(device),
            systems: Buffer::new(device),
            picks: Buffer::new(device),
            radii: Buffer::new(device),
            target_radii: Buffer::new(device),
            histogram: None,
            targets: PointSet::new(device, "target"),
            work: Work {
                search: SearchScratch::new(device),
                data: Staging::new(device),
                part_counts: Buffer::new(device),
                heaps: Buffer::new(device),
                sums: SumScratch::new(device),
            },
        }
    }

    /// Forgets the faults that the arrays of earlier calls had.
    pub fn begin_query(&mut self) -> Result<()> {
        self.positions.resize_for_overwrite(0)?;
        [&mut self.systems, &mut self.picks].into_iter().try_for_each(|array| array.resize_for_overwrite(0))?;
        [&mut self.radii, &mut self.target_radii].into_iter().try_for_each(|array| array.resize_for_overwrite(0))?;
        self.work.data.clear()
    }

    /// Returns the fault, if any, that an array of the query had on a GPU. It waits only if there may be one.
    pub fn check_arrays(&self) -> Result<()> {
        self.positions.check()?;
        [&self.systems, &self.picks].into_iter().try_for_each(Buffer::check)?;
        [&self.radii, &self.target_radii].into_iter().try_for_each(Buffer::check)?;
        self.work.data.check()
    }
}

/// Makes an optional array readable on the device of `staging`.
pub(crate) fn resident<'a, V: Pod>(
    values: Option<Values<'a, V>>,
    staging: &'a mut Buffer<V>,
    argument: &'static str,
) -> Result<Option<Values<'a, V>>> {
    values.map(|values| values.resident(staging, argument)).transpose()
}
