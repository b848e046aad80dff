//! What the CPU's loops share. They run on the current rayon pool, with SIMD chosen at run time.

pub(crate) mod hits;
pub(crate) mod select;
pub(crate) mod simd;
pub(crate) mod sums;
pub(crate) mod tasks;

use nearkin_kernels::host::DisjointSlice;
use nearkin_kernels::{Buffer, Result};
use nearkin_nbr_search::function::FieldArray;

use self::tasks::for_slots;

pub(super) fn arrange(order: &[u32], arrays: &[FieldArray], words: usize, records: &mut Buffer<u32>) -> Result<()> {
    if words == 0 {
        return Ok(());
    }
    let records = DisjointSlice::new(records.as_mut_slice()?);
    for_slots(order.len(), &|slots| {
        // SAFETY: the tasks' ranges do not overlap.
        let records = unsafe { records.part(slots.start * words..slots.end * words) };
        let mut first_word = 0;
        for &FieldArray { words: array, width } in arrays {
            let array = array.on_host().unwrap_or(&[]);
            for (record, &atom) in records.chunks_exact_mut(words).zip(&order[slots.clone()]) {
                let (from, to) = (&array[atom as usize * width..][..width], &mut record[first_word..][..width]);
                // A width that the compiler knows makes the copy a move.
                match width {
                    1 => to[..1].copy_from_slice(from),
                    2 => to[..2].copy_from_slice(from),
                    4 => to[..4].copy_from_slice(from),
                    _ => to.copy_from_slice(from),
                }
            }
            first_word += width;
        }
    });
    Ok(())
}
