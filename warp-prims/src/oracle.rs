//! The slow, obviously right version of each call. It shares no logic with the CPU and GPU paths.

use std::ops::Range;

use num_traits::{PrimInt, WrappingAdd, Zero};

use crate::scan::scalar::Reduction;

/// The indices of `keys` in stable order of their `bits`.
pub fn sort_order<K: PrimInt>(keys: &[K], bits: Range<u32>) -> Vec<u32> {
    let chosen = bits.fold(K::zero(), |mask, bit| mask | K::one() << bit as usize);
    let mut order: Vec<u32> = (0..keys.len() as u32).collect();
    order.sort_by_key(|&i| keys[i as usize] & chosen);
    order
}

/// `source[indices[i]]` for each `i`, or `None` if an index is out of range.
pub fn gather<V: Copy>(source: &[V], indices: &[u32]) -> Option<Vec<V>> {
    indices.iter().map(|&index| source.get(index as usize).copied()).collect()
}

/// The array with `source[i]` at `indices[i]`, or `None` if that leaves an entry unset.
pub fn scatter<V: Copy>(source: &[V], indices: &[u32]) -> Option<Vec<V>> {
    let mut out = vec![None; source.len()];
    for (&value, &index) in source.iter().zip(indices) {
        *out.get_mut(index as usize)? = Some(value);
    }
    out.into_iter().collect()
}

/// The wrapping sum of `values[..=i]` for each `i`.
pub fn inclusive_sum<T: Copy + Zero + WrappingAdd>(values: &[T]) -> Vec<T> {
    let mut sums = values.to_vec();
    for i in 1..sums.len() {
        sums[i] = sums[i - 1].wrapping_add(&values[i]);
    }
    sums
}

/// The wrapping sum of `values[..i]` for each `i`.
pub fn exclusive_sum<T: Copy + Zero + WrappingAdd>(values: &[T]) -> Vec<T> {
    [T::zero()].into_iter().chain(inclusive_sum(values)).take(values.len()).collect()
}

/// The start of each row, and then the total.
pub fn offsets(counts: &[u32]) -> Vec<u64> {
    exclusive_sum(&counts.iter().map(|&count| u64::from(count)).chain([0]).collect::<Vec<_>>())
}

/// All values combined in float64.
pub fn reduce<T: Copy + Into<f64>>(values: &[T], reduction: Reduction) -> f64 {
    let values = values.iter().map(|&value| value.into());
    match reduction {
        Reduction::Sum => values.sum(),
        Reduction::Min => values.fold(f64::INFINITY, f64::min),
        Reduction::Max => values.fold(f64::NEG_INFINITY, f64::max),
    }
}

/// The values whose flag is not zero.
pub fn compact<V: Copy>(values: &[V], keep: &[u8]) -> Vec<V> {
    values.iter().zip(keep).filter(|&(_, &flag)| flag != 0).map(|(&value, _)| value).collect()
}
