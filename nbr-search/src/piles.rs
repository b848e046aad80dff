//! What a search needs to take a pile, a node with many particles at one position, as a whole.
//!
//! A pile's particles are equally far from any target, and their labels ascend. So one distance settles all their
//! pairs, and bisection finds the labels that a target leaves out.

use nearkin_kernels::{Buffer, Device, Real, Result};
use nearkin_warp_prims::{SortKey, Sorter};

use crate::plan::{Plan, SourceRadii};
use crate::{Method, cpu, gpu};

/// A pile has more particles than this. Mirrors `pile.cuh`.
pub(crate) const LEAST_PILE: usize = 128;
/// Piles are looked for once they hold this many pairs for each particle of the search.
const PAIRS_PER_PARTICLE: u64 = 32;
/// The blocks of one level of [`Piles::by_radius`] have this many more bits than those of the last. Mirrors `pile.cuh`.
pub(crate) const BLOCK_BITS: usize = 3;
pub(crate) const MOST_LEVELS: usize = 10;

#[derive(Debug)]
pub(crate) struct Piles<T> {
    /// Whether the rest is that of the current query.
    pub are_in_use: bool,
    /// For each node, one if wrapping has brought different positions together in it. It is empty in open space.
    pub mixed: Buffer<T>,
    /// Where sources have radii: for blocks of 8, 64 and so on, the places of each block in order of radius.
    pub by_radius: Vec<Buffer<u32>>,
    marks: Buffer<T>,
    order: Buffer<u32>,
    keys: (Buffer<u32>, Buffer<u64>),
    sorter: Sorter,
}

impl<T: Real> Piles<T> {
    pub fn new(device: &Device) -> Self {
        Self {
            are_in_use: false,
            mixed: Buffer::new(device),
            by_radius: Vec::new(),
            marks: Buffer::new(device),
            order: Buffer::new(device),
            keys: (Buffer::new(device), Buffer::new(device)),
            sorter: Sorter::new(device),
        }
    }

    /// Puts the piles to use, if there are enough of them. `radii` were prepared for `plan`. It does not wait.
    pub fn prepare<const D: usize>(&mut self, plan: &Plan<T, D>, radii: &SourceRadii<T>) -> Result<()> {
        let count = plan.sources.len();
        let Some(tree) = plan.sources.tree().filter(|_| plan.method == Method::Tree) else { return Ok(()) };
        if tree.coincident_pairs() <= PAIRS_PER_PARTICLE * count as u64 {
            return Ok(());
        }
        self.mixed.truncate(0);
        if plan.space.is_periodic() {
            self.marks.resize_for_overwrite(count)?;
            match self.marks.device().is_cpu() {
                true => cpu::pile::mark_mixed(plan.sources, &mut self.marks),
                // SAFETY: the particles have a tree, and there is a mark for each.
                false => unsafe { gpu::ingest::mark_mixed(plan, &mut self.marks) },
            }?;
            tree.largest_in_nodes(&self.marks, &mut self.mixed)?;
        }
        if plan.has_source_radii() {
            self.order_by_radius(&radii.by_place)?;
        }
        self.are_in_use = true;
        Ok(())
    }

    fn order_by_radius(&mut self, radii: &Buffer<T>) -> Result<()> {
        let Self { by_radius, order, keys, sorter, .. } = self;
        match size_of::<T>() {
            4 => sort_bits(sorter, radii, &mut keys.0, order),
            _ => sort_bits(sorter, radii, &mut keys.1, order),
        }?;
        let bits = radii.len().ilog2();
        by_radius.resize_with(bits as usize / BLOCK_BITS, || Buffer::new(radii.device()));
        for (places, level) in by_radius.iter_mut().zip(1..) {
            // The sort is stable, so sorting the places by block keeps each block in order of radius.
            places.copy_from(order)?;
            sorter.sort_keys(places, level * BLOCK_BITS as u32..bits + 1)?;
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
