// The tree that the multipole method walks. Its records are declared in tree/gpu/nodes.rs.
//
// It is the octree without its empty nodes, and with small sibling leaves joined, so that most leaves fill over half
// the bucket. The root is node 0, levels follow each other, and siblings are adjacent. Nodes with children also have an
// inner index, in the same order. A leaf's particles are cut into groups of at most 32, which makes one group unless
// they all but coincide. Below the octree's levels may lie those that divide its piles: see particles/piles.rs.
#pragma once
#include "nearkin-nbody/tree/gpu/nodes.rs"
#include "nearkin-nbody/tree/series.cuh"
#include "nearkin-octree/layout.cuh"
#include "nearkin/warp.cuh"

namespace nearkin {

constexpr u32 OCTREE_DEPTH = 21;
constexpr u32 WARPS = THREADS / WARP_SIZE;
constexpr u32 NONE = ~0u;

// What a walk reads of a source, beside its center.
template <class T>
struct alignas(16) NodeShape {
    T radius;  // no particle is farther from the center
    T spread;  // the mass-weighted P-norm of their distances
    u32 first_child_or_count, children;
};

static_assert(sizeof(NodeShape<float>) == 16 && sizeof(NodeShape<double>) == 32,
              "the host allocates four values for each");

template <class T>
__device__ inline Softenings<T> one_softening(T softening) {
    return {softening, softening, softening, 0};
}

template <class T>
struct NodeArgs {
    NodeArgs_FIELDS;

    __device__ u32 count_of(LeafGroup group) const {
        Node node = load_record(nodes + group.node);
        return min(node.begin + node.count - group.begin, WARP_SIZE);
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
