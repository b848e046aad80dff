//! What the launches of a `TileLoop` share, and those of `order.cu` before and after one.

use nearkin_kernels::data::FaultSlot;
use nearkin_kernels::source::Ptr;
use nearkin_kernels::{Arg, Buffer, Grid, Header, Pod, Program, Real, Result, WARP_SIZE, header, program, scratch};
use nearkin_nbr_search::function::FieldArray;

use crate::state::ListState;
use crate::state::gpu::{LIST_HEADER, PairListArgs};

pub(crate) const ENTRIES_HEADER: Header = header!("tiles/entries.cuh", LIST_HEADER);
const SUMS_HEADER: Header = header!("tiles/sums.cuh", LIST_HEADER);
pub(crate) const LOOP_HEADER: Header = header!("tiles/loop.cuh", SUMS_HEADER, ENTRIES_HEADER);

static ORDER: Program = program!("tiles/order.cu", SUMS_HEADER);

pub(super) fn arrange(
    order: &Buffer<u32>,
    arrays: &[FieldArray],
    words: usize,
    records: &mut Buffer<u32>,
) -> Result<()> {
    let (slots, mut first_word) = (order.len(), 0);
    for array in arrays {
        let (from, width) = (array.words.const_ptr(), array.width as u32);
        let args: &[&dyn Arg] = &[order, &(slots as u32), &from, &width, records, &(words as u32), &first_word];
        // SAFETY: the array has an entry for each atom on this device, and `records` has `words` for each slot.
        unsafe { order.device().launch(&ORDER, "arrange", Grid::per_item(slots), args)? };
        first_word += width;
    }
    Ok(())
}

/// The grid of a tile loop that claims its entries, with this many `blocks` on each multiprocessor.
pub(crate) fn loop_grid<T: Real>(state: &ListState<T>, blocks: usize) -> Grid {
    state.device.strided_grid(state.tiles.entries.capacity() * WARP_SIZE, WARP_SIZE as u32, blocks)
}

scratch! {
    #[derive(Debug)]
    pub(crate) struct SlotSums<T> {
        /// A `SumRow` of `sums.cuh` for each slot.
        pub rows: Buffer<T>,
        /// One number: the first entry that no warp has claimed.
        pub next_entry: Buffer<u32>,
    }
}

impl<T: Real> SlotSums<T> {
    pub fn make_room(&mut self, state: &ListState<T>, outputs: usize) -> Result<()> {
        self.next_entry.resize_for_overwrite(1)?;
        self.rows.resize_for_overwrite(state.atoms.padded() * if outputs == 3 { 4 } else { outputs })
    }

    /// Puts the sums in the caller's order. If they are forces, one that is not finite is a fault with the code `bad_force`.
    ///
    /// # Safety
    /// A tile loop has left rows of the size of `R`, and `out` has one for each atom and the slot `fault`.
    pub unsafe fn collect<R: Pod>(
        &self,
        state: &ListState<T>,
        bad_force: Option<u8>,
        out: &mut Buffer<R>,
        fault: Ptr<FaultSlot>,
    ) -> Result<()> {
        let entry =
            format!("collect<{}, {}, {}>", T::CUDA_NAME, size_of::<R>() / size_of::<T>(), bad_force.unwrap_or(0));
        let args: &[&dyn Arg] = &[&PairListArgs::of(state), &self.rows, out, &fault, &self.next_entry];
        // SAFETY: the caller's promise.
        unsafe { state.device.launch(&ORDER, &entry, Grid::per_item(state.atoms.count).starting_early(), args) }
    }
}
