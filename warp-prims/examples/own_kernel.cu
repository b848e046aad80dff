#include "nearkin/block.cuh"

using namespace nearkin;

// Sums the masses in a set of ranges, and counts the heavy ones among them.
//
// Launch: one thread per range, in blocks of whole warps.
// Writes: one total and one count for each block.
//
// The ranges differ widely in length, so a loop in each thread would leave most lanes idle. Expanding them gives every
// lane a particle in every round, and neighboring lanes read neighboring memory.
__global__ void weigh(const uint2* ranges, u32 num_ranges, const float* masses, float heavy, float* totals,
                      u32* counts) {
    __shared__ BlockScratch<float> mass_scratch;
    __shared__ BlockScratch<u32> count_scratch;

    // A thread without a range stays, with an empty one: every lane must take part.
    const uint2 range = thread_in_grid() < num_ranges ? ranges[thread_in_grid()] : make_uint2(0, 0);
    RangeExpander particles(range.x, range.y);
    float total = 0;
    u32 heavy_in_warp = 0;
    while (!particles.done()) {
        u32 index;
        const float mass = particles.next(index) ? masses[index] : 0;
        total += mass;
        heavy_in_warp += warp_count(mass > heavy);
    }

    total = block_reduce(total, Sum{}, mass_scratch);
    const u32 count = block_reduce(lane_index() == 0 ? heavy_in_warp : 0, Sum{}, count_scratch);
    if (threadIdx.x == 0) {
        totals[blockIdx.x] = total;
        counts[blockIdx.x] = count;
    }
}
