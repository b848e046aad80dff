// Reductions and scans across a block, built on those of the warp.
//
// Every thread of the block must make each call together, and every thread gets its result. The block is
// one-dimensional and has whole warps, up to 1024 threads. Each call passes two barriers, the second after its last
// use of the scratch, so the next call may use the same scratch at once.
//
//     __shared__ BlockScratch<u32> scratch;
//     u32 total;
//     u32 before = block_exclusive_sum(count, scratch, &total);
#pragma once

#include "nearkin/warp.cuh"

namespace nearkin {

// Declare it __shared__. It needs no initial value.
template <class T>
struct BlockScratch {
    T of_warp[WARP_SIZE];
};

namespace detail {

// Takes each warp's total from its last lane. Lane k of every warp gets the totals of warps 0 to k, combined.
template <class T, class Op>
__device__ inline T scan_warp_totals(T total, Op op, BlockScratch<T>& scratch) {
    if (lane_index() == WARP_SIZE - 1) scratch.of_warp[warp_in_block()] = total;
    __syncthreads();
    const bool has_warp = lane_index() < blockDim.x / WARP_SIZE;
    const T of_warp = scratch.of_warp[has_warp ? lane_index() : 0];
    __syncthreads();
    return scan_back(of_warp, has_warp ? lane_index() : 0, op);
}

__device__ inline u32 last_warp() { return blockDim.x / WARP_SIZE - 1; }

}  // namespace detail

// The values of all threads, combined. `op` must commute.
template <class T, class Op>
__device__ inline T block_reduce(T value, Op op, BlockScratch<T>& scratch) {
    return shuffle(detail::scan_warp_totals(warp_reduce(value, op), op, scratch), detail::last_warp());
}

// The values of thread 0 up to the caller, combined in order. `total`, if given, gets those of the whole block.
template <class T, class Op>
__device__ inline T block_inclusive_scan(T value, Op op, BlockScratch<T>& scratch, T* total = nullptr) {
    const T in_warp = warp_inclusive_scan(value, op);
    const T warps = detail::scan_warp_totals(in_warp, op, scratch);
    if (total) *total = shuffle(warps, detail::last_warp());
    return warp_in_block() == 0 ? in_warp : op(shuffle(warps, warp_in_block() - 1), in_warp);
}

// The values of the threads before the caller, combined in order. Thread 0 gets `identity`.
template <class T, class Op>
__device__ inline T block_exclusive_scan(T value, Op op, T identity, BlockScratch<T>& scratch, T* total = nullptr) {
    const T in_warp = warp_inclusive_scan(value, op);
    const T warps = detail::scan_warp_totals(in_warp, op, scratch);
    if (total) *total = shuffle(warps, detail::last_warp());
    const T before_warp = warp_in_block() == 0 ? identity : shuffle(warps, warp_in_block() - 1);
    const T before_lane = shuffle_up(in_warp, 1);
    return lane_index() == 0 ? before_warp : op(before_warp, before_lane);
}

template <class T>
__device__ inline T block_inclusive_sum(T value, BlockScratch<T>& scratch, T* total = nullptr) {
    return block_inclusive_scan(value, Sum{}, scratch, total);
}

template <class T>
__device__ inline T block_exclusive_sum(T value, BlockScratch<T>& scratch, T* total = nullptr) {
    return block_exclusive_scan(value, Sum{}, T{}, scratch, total);
}

}  // namespace nearkin
