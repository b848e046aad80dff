//! What a search needs to take a pile, a node with many particles at one position, as a whole.
//!
//! A pile's particles are equally far from any target, and their ids ascend. So one distance settles all their
//! pairs, and bisection finds the ids that a target leaves out.

use nearkin_kernels::source::shared;
use nearkin_kernels::{Buffer, Real, Result, scratch};
use nearkin_warp_prims::{SortKey, Sorter};

use super::Plan;
use super::radii::SourceRadii;
use crate::particles::{cpu, gpu};

shared! {
    pub(crate) header PILES = "nearkin-nbr-search/plan/piles.rs", [];

    /// A pile has more particles than this.
    pub(crate) const LEAST_PILE: usize = 128;
    /// Any other node is worth taking whole if it has more than this.
    pub(crate) const LEAST_WHOLE_NODE: usize = 512;
    /// The blocks of one level of [`Piles::by_radius`] have this many more bits than those of the last.
    pub(crate) const BLOCK_BITS: usize = 3;
    pub(crate) const MOST_LEVELS: usize = 10;
}

/// Piles are looked for once they hold this many pairs for each particle of the search.
const PAIRS_PER_PARTICLE: u64 = 32;

scratch! {
    #[derive(Debug)]
    pub(crate) struct Piles<T> {
        /// For each node, one if wrapping has brought different positions together in it. It is empty in open space.
        pub mixed: Buffer<T>,
        /// Where sources have radii: for blocks of 8, 64 and so on, the sorted indices of each block in order of radius.
        pub by_radius: Vec<Buffer<u32>> = Vec::new(),
        marks: Buffer<T>,
        order: Buffer<u32>,
        narrow_keys: Buffer<u32>,
        wide_keys: Buffer<u64>,
        sorter: Sorter,
    }
}

impl<T: Real> Piles<T> {
    /// Returns whether there are enough piles to be of use. `radii` were prepared for `plan`. It does not wait.
    pub fn prepare<const D: usize>(&mut self, plan: &Plan<T, D>, radii: &SourceRadii<T>) -> Result<bool> {
        let count = plan.sources.len();
        let Some(tree) = plan.tree().filter(|tree| tree.coincident_pairs() > PAIRS_PER_PARTICLE * count as u64) else {
            return Ok(false);
        };
        self.mixed.truncate(0);
        if plan.space.is_periodic() {
            self.marks.resize_for_overwrite(count)?;
            if plan.device().is_cpu() {
                cpu::mark_mixed(plan.sources, &mut self.marks)?;
            } else {
                // SAFETY: the particles have a tree, and there is a mark for each.
                unsafe { gpu::mark_mixed(plan.sources, &mut self.marks)? };
            }
            tree.largest_in_nodes(&self.marks, &mut self.mixed)?;
        }
        if plan.has_source_radii() {
            self.order_by_radius(&radii.sorted)?;
        }
        Ok(true)
    }

    fn order_by_radius(&mut self, radii: &Buffer<T>) -> Result<()> {
        let Self { by_radius, order, narrow_keys, wide_keys, sorter, .. } = self;
        match size_of::<T>() {
            4 => sort_bits(sorter, radii, narrow_keys, order),
            _ => sort_bits(sorter, radii, wide_keys, order),
        }?;
        let bits = radii.len().ilog2();
        by_radius.resize_with(bits as usize / BLOCK_BITS, || Buffer::new(radii.device()));
        for (sorted_indices, level) in by_radius.iter_mut().zip(1..) {
            // The sort is stable, so sorting this order by block keeps each block in order of radius.
            sorted_indices.copy_from(order)?;
            sorter.sort_keys(sorted_indices, level * BLOCK_BITS as u32..bits + 1)?;
        }
        Ok(())
    }
}

/// The order of values that are not negative, which is that of their bits. `K` is as large as `T`.
fn sort_bits<T: Real, K: SortKey>(
    sorter: &mut Sorter,
    values: &Buffer<T>,
    keys: &mut Buffer<K>,
    order: &mut Buffer<u32>,
) -> Result<()> {
    assert_eq!(size_of::<K>(), size_of::<T>());
    // SAFETY: the view has the size and alignment of the values, and is only read, while they are borrowed.
    keys.copy_from(&unsafe { Buffer::lent(values.device(), values.as_ptr().cast::<K>().cast_mut(), values.len()) })?;
    sorter.sort_with_order(keys, order, 0..8 * size_of::<K>() as u32)
}
