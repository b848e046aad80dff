// Which targets an audit checks.
#pragma once
#include "nearkin-nbody/audit.rs"

namespace nearkin {

// As `sampled_index` of audit.rs. With as many samples as targets, it is the sample itself.
__device__ inline u32 sampled_index(u32 sample, u32 count, u64 targets) {
    u32 start = sample * targets / count, end = (sample + 1) * targets / count;
    return start + ((sample + 1) * SCRAMBLER >> 8) % (end - start);
}

}  // namespace nearkin
