#include "nearkin/prelude.cuh"

// Mirrors physics.rs. The rates have the same layout.
struct Gas {
    float velocity[3], energy;
};

// One kick and one drift of a leapfrog.
//
// Launch:   one thread per particle, any block size, no shared memory.
// Requires: `count` entries in each array, and three numbers in each position.
// Writes:   `midstep` after the kick, `positions` after the drift, and in `gas` an estimate for the drift's end.
// Oracle:   the CPU's branch of Fluid::advance.
__global__ void advance(nearkin::u32 count, float kick, float drift, const Gas* rates, Gas* midstep, Gas* gas,
                        float* positions) {
    nearkin::u64 i = nearkin::thread_in_grid();
    if (i >= count) return;
    for (int k = 0; k < 3; k++) {
        midstep[i].velocity[k] += kick * rates[i].velocity[k];
        gas[i].velocity[k] = midstep[i].velocity[k] + 0.5f * drift * rates[i].velocity[k];
        positions[3 * i + k] += drift * midstep[i].velocity[k];
    }
    midstep[i].energy += kick * rates[i].energy;
    gas[i].energy = midstep[i].energy + 0.5f * drift * rates[i].energy;
}
