// How the blocks of one launch take turns, without assuming that they all run at once.
//
// A block may wait only for work with a lower ticket: whoever holds that ticket is already running.
#pragma once

#include "nearkin/block.cuh"

namespace nearkin {

// The next number from `counter`, for all threads of the block. It is also a barrier.
__device__ inline u32 take_ticket(u32* counter) {
    __shared__ u32 ticket;
    __syncthreads();
    if (threadIdx.x == 0) ticket = atomicAdd(counter, 1u);
    __syncthreads();
    return ticket;
}

// As take_ticket, where each block takes exactly one. The last sets `counter` back to zero for the next launch.
__device__ inline u32 take_only_ticket(u32* counter) {
    const u32 ticket = take_ticket(counter);
    if (ticket == gridDim.x - 1 && threadIdx.x == 0) store_relaxed(counter, 0u);
    return ticket;
}

// True in the block that gets here last, which then sees all that the others wrote before.
__device__ inline bool is_last_to_arrive(u32* counter) {
    __threadfence();
    const bool is_last = take_only_ticket(counter) == gridDim.x - 1;
    if (is_last) __threadfence();
    return is_last;
}

// A tile tells later tiles its own total, and then the total up to and including itself (Merrill and Garland 2016,
// "Single-pass parallel prefix scan with decoupled look-back"). Its descriptor holds 32 bits of that beside a tag, so
// one load gets both. Each use of the same descriptors has a higher epoch, in which older ones read as not yet written.
struct TileDescriptor {
    u64 word;

    __device__ static TileDescriptor own(u32 epoch, u32 value) { return {u64(2 * epoch) << 32 | value}; }
    __device__ static TileDescriptor running(u32 epoch, u32 value) { return {u64(2 * epoch + 1) << 32 | value}; }
    __device__ static TileDescriptor read(const TileDescriptor* from) { return {load_relaxed(&from->word)}; }
    __device__ void write(TileDescriptor* to) const { store_relaxed(&to->word, word); }

    __device__ u32 tag() const { return u32(word >> 32); }
    __device__ u32 value() const { return u32(word); }
    __device__ bool is_from(u32 epoch) const { return tag() >= 2 * epoch; }
    __device__ bool is_running() const { return tag() & 1; }
};

}  // namespace nearkin
