// Correct kernels whose results depend on threads and blocks being scheduled properly.
#include "nearkin/prelude.cuh"
using namespace nearkin;

template <u32 THREADS>
__device__ u32 block_sum(u32 value) {
    __shared__ u32 warp_sums[THREADS / WARP_SIZE];
    for (u32 step = 16; step > 0; step /= 2) value += __shfl_xor_sync(FULL_WARP, value, step);
    if (lane_index() == 0) warp_sums[warp_in_block()] = value;
    __syncthreads();
    u32 sum = 0;
    for (u32 warp_sum : warp_sums) sum += warp_sum;
    return sum;
}

// Each block waits for the running total of the one before it. `totals` start as zero, and every sum is positive.
template <u32 THREADS>
__global__ void __launch_bounds__(THREADS) chained_sum(const u32* __restrict__ values, u32* totals, u32* waits) {
    const u32 sum = block_sum<THREADS>(values[thread_in_grid()]);
    if (threadIdx.x > 0) return;
    u32 before = 0;
    while (blockIdx.x > 0 && (before = load_relaxed(&totals[blockIdx.x - 1])) == 0) atomicAdd(waits, 1u);
    store_relaxed(&totals[blockIdx.x], before + sum);
}

// Passes values round the block, through static and dynamic shared memory in turn.
__global__ void rotate(u32* out, u32 steps) {
    __shared__ u32 fixed[1024];
    u32* sized = dynamic_shared<u32>();
    const u32 next = (threadIdx.x + 1) % blockDim.x;
    sized[threadIdx.x] = thread_in_grid();
    for (u32 step = 0; step < steps; step += 2) {
        __syncthreads();
        fixed[threadIdx.x] = sized[next];
        __syncthreads();
        sized[threadIdx.x] = fixed[next];
    }
    out[thread_in_grid()] = sized[threadIdx.x];
}

__global__ void arrival_order(u32* next, u32* order) { order[atomicAdd(next, 1u)] = thread_in_grid(); }

__global__ void odd_threads_leave(u32* out) {
    if (threadIdx.x % 2) return;
    const u32 lanes = __ballot_sync(FULL_WARP, true);
    __syncthreads();
    out[threadIdx.x / 2] = lanes;
}

// The halves of a warp do different amounts of work under their own masks, and then meet.
__global__ void halves_diverge(u32* out) {
    const bool low = lane_index() < 16;
    u32 value = lane_index();
    for (u32 k = 0; k < (low ? 1 : 5); k++) value = __shfl_xor_sync(low ? 0xffffu : 0xffff0000u, value, 1);
    out[lane_index()] = __shfl_xor_sync(FULL_WARP, value, 16);
}

__global__ void count_under_lock(u32* lock, volatile u32* count) {
    while (atomicCAS(lock, 0u, 1u) != 0) continue;
    __threadfence();
    const u32 before = *count;
    __nanosleep(1);
    *count = before + 1;
    __threadfence();
    atomicExch(lock, 0u);
}

// Warp w waits, on a volatile word alone, until the warps after it are done.
__global__ void count_down(volatile u32* turn) {
    if (lane_index() > 0) return;
    while (*turn != warp_in_block() + 1) continue;
    *turn = warp_in_block();
}

__global__ void architecture(u32* out) { *out = __CUDA_ARCH__; }
