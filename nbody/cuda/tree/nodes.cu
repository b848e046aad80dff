// Makes the nodes of nodes.cuh from an octree whose bucket is at most a warp.
#include "nearkin-nbody/tree/nodes.cuh"

using namespace nearkin;

// Calls visit(begin, count, first octree child or zero) for each node under the octree's internal node number `inner`.
// A half or a quarter of the node, which the curve makes a box, is one leaf if its particles fit the bucket.
template <class Visit>
__device__ inline void for_each_child(const Link* links, u32 bucket, u32 inner, Visit visit) {
    const Link* children = links + 1 + 8 * u64(inner);
    for (u32 k = 0, taken; k < 8; k += taken) {
        Link first = load_record(children + k);
        auto count = [&](u32 siblings) { return children[k + siblings - 1].end - first.begin; };
        taken = k % 4 == 0 && count(4) <= bucket ? 4 : k % 2 == 0 && count(2) <= bucket ? 2 : 1;
        if (count(taken) > 0) visit(first.begin, count(taken), first.first_child);
    }
}

// One scan counts nodes in the low half of a word and groups in the high half.
__device__ inline u64 pack_counts(u32 nodes, u32 groups) { return u64(groups) << 32 | nodes; }

// Counts the nodes and the groups that the octree will give.
//
// Launch: a thread for each internal node of the octree, and one more.
// Writes: the packed counts of each one's children, and then zero.
__global__ void count_nodes(const Link* __restrict__ links, u32 bucket, u32 inner_count, u64* counts) {
    u64 inner = thread_in_grid(), sum = 0;
    if (inner > inner_count) return;
    if (inner < inner_count) {
        for_each_child(links, bucket, inner, [&](u32, u32 count, u32 first_child) {
            sum += pack_counts(1, first_child ? 0 : (count + WARP_SIZE - 1) / WARP_SIZE);
        });
    }
    counts[inner] = sum;
}

// Links the nodes, and cuts the leaves into groups.
//
// Launch:   a thread for each internal node of the octree, and at least one.
// Requires: `before` is the exclusive sum of the counts.
// Writes:   nodes, parents, inner_nodes and groups.
template <class T>
__global__ void write_nodes(const Link* __restrict__ links, u32 bucket, const u64* __restrict__ before,
                            NodeArgs<T> tree) {
    u64 inner = thread_in_grid();
    u32 node = 0, group = 0, parent = NONE;
    auto write = [&](u32 begin, u32 count, u32 first_child) {
        tree.parents[node] = parent;
        if (first_child) {
            u32 own = (first_child - 1) / 8;
            tree.nodes[node] = {begin, count, 1 + u32(before[own]), u32(before[own + 1] - before[own])};
            tree.inner_nodes[own] = node;
        } else {
            tree.nodes[node] = {begin, count, 0, 0};
            for (u32 done = 0; done < count; done += WARP_SIZE) tree.groups[group++] = {node, begin + done};
        }
        node++;
    };
    if (inner == 0) write(0, tree.particles.count, links[0].first_child);
    if (inner >= tree.inner_count) return;
    node = 1 + u32(before[inner]), group = before[inner] >> 32, parent = inner;
    for_each_child(links, bucket, inner, write);
}
