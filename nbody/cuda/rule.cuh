// When a source cell is far enough from a target to act through a series, and the stack that a warp walks with.
#pragma once
#include "nearkin/cells.cuh"

namespace nearkin {

// The softening between two cells, as a series sees it.
template <Law LAW, class T>
struct Between {
    T series2;  // the squared Plummer length to expand with
    T doubt2;   // how far that of any pair may be from it
    T support;  // a series needs this much room between the particles

    __device__ static Between of(Softenings<T> a, Softenings<T> b) {
        T least2 = pair2<LAW>(a.least, b.least), largest2 = pair2<LAW>(a.largest, b.largest);
        if (LAW == PLUMMER) return {least2, 0, 0};
        if (IS_SPLINE<LAW>) return {0, 0, sqrt(largest2)};
        return {(least2 + largest2) / 2, (largest2 - least2) / 2, 0};
    }

    // The relative error in a pull that the doubt can cause, at the inverse of this softened distance.
    __device__ T error(T inverse) const { return LAW != PLUMMER ? T(1.5) * doubt2 * inverse * inverse : 0; }
};

template <Law LAW, class T>
__device__ inline Softenings<T> softenings_of(const Cells<T>& tree, u32 cell, T for_all) {
    return LAW == PLUMMER ? Softenings<T>{for_all, for_all} : tree.softenings[cell];
}

// Whether the high powers of a series stay in range at the inverse of this distance. See frame.rs.
__device__ inline bool is_in_range(float inverse) { return inverse <= 0x1p18f; }
__device__ inline bool is_in_range(double inverse) { return inverse <= 0x1p100; }

// A warp's depth-first stack of cells. It cannot overflow: as it fills, fewer cells leave it each round, down to one,
// and opening one at a time adds at most 7 for each level.
template <u32 CAPACITY>
struct CellStack {
    static constexpr u32 RESERVE = 7 * (MAX_DEPTH + 1);
    u32* entries;
    u32 top;

    // How many cells may be opened in the next round.
    __device__ u32 may_open() const { return max((i32(CAPACITY - RESERVE) - i32(top)) / 7, 1); }

    // All lanes must call it. `tag` is added to each child.
    template <class T>
    __device__ void push_children(bool opens, const Shape<T>& shape, u32 tag = 0) {
        if (!warp_any(opens)) return;
        u32 children = opens ? shape.children : 0, end = warp_inclusive_sum(children);
        u32* to = entries + top + end - children;
        __syncwarp();
#pragma unroll
        for (u32 k = 0; k < 8; k++)
            if (k < children) to[k] = (shape.first_child_or_count | tag) + k;
        top += shuffle(end, WARP_SIZE - 1);
        __syncwarp();
    }
};

}  // namespace nearkin
