// Reads positions in any of the layouts that `Positions` accepts.
#pragma once
#include "nearkin/prelude.cuh"

namespace nearkin {

// Mirrors `StridedPositions` in positions.rs.
template <class T>
struct StridedPositions {
    const T* axes[3];  // null beyond the last dimension
    u64 stride;        // in elements
    u64 count;

    // Axes beyond the last dimension read as zero.
    __device__ T at(u64 particle, int axis) const { return axes[axis] ? axes[axis][particle * stride] : T(0); }
};

// Records a coordinate that is NaN or infinite. Mirrors `non_finite_fault` in positions.rs.
template <class T>
__device__ inline bool check_finite(T coordinate, u64 particle, u64* fault) {
    if (isfinite(coordinate)) return true;
    record_fault(fault, coordinate != coordinate ? 0 : 1, particle);
    return false;
}

}  // namespace nearkin
