// The particles of a tree that sorts them itself: gathering them, and giving crowded leaves finer keys.
#include "nearkin-octree/build/crowding.rs"
#include "nearkin-octree/layout.cuh"
#include "nearkin-sfc/curve/key.cuh"
#include "nearkin/positions.cuh"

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

// Whether a leaf is over `limit` particles that finer keys could tell apart.
template <class T>
__device__ inline bool is_crowded(const NodeBox<T>& node, u32 limit) {
    Box<T> box = node.box();
    bool has_extent = box.lo.x < box.hi.x || box.lo.y < box.hi.y || box.lo.z < box.hi.z;
    return node.count() != INTERNAL_NODE && node.count() > limit && has_extent;
}

// The way from the root to the leaf of a key, or to the first node on it for which `goes_below(node, link)` is false.
template <int D>
struct Path {
    u32 node = 0;
    Link link;
    // Its digits without the levels that do not branch, and how many they are.
    u64 digits = 0;
    u32 levels = 0;

    template <class GoesBelow>
    __device__ Path(const Link* links, u64 key, GoesBelow goes_below) : link(load_record(links)) {
        constexpr u32 LEVELS = KEY_LEVELS<u64, D>;
        for (u32 level = 1; level <= LEVELS && link.first_child && goes_below(node, link); level++) {
            u32 digit = key >> D * (LEVELS - level) & ((1 << D) - 1), parent_count = link.count();
            node = link.first_child + digit;
            link = load_record(links + node);
            if (link.count() < parent_count) digits = digits << D | digit, levels++;
        }
    }
};

// Launch: a thread for each node.
// Writes: adds the square of the count of each leaf that is over `limit` to the sums.
// Oracle: build::cpu::crowding, matched exactly.
template <class T, int D>
__global__ void measure_crowding(Tree<T> tree, const u64* __restrict__ keys, u32 limit, CrowdingStatus* sums) {
    if (thread_in_grid() >= tree.node_count) return;
    NodeBox<T> node = load_record(tree.boxes + thread_in_grid());
    if (node.count() == INTERNAL_NODE || node.count() <= limit) return;
    u64 pairs = u64(node.count()) * node.count();
    atomicAdd(is_crowded(node, limit) ? &sums->pairs : &sums->coincident_pairs, pairs);
    if (!is_crowded(node, limit)) return;
    Path<D> path(tree.links, keys[node.first()], [](u32, Link) { return true; });
    if (2 * path.levels > KEY_LEVELS<u64, D>) atomicAdd(&sums->pairs_on_long_paths, pairs);
}

// Launch: a thread for each node.
// Writes: a one for each node with a leaf of over `limit` particles below it, or more levels than fit behind an index.
// Oracle: build::cpu::mark_above_subtrees, matched exactly for the nodes that have children.
template <int D>
__global__ void mark_above_subtrees(const Link* __restrict__ links, u32 node_count, const u64* __restrict__ keys,
                                    u32 limit, u32 index_levels, u8* is_above) {
    if (thread_in_grid() >= node_count) return;
    Link leaf = load_record(links + thread_in_grid());
    if (leaf.first_child || leaf.count() == 0) return;
    Path<D>(links, keys[leaf.begin], [&](u32 node, Link link) {
        bool is_too_high = leaf.count() > limit || leaf.level - link.level > KEY_LEVELS<u64, D> - index_levels;
        if (is_too_high) is_above[node] = 1;
        return is_too_high;
    });
}

// Replaces each key by a short prefix that keeps its leaf's rank, and then its key in the box of that leaf if that
// is crowded. The prefix is the leaf's path without the levels that do not branch or, with `index_levels`, the first
// index of the subtree that it is in.
//
// Launch: a thread for each particle.
// Oracle: build::cpu::rekey, matched exactly.
template <class T, int D>
__global__ void rekey(Tree<T> tree, const Point<T>* __restrict__ points, u32 limit, u32 index_levels,
                      const u8* __restrict__ is_above, const u16* __restrict__ table, u64* keys) {
    constexpr u32 LEVELS = KEY_LEVELS<u64, D>;
    u64 i = thread_in_grid();
    if (i >= tree.particle_count) return;

    Path<D> path(tree.links, keys[i], [&](u32 node, Link) { return !is_above || is_above[node]; });
    NodeBox<T> leaf = load_record(tree.boxes + path.node);
    bool crowded = is_crowded(leaf, limit);
    u64 tail = keys[i] << D * path.link.level & ((1ull << D * LEVELS) - 1);
    if (crowded) {
        CellGrid grid(convert<double>(leaf.lo.position), convert<double>(leaf.hi.position));
        tail = encode_key<u64, D>(convert<double>(load_record(points + i).position), grid, table);
    }
    u64 prefix = index_levels ? path.link.begin : path.digits;
    u32 prefix_levels = index_levels ? index_levels : path.levels;
    keys[i] = prefix << D * (LEVELS - prefix_levels) | tail >> D * prefix_levels;
}
