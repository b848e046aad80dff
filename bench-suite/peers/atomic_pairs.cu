// The classic symmetric direct sum: each pair once, with an atomic add for each component of its reaction.
//
// Launch:   one thread per body, in blocks of TILE threads.
// Requires: `accelerations` zeroed. A body is a position and a mass.
// Writes:   the Plummer-softened acceleration of each body, with G = 1.
//
// A block pairs its bodies with those before them, a tile at a time. Each thread starts at its own place in the tile,
// so that the atomics of a warp go to different addresses.
#include "nearkin/prelude.cuh"

using nearkin::u32;

constexpr u32 TILE = 256;

__device__ void add_atomically(float3& sum, float3 vector, float factor) {
    atomicAdd(&sum.x, vector.x * factor);
    atomicAdd(&sum.y, vector.y * factor);
    atomicAdd(&sum.z, vector.z * factor);
}

__global__ void atomic_pairs(const float4* bodies, u32 count, float softening2, float3* accelerations) {
    __shared__ float4 tile[TILE];
    // The blocks with the most work start first.
    const u32 i = (gridDim.x - 1 - blockIdx.x) * TILE + threadIdx.x;
    const float4 own = bodies[min(i, count - 1)];
    float3 sum = {0, 0, 0};
    for (u32 first = 0; first <= i - threadIdx.x; first += TILE) {
        __syncthreads();
        tile[threadIdx.x] = bodies[min(first + threadIdx.x, count - 1)];
        __syncthreads();
        for (u32 step = 0; step < TILE; step++) {
            const u32 place = (threadIdx.x + step) % TILE, j = first + place;
            if (j >= i || i >= count) continue;
            const float4 other = tile[place];
            const float3 d = {other.x - own.x, other.y - own.y, other.z - own.z};
            const float inverse = rsqrtf(d.x * d.x + d.y * d.y + d.z * d.z + softening2);
            const float cube = inverse * inverse * inverse, pull = other.w * cube;
            sum = {sum.x + pull * d.x, sum.y + pull * d.y, sum.z + pull * d.z};
            add_atomically(accelerations[j], d, -own.w * cube);
        }
    }
    if (i < count) add_atomically(accelerations[i], sum, 1);
}
