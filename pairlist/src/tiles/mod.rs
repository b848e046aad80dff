//! What forces, sums, prunes and the export share: inputs and sums by slot, and the loops over tiles.

pub(crate) mod cpu;
pub(crate) mod gpu;

use nearkin_kernels::{Buffer, Result, scratch};
use nearkin_nbr_search::function::FieldArray;

use self::cpu::sums::TaskSums;
use self::gpu::SlotSums;

scratch! {
    /// Where forces and pair functions are added up, before they are put in the caller's order.
    #[derive(Debug)]
    pub(crate) struct ListSums<T> {
        pub on_cpu: TaskSums<T> = TaskSums::default(),
        pub on_gpu: SlotSums<T>,
    }
}

/// Sizes `records`, and fills it with a record for each slot of `order`: its atom's entries of the arrays, end to end.
pub(crate) fn arrange(order: &Buffer<u32>, arrays: &[FieldArray], records: &mut Buffer<u32>) -> Result<()> {
    let words: usize = arrays.iter().map(|array| array.width).sum();
    records.resize_for_overwrite(order.len().saturating_mul(words))?;
    if order.device().is_cpu() {
        cpu::arrange(order.as_slice()?, arrays, words, records)
    } else {
        gpu::arrange(order, arrays, words, records)
    }
}
