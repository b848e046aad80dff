// Which targets an audit checks, and what it says of each. Mirrors accuracy.rs.
#pragma once
#include "nearkin/prelude.cuh"

namespace nearkin {

struct Sample {
    double size, error;
};

// With as many samples as targets, each is its own place.
__device__ inline u32 sampled_place(u32 sample, u32 count, u64 targets) {
    u32 start = sample * targets / count, end = (sample + 1) * targets / count;
    return start + ((sample + 1) * 0x9e3779b1u >> 8) % (end - start);
}

}  // namespace nearkin
