// A finished list, for the kernels that go over it.
#pragma once
#include "nearkin-nbr-search/answers/lists/gpu/finished.rs"
#include "nearkin/warp.cuh"

namespace nearkin {

// Calls visit(row, slot, number) for each pair, where `number` is its index when the rows are laid end to end.
// Each warp takes `pairs_per_warp` pairs, so that rows of any length keep the device busy. All lanes call it.
template <class Visit>
__device__ inline void for_each_pair(const ListArgs& list, Visit visit) {
    u64 first = thread_in_grid() / WARP_SIZE * list.pairs_per_warp, end = min(first + list.pairs_per_warp, list.pairs);
    if (first >= list.pairs) return;

    // The last row that starts at or before a pair, by a search that narrows the range 32 times a step.
    auto row_of = [&](u64 number) {
        u32 low = 0;
        for (u32 width = list.rows; width > 1;) {
            width = (width + WARP_SIZE - 1) / WARP_SIZE;
            u64 row = low + u64(lane_index()) * width;
            low += (warp_count(row < list.rows && list.offsets[row] <= number) - 1) * width;
        }
        return low;
    };
    u32 row = row_of(first), last_row = row_of(end - 1);
    for (u64 number = first + lane_index(); number < end; number += WARP_SIZE) {
        for (u32 high = last_row; list.offsets[row + 1] <= number;) {
            u32 middle = row + (high - row + 1) / 2;
            if (list.offsets[middle] <= number) {
                row = middle;
            } else {
                high = middle - 1;
            }
        }
        visit(row, list.starts[row] + (number - list.offsets[row]), number);
    }
}

}  // namespace nearkin
