//! The sums that the tasks of a loop over the tiles keep for the atoms that they meet.
//!
//! A task has a run of entries, and so meets one region of space. It keeps a block of sums for each super-cluster there
//! and for no other, so that clearing and adding up the blocks costs little more with many threads than with one.

use nearkin_kernels::host::reserve;
use nearkin_kernels::host::simd::prefetch;
use nearkin_kernels::host::tasks::try_chunks;
use nearkin_kernels::{Real, Result};

use super::tasks::HostTiles;
use crate::state::cpu::HostList;
use crate::state::layout::SUPER_CLUSTER;

const NO_BLOCK: u32 = u32::MAX;

/// One task's sums. It has cache lines of its own.
#[derive(Debug, Default)]
#[repr(align(128))]
pub(crate) struct SumBlocks<T> {
    /// The number of each super-cluster's block.
    numbers: Vec<u32>,
    /// The super-cluster of each block.
    owners: Vec<u32>,
    values: Vec<T>,
    block_len: usize,
}

impl<T: Real> SumBlocks<T> {
    fn clear(&mut self, super_clusters: usize, block_len: usize) -> Result<()> {
        self.owners.drain(..).for_each(|owner| self.numbers[owner as usize] = NO_BLOCK);
        self.values.clear();
        self.block_len = block_len;
        let more = super_clusters.saturating_sub(self.numbers.len());
        reserve(&mut self.numbers, more)?;
        self.numbers.resize(super_clusters, NO_BLOCK);
        Ok(())
    }

    #[cold]
    fn add_block(&mut self, super_cluster: usize) -> Result<()> {
        reserve(&mut self.owners, 1)?;
        reserve(&mut self.values, self.block_len)?;
        self.numbers[super_cluster] = self.owners.len() as u32;
        self.owners.push(super_cluster as u32);
        self.values.resize(self.values.len() + self.block_len, T::zero());
        Ok(())
    }

    /// Hints that this value of a super-cluster's block, if it has one, is needed soon.
    #[inline(always)]
    pub fn prefetch(&self, super_cluster: usize, value: usize) {
        if self.numbers[super_cluster] != NO_BLOCK {
            prefetch(&self.values, self.numbers[super_cluster] as usize * self.block_len + value);
        }
    }

    /// A super-cluster's sums, which start as zeros.
    #[inline(always)]
    pub fn block(&mut self, super_cluster: usize) -> Result<&mut [T]> {
        if self.numbers[super_cluster] == NO_BLOCK {
            self.add_block(super_cluster)?;
        }
        Ok(&mut self.values[self.numbers[super_cluster] as usize * self.block_len..][..self.block_len])
    }
}

type AddTiles<'a, T> = &'a (dyn Fn(HostTiles, &mut SumBlocks<T>) -> Result<()> + Sync);

/// The blocks of every task.
#[derive(Debug, Default)]
pub(crate) struct TaskSums<T>(Vec<SumBlocks<T>>);

impl<T: Real> TaskSums<T> {
    /// Shares out the list, and has `add` add each share to blocks of `block_len` values.
    pub fn add_tiles(
        &mut self,
        (list, tiles): (&HostList<T>, HostTiles),
        block_len: usize,
        add: AddTiles<T>,
    ) -> Result<()> {
        let (count, super_clusters) = (tiles.tasks(), list.count.div_ceil(SUPER_CLUSTER));
        let progress = list.device.task(tiles.entries.len());
        // The number of tasks follows the list's size, so spare ones keep their memory, and only forget their blocks.
        self.0.resize_with(count.max(self.0.len()), SumBlocks::default);
        self.0[count..].iter_mut().try_for_each(|blocks| blocks.clear(0, 0))?;
        try_chunks(&mut self.0[..count], 1, &|task, own| {
            let blocks = &mut own[0];
            blocks.clear(super_clusters, block_len)?;
            tiles.share(task, count).in_steps(&progress, |step| add(step, blocks))
        })
    }

    /// Overwrites `total` with the sum of a super-cluster's blocks.
    pub fn add_up(&self, super_cluster: usize, total: &mut [T]) {
        total.fill(T::zero());
        for blocks in &self.0 {
            let Some(&number) = blocks.numbers.get(super_cluster).filter(|&&number| number != NO_BLOCK) else {
                continue;
            };
            let block = &blocks.values[number as usize * blocks.block_len..][..blocks.block_len];
            total.iter_mut().zip(block).for_each(|(total, &value)| *total = *total + value);
        }
    }
}
