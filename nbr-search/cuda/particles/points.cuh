// A search's own copy of some points, and the range of the lengths between them.
#pragma once
#include "nearkin-nbr-search/particles/fault.rs"
#include "nearkin-nbr-search/particles/points.rs"
#include "nearkin-nbr-search/particles/range.rs"
#include "nearkin-octree/layout.cuh"
#include "nearkin/warp.cuh"

namespace nearkin {

// Lengths under TINY may underflow, and those over HUGE may overflow, in T or in the pair formula's squares.
template <class T>
constexpr double TINY_LENGTH = sizeof(T) == 4 ? 0x1p-120 : 0x1p-500;
template <class T>
constexpr double HUGE_LENGTH = 1 / TINY_LENGTH<T>;

// Whether a coordinate is so near zero that its difference from another may be too short to square in T.
template <class T>
__device__ inline bool is_tiny(T coordinate) {
    return coordinate != 0 && fabs(coordinate) < T(sizeof(T) == 4 ? TINY_IN_FLOAT32 : TINY_IN_FLOAT64);
}

struct Largest {
    Largest_FIELDS;

    __device__ void offer(u64 value) {
        if (~value < load_relaxed(&complement)) atomicMin(&complement, ~value);
    }
    __device__ u64 get() const { return ~complement; }
};

struct PointSetStatus {
    PointSetStatus_FIELDS;
};

// What brute force compares before it asks the pair formula: an integer for each axis.
//
// On a periodic axis that is the fractional coordinate in 32-bit fixed point, and on a Cartesian axis that wrapping
// leaves alone it is the coordinate as a float, in an encoding that orders like the value. Either way, a target's
// reach is one interval modulo 2^32, and a test is a subtraction and a comparison.
using Quantized = uint4;

__device__ inline u32 ordered_bits(double coordinate) {
    u32 bits = __float_as_uint(__fadd_rn(float(coordinate), 0));  // the sum makes both zeros one
    return bits >> 31 ? ~bits : bits | 1u << 31;
}

// `lattice` is null in open space. `image` is the one that wrapping took off on this axis.
template <class T>
__device__ inline u32 quantize(Vec3<T> position, int axis, const Lattice* lattice, i32 image) {
    if (lattice && lattice->inverse_height[axis] > 0)
        return __double2uint_rz((dot(lattice->dual[axis], convert<double>(position)) - image) * 0x1p32);
    return lattice && lattice->wrapped_axes[axis] > 0 ? 0 : ordered_bits(position[axis]);
}

template <class T>
struct PointSetArgs {
    PointSetArgs_FIELDS;
};

}  // namespace nearkin
