// Reads the caller's arrays.
#pragma once
#include "nearkin-octree/layout.cuh"
#include "nearkin/nbody/input/gpu.rs"

namespace nearkin {

template <class T>
__device__ inline Vec3<T> position_of(const StridedPositions<T>& positions, u64 i) {
    u64 at = i * positions.stride;
    return {__ldg(positions.axes[0] + at), __ldg(positions.axes[1] + at), __ldg(positions.axes[2] + at)};
}

}  // namespace nearkin
