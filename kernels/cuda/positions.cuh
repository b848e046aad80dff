// Reads positions in any of the layouts that `Positions` accepts.
#pragma once
#include "nearkin-kernels/data/positions.rs"

namespace nearkin {

template <class T>
struct StridedPositions {
    StridedPositions_FIELDS;

    // Axes beyond the last dimension read as zero.
    __device__ T at(u64 particle, int axis) const { return axes[axis] ? axes[axis][particle * stride] : T(0); }
};

// Records a coordinate that is NaN or infinite. It is `non_finite_fault` of data/positions.rs.
template <class T>
__device__ inline bool check_finite(T coordinate, u64 particle, FaultSlot* fault) {
    if (isfinite(coordinate)) return true;
    record_fault(fault, coordinate != coordinate ? 0 : 1, particle);
    return false;
}

}  // namespace nearkin
