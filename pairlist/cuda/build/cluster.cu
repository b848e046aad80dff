// Cuts the curve into super-clusters, those into compact clusters and quads, and puts boxes around them.
#include "nearkin-pairlist/build/boxes.rs"
#include "nearkin-pairlist/state/list.cuh"
#include "nearkin/block.cuh"

using namespace nearkin;

struct alignas(16) ClusterMember {
    Vec3<u32> steps;
    u32 source;  // its index along the curve, within the super-cluster
};

template <class T>
__device__ inline Vec3<u32> in_steps(Vec3<T> position, const Box<T>& box) {
    // Halves cannot overflow.
    auto half_from_lo = [&](Vec3<T> to) { return convert<double>(to) * 0.5 - convert<double>(box.lo) * 0.5; };
    Vec3<double> sides = half_from_lo(box.hi), own = half_from_lo(position);
    double longest = fmax(fmax(sides.x, sides.y), sides.z);
    auto along = [&](double half) {
        return longest > 0 ? u32(fmin(fmax(half / longest, 0.0), 1.0) * COORDINATE_STEPS) : 0;
    };
    return {along(own.x), along(own.y), along(own.z)};
}

// The axis along which these members have the largest variance; the first among equals.
__device__ inline u32 widest_axis(const ClusterMember* members, u32 first, u32 end) {
    Vec3<u32> sums = {0, 0, 0}, squares = {0, 0, 0};
    for (u32 k = first; k < end; k++) {
        Vec3<u32> steps = members[k].steps;
        sums = sums + steps;
        squares = squares + Vec3<u32>{steps.x * steps.x, steps.y * steps.y, steps.z * steps.z};
    }
    auto variance = [&](int axis) { return u64(end - first) * squares[axis] - u64(sums[axis]) * sums[axis]; };
    u64 x = variance(0), y = variance(1), z = variance(2);
    return x >= y && x >= z ? 0 : y >= z ? 1 : 2;
}

// Launch:   a block of SUPER_CLUSTER threads for each super-cluster.
// Requires: `sorted` has the wrapped points along the curve, tagged with their atoms.
// Writes:   `order`, `slots` and `at_build`; the box of each quad.
//
// It sorts the atoms along their widest axis, then each half likewise, down to the quads. Ties keep their order.
template <class T>
__global__ void __launch_bounds__(SUPER_CLUSTER)
    cluster(const __grid_constant__ PairListArgs<T> list, const Point<T>* sorted, NodeBox<T>* quad_boxes) {
    __shared__ BlockScratch<Box<T>> scratch;
    __shared__ ClusterMember members[SUPER_CLUSTER];
    __shared__ u32 keys[SUPER_CLUSTER];
    u32 first_slot = blockIdx.x * SUPER_CLUSTER, atoms = min(list.count - first_slot, SUPER_CLUSTER);
    u32 index = threadIdx.x, last = min(index, atoms - 1);
    Vec3<T> position = load_record(sorted + first_slot + last).position;
    auto join = [](const Box<T>& a, const Box<T>& b) { return a.joined(b); };
    members[index] = {in_steps(position, block_reduce(Box<T>{position, position}, join, scratch)), index};
    __syncthreads();

    for (u32 size = SUPER_CLUSTER; size > QUAD; size /= 2) {
        u32 first = last / size * size, end = min(first + size, atoms), rank = first;
        ClusterMember own = members[index];
        u32 key = keys[index] = own.steps[widest_axis(members, first, end)] * SUPER_CLUSTER + index;
        __syncthreads();
        for (u32 k = first; k < end; k++) rank += keys[k] < key;
        if (index < atoms) members[rank] = own;
        __syncthreads();
    }

    Point<T> point = load_record(sorted + first_slot + members[last].source);
    list.at_build[first_slot + index] = point;
    list.order[first_slot + index] = point.tag;
    if (index < atoms) list.slots[point.tag] = first_slot + index;
    Box<T> box = {point.position, point.position};
    box = box.joined(shuffle_xor(box, 1));
    box = box.joined(shuffle_xor(box, 2));
    if (index % QUAD == 0) quad_boxes[(first_slot + index) / QUAD] = {{box.lo, 0}, {box.hi, 0}};
}

// Launch:   a thread for each node of the level.
// Requires: the next level is written.
// Writes:   the level's boxes and links, over the first `quads` quads.
template <class T>
__global__ void join_level(TreeLevel level, u32 quads, const NodeBox<T>* quad_boxes, NodeBox<T>* boxes, Link* links) {
    if (thread_in_grid() >= level.nodes) return;
    u32 node = thread_in_grid();
    u32 begin = min(node * level.span, u64(quads)), end = min((node + 1) * level.span, u64(quads));
    Link link = {begin, end, level.first_child && begin < end ? level.first_child + 8 * node : 0, level.depth};
    const NodeBox<T>* parts = link.first_child ? boxes + link.first_child : quad_boxes + begin;
    Box<T> box = Box<T>::empty();
    for (u32 k = 0; k < (link.first_child ? 8 : end - begin); k++) box = box.joined(parts[k].box());
    boxes[level.first_node + node] = NodeBox<T>::of(box, link);
    links[level.first_node + node] = link;
}
