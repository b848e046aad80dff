//! The sums that the tasks of a sweep keep for the atoms that they meet.
//!
//! A task has a run of entries, and so meets one region of space. It keeps a block of sums for each super-cluster there
//! and for no other, so that clearing and adding up the blocks costs little more with many threads than with one.

use nearkin_kernels::host::reserve;
use nearkin_kernels::{Real, Result};

use super::scene::{List, Scene};
use super::simd::prefetch;
use super::tasks;
use crate::layout::SUPER_CLUSTER;

const NO_BLOCK: u32 = u32::MAX;

/// One task's sums. It has cache lines of its own.
#[derive(Debug, Default)]
#[repr(align(128))]
pub(super) struct Blocks<T> {
    /// The number of each super-cluster's block.
    numbers: Vec<u32>,
    /// The super-cluster of each block.
    owners: Vec<u32>,
    values: Vec<T>,
    block_len: usize,
}

impl<T: Real> Blocks<T> {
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

pub(super) type Sweep<'a, T> = &'a (dyn Fn(List, &mut Blocks<T>) -> Result<()> + Sync);

#[derive(Debug, Default)]
pub(super) struct Sums<T>(Vec<Blocks<T>>);

impl<T: Real> Sums<T> {
    /// Shares out the list, and has `sweep` add each share to blocks of `block_len` values.
    pub fn sweep(&mut self, (scene, list): (&Scene<T>, List), block_len: usize, sweep: Sweep<T>) -> Result<()> {
        let (count, super_clusters) = (list.tasks(), scene.count.div_ceil(SUPER_CLUSTER));
        let progress = scene.device.task(list.entries.len());
        // The number of tasks follows the list's size, so spare ones keep their memory, and only forget their blocks.
        self.0.resize_with(count.max(self.0.len()), Blocks::default);
        self.0[count..].iter_mut().try_for_each(|blocks| blocks.clear(0, 0))?;
        tasks::try_each(&mut self.0[..count], &|task, blocks| {
            blocks.clear(super_clusters, block_len)?;
            list.share(task, count).in_steps(&progress, |step| sweep(step, blocks))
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
