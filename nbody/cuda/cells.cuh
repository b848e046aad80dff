// The tree that the multipole method walks. Mirrors gpu/cells.rs.
//
// It is the octree without its empty nodes, and with small sibling leaves joined, so that most leaves fill over half
// the bucket. The root is cell 0, levels follow each other, and siblings are adjacent. Cells with children also have an
// inner index, in the same order. A leaf's particles are cut into groups of at most 32, which makes one group unless
// they all but coincide. Below the octree's levels may lie those that divide its piles: see piles.rs.
#pragma once
#include "nearkin/law.cuh"
#include "nearkin/series.cuh"

namespace nearkin {

// Mirrors gpu/tuning.rs.
constexpr u32 THREADS = 128, OCTREE_DEPTH = 21, MAX_DEPTH = 31;
constexpr u32 WARPS = THREADS / WARP_SIZE;
constexpr u32 NONE = ~0u;

struct alignas(16) Cell {
    u32 begin, count;  // of its particles
    u32 first_child, children;
};

struct alignas(8) Group {
    u32 cell, begin;
};

// What a walk reads of a source, beside its center.
template <class T>
struct alignas(16) Shape {
    T radius;  // no particle is farther from the center
    T spread;  // the mass-weighted P-norm of their distances
    u32 first_child_or_count, children;
};

// A target's tight box.
template <class T>
struct alignas(16) Extent {
    Vec3<T> middle;
    T reach;  // no particle is farther from the middle
    Vec3<T> half;
    T unused;
};

template <class T>
struct alignas(16) Softenings {
    T least, largest, mean;  // as law.cuh stores them; the mean is by mass
    T unused;

    __device__ static Softenings all(T softening) { return {softening, softening, softening, 0}; }
};

struct alignas(8) Ids {
    u32 least, largest;
};

template <class T>
struct Cells {
    Cloud<T> cloud;
    Cell* cells;
    u32* parents;      // of each cell, as an inner index; NONE for the root
    u32* inner_cells;  // from an inner index to its cell
    Group* groups;
    // The upward pass fills these, for each cell.
    Body<T>* centers;  // of mass
    Shape<T>* shapes;
    Extent<T>* extents;
    Softenings<T>* softenings;  // null where one length serves all
    Ids* ids;                   // null unless the sources have piles
    Quad<T>* moments;           // planes of `cell_count`
    u32* skips;                 // the next cell depth-first that is not below this one, or NONE
    u32* weakest;               // the bits of a float: the least acceleration expected in the cell
    u32 cell_count, inner_count, group_count, unused;

    __device__ u32 count_of(Group group) const {
        Cell cell = load_record(cells + group.cell);
        return min(cell.begin + cell.count - group.begin, WARP_SIZE);
    }
};

// Combines the values of each aligned team of LANES lanes. All 32 lanes must call it, and each gets its team's result.
template <u32 LANES, class V, class Op>
__device__ inline V team_reduce(V value, Op op) {
#pragma unroll
    for (u32 step = 1; step < LANES; step *= 2) value = op(value, shuffle_xor(value, step));
    return value;
}

template <int N, class T>
__device__ inline T power(T value) {
    if constexpr (N == 1)
        return value;
    else
        return N % 2 ? value * power<N / 2>(value * value) : power<N / 2>(value * value);
}

}  // namespace nearkin
