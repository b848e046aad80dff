// The particles of a tree that sorts them itself: gathering them, and giving crowded leaves finer keys.
#include "nearkin/curve.cuh"
#include "nearkin/positions.cuh"
#include "nearkin/tree.cuh"

using namespace nearkin;

// Launch: a thread for each particle.
// Writes: points[k], the position of particle order[k], tagged with that index.
template <class T>
__global__ void gather_points(StridedPositions<T> positions, const u32* __restrict__ order, Point<T>* points) {
    u64 k = thread_in_grid();
    if (k >= positions.count) return;
    u32 i = order[k];
    points[k] = {{positions.at(i, 0), positions.at(i, 1), positions.at(i, 2)}, i};
}

// Whether a leaf is over `crowd` particles that finer keys could tell apart. Mirrors cpu/particles.rs.
template <class T>
__device__ inline bool is_crowded(const NodeBox<T>& node, u32 crowd) {
    Box<T> box = node.box();
    bool has_extent = box.lo.x < box.hi.x || box.lo.y < box.hi.y || box.lo.z < box.hi.z;
    return node.count() != node.INTERNAL && node.count() > crowd && has_extent;
}

// Launch: a thread for each node.
// Writes: adds the square of each crowded leaf's count to `pairs`.
template <class T>
__global__ void measure_crowding(Tree<T> tree, u32 crowd, u64* pairs) {
    if (thread_in_grid() >= tree.node_count) return;
    NodeBox<T> node = load_record(tree.boxes + thread_in_grid());
    if (is_crowded(node, crowd)) atomicAdd(pairs, u64(node.count()) * node.count());
}

// Replaces each key by a short prefix that keeps its leaf's place, and then its key in the box of that leaf if that
// is crowded. The prefix is the leaf's path without the levels that do not branch or, with `index_levels`, an index.
//
// Launch: a thread for each particle.
// Oracle: cpu::particles::rekey, matched exactly.
template <class T, int D>
__global__ void rekey(Tree<T> tree, const Point<T>* __restrict__ points, u32 crowd, u32 index_levels,
                      const u16* __restrict__ table, u64* keys) {
    constexpr u32 LEVELS = KEY_LEVELS<u64, D>;
    u64 i = thread_in_grid();
    if (i >= tree.particle_count) return;

    u64 key = keys[i], prefix = 0;
    u32 node = 0, prefix_levels = 0;
    Link link = load_record(tree.links);
    for (u32 level = 1; level <= LEVELS && link.first_child; level++) {
        u32 digit = key >> D * (LEVELS - level) & ((1 << D) - 1), parent_count = link.count();
        node = link.first_child + digit;
        link = load_record(tree.links + node);
        if (link.count() < parent_count) prefix = prefix << D | digit, prefix_levels++;
    }

    NodeBox<T> leaf = load_record(tree.boxes + node);
    bool crowded = is_crowded(leaf, crowd);
    u64 tail = key << D * link.level & ((1ull << D * LEVELS) - 1);
    if (crowded) {
        CellGrid grid(convert<double>(leaf.lo.position), convert<double>(leaf.hi.position));
        tail = encode_key<u64, D>(convert<double>(load_record(points + i).position), grid, table);
    }
    if (index_levels) prefix = crowded ? link.begin : i, prefix_levels = index_levels;
    keys[i] = prefix << D * (LEVELS - prefix_levels) | tail >> D * prefix_levels;
}
