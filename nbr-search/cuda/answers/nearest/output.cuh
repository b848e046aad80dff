// The counts and starts of the nearest.
#pragma once
#include "nearkin-nbr-search/answers/lists/rows.cuh"
#include "nearkin-nbr-search/answers/nearest/gpu.rs"

namespace nearkin {

// The rounds that each image adds to the limit of a search.
constexpr u32 ROUNDS_FOR_IMAGE = 8;

// Ends the rows of the lanes that are done, which have `found` entries. All lanes call it.
template <class T>
__device__ inline void finish_rows(const SearchArgs<T>& search, const NearestArgs<T>& nearest, bool is_done, u32 row,
                                   u32 found) {
    if (is_done && found < nearest.k && nearest.kth) nearest.kth[row] = infinity<T>();
    if (is_done && found < nearest.k && !nearest.kth) nearest.rows.counts[row] = found;
    if (!nearest.kth) record_counts(search, is_done ? found : 0);
}

}  // namespace nearkin
