// Finds the leaf of each of a set of points.
#include "nearkin-octree/layout.cuh"
#include "nearkin/positions.cuh"

using namespace nearkin;

// The largest distance along one axis from a box to a point, halved so that it cannot overflow.
template <class T>
__device__ inline T half_distance(Box<T> box, Vec3<T> point) {
    Vec3<T> half = point * T(0.5), gap = Box<T>{box.lo * T(0.5), box.hi * T(0.5)}.gap({half, half});
    return fmax(fmax(gap.x, gap.y), gap.z);
}

// Launch: a thread for each point.
// Writes: nodes[i], the leaf nearest to point i, and the first along the curve among equals. Records a point that is
//         not finite.
// Oracle: oracle::nearest_leaf, matched exactly.
//
// A greedy descent gives a bound, and a depth-first search within that bound the answer. The search needs no stack:
// a node's index tells which internal node is its parent.
template <class T>
__global__ void find_leaves(Tree<T> tree, const u32* __restrict__ parent_nodes, StridedPositions<T> points, u32* nodes,
                            FaultSlot* fault) {
    u64 i = thread_in_grid();
    if (i >= points.count) return;
    Vec3<T> point = {points.at(i, 0), points.at(i, 1), points.at(i, 2)};
    nodes[i] = 0;
    if (!(check_finite(point.x, i, fault) & check_finite(point.y, i, fault) & check_finite(point.z, i, fault))) return;

    u32 fanout = 1 << tree.dims;
    T best = infinity<T>();
    for (u32 level = 0, first = tree.links[0].first_child; level < tree.depth && first; level++) {
        u32 nearest = first;
        best = infinity<T>();
        for (u32 child = first; child < first + fanout; child++) {
            T distance = half_distance(load_record(tree.boxes + child).box(), point);
            if (distance < best) best = distance, nearest = child;
        }
        first = tree.links[nearest].first_child;
    }

    u32 found = 0;
    for (u32 node = tree.node_count > 1, visits = 0; node && visits < tree.node_count; visits++) {
        NodeBox<T> box = load_record(tree.boxes + node);
        T distance = half_distance(box.box(), point);
        if (found ? distance < best : distance <= best) {
            if (box.count() == INTERNAL_NODE) {
                node = box.first();
                continue;
            }
            found = node, best = distance;
        }
        while (node && node % fanout == 0) node = parent_nodes[(node - 1) >> tree.dims];
        if (node) node++;
    }
    nodes[i] = found;
}
