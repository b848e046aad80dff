// Broken kernels. Each takes a buffer of 32 words and a number.
// They are static so that NVRTC generates code only for the one that is asked for.
#include "nearkin/prelude.cuh"
using namespace nearkin;

static __global__ void caller_outside_mask(u32* out, i32) { out[0] = __ballot_sync(FULL_WARP >> 1, true); }

static __global__ void masks_differ(u32*, i32) { __syncwarp(lane_index() == 0 ? 3u : FULL_WARP); }

static __global__ void operations_differ(u32* out, i32) {
    out[lane_index()] = lane_index() < 16 ? __ballot_sync(FULL_WARP, true) : __shfl_sync(FULL_WARP, 1u, 0);
}

static __global__ void shuffle_from_outside(u32* out, i32) {
    out[lane_index()] = __shfl_sync(lane_index() < 16 ? 0xffffu : 0xffff0000u, 1u, 20);
}

static __global__ void shuffle_from_exited(u32* out, i32) {
    if (lane_index() < 20) out[lane_index()] = __shfl_down_sync(FULL_WARP, 1u, 1);
}

static __global__ void shuffle_of_width(u32* out, i32 width) {
    out[lane_index()] = __shfl_sync(FULL_WARP, 1u, 0, width);
}

static __global__ void barrier_in_branch(u32*, i32) {
    if (lane_index() < 16) __syncthreads();
    __syncwarp();
}

static __global__ void two_barriers(u32*, i32) {
    if (warp_in_block() == 0) {
        __syncthreads();
    } else {
        __syncthreads();
    }
}

static __global__ void spin(u32* flag, i32) {
    while (__all_sync(FULL_WARP, load_relaxed(flag) == 0)) continue;
}

static __global__ void spin_beside_barrier(u32* flag, i32) {
    while (threadIdx.x == 0 && load_relaxed(flag) == 0) continue;
    __syncthreads();
    store_relaxed(flag, 1);
}

static __global__ void endless(volatile u32* out, i32) {
    while (out[0] == 0) out[1] = 1;
}

static __global__ void write_at(u32* out, i32 index) {
    if (blockIdx.x == 2 && threadIdx.x == 37) out[index] = 1;
}

static __global__ void read_at(u32* words, i32 index) { words[0] = words[index]; }

static __global__ void add_at(u32* words, i32 index) { atomicAdd(&words[index], 1u); }

static __global__ void copy_bytes(u32* words, i32 bytes) { memcpy(words + 16, words, bytes); }

struct Wide {
    u32 words[12];
};

__device__ __noinline__ Wide make_wide(u32 word) { return {{word, word, word, word, word, word}}; }

static __global__ void write_returned_struct(Wide* out, i32 index) { out[index] = make_wide(threadIdx.x); }

static __global__ void read_vector_at(u32* words, i32 index) {
    const uint4 vector = *reinterpret_cast<uint4*>(words + index);
    words[31] = vector.x + vector.w;
}

static __global__ void write_vector_at(u32* words, i32 index) {
    *reinterpret_cast<uint4*>(words + index) = make_uint4(1, 2, 3, 4);
}

static __global__ void index_shared(u32* out, i32 index) {
    __shared__ u32 first[32], second[32];
    first[index] = second[lane_index()] = 1;
    __syncwarp();
    out[0] = first[lane_index()] + second[0];
}

static __global__ void index_dynamic_shared(u32*, i32 index) { dynamic_shared<u32>()[index] = 1; }

static __global__ void index_local(u32* out, i32 index) {
    u32 local[4] = {};
    local[index] = 1;
    out[0] = local[out[1]];
}

static __global__ void divide(u32* out, i32 by) { out[0] = 100 / by; }

static __global__ void divide_lowest(i32* out, i32 by) { out[0] = (out[1] - 0x7fffffff - 1) / by; }

static __global__ void square(i32* out, i32 value) { out[0] = value * value; }

static __global__ void shift(u32* out, i32 by) { out[0] = 1u << by; }

__device__ __noinline__ u32 descend(volatile u32* word, i32 depth) {
    return depth ? descend(word, depth - 1) ^ *word : 0;
}

static __global__ void recurse(u32* out, i32 depth) { out[0] = descend(out + 1, depth); }

// The rest run to their end, and leave wrong results.

static __global__ void read_fresh_shared(u32* out, i32 index) {
    __shared__ u32 fixed[2];
    out[2 * blockIdx.x] = fixed[index];
    out[2 * blockIdx.x + 1] = dynamic_shared<u32>()[index];
    fixed[index] = dynamic_shared<u32>()[index] = 0;
    __syncthreads();
}

// Each thread reads what the one `distance` away wrote, with no barrier between.
static __global__ void forget_to_sync(u32* stale_reads, i32 distance) {
    __shared__ u32 words[64];
    words[threadIdx.x] = 0;
    __syncthreads();
    words[threadIdx.x] = 1;
    if (distance >= 32) __syncwarp();
    if (words[threadIdx.x ^ distance] == 0) atomicAdd(&stale_reads[threadIdx.x & distance ? 0 : 1], 1u);
}

// These two are correct.

struct Padded {
    u8 small;
    u64 large;
};

static __global__ void copy_padded(Padded* items, i32 index) {
    items[index].small = 0x7b;
    items[index].large = 0x7b7b7b7b7b7b7b7b;
    __syncthreads();
    items[1] = items[0];
}

static __global__ void load_and_ignore(u32* words, i32 index) {
#ifdef NEARKIN_EMULATED
    words[0] = ::emulator::load_unwritten(words + index);
#endif
}
