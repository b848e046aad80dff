// Cuts the curve into super-clusters, those into compact clusters and quads, and puts boxes around them.
#include "nearkin-pairlist/build/gpu.rs"
#include "nearkin-pairlist/build/voxels.rs"
#include "nearkin-pairlist/follow/images.cuh"

using namespace nearkin;

struct alignas(16) ClusterMember {
    Vec3<u32> steps;
    u32 source;  // its index among the sorted points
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

struct StepSums {
    Vec3<u32> sums, squares;

    __device__ StepSums operator+(const StepSums& other) const { return {sums + other.sums, squares + other.squares}; }
};

// The axis along which the `steps` of each SIZE threads have the largest variance; the first among equals. Only `count`
// of them have members, and the others zeros. All threads call it.
template <u32 SIZE>
__device__ inline u32 widest_axis(Vec3<u32> steps, u32 count) {
    StepSums group = {steps, {steps.x * steps.x, steps.y * steps.y, steps.z * steps.z}};
    if constexpr (SIZE >= WARP_SIZE) {
        auto total = [](Vec3<u32> own) { return Vec3<u32>{warp_sum(own.x), warp_sum(own.y), warp_sum(own.z)}; };
        group = {total(group.sums), total(group.squares)};
    } else {
#pragma unroll
        for (u32 step = 1; step < SIZE; step *= 2) group = group + shuffle_xor(group, step);
    }
    if constexpr (SIZE > WARP_SIZE) {
        __shared__ StepSums of_warps[2];
        if (lane_index() == 0) of_warps[warp_in_block()] = group;
        __syncthreads();
        group = of_warps[0] + of_warps[1];
    }
    auto variance = [&](int k) { return u64(count) * group.squares[k] - u64(group.sums[k]) * group.sums[k]; };
    u64 x = variance(0), y = variance(1), z = variance(2);
    return x >= y && x >= z ? 0 : y >= z ? 1 : 2;
}

// Sorts each SIZE `members` along their widest axis, then each half likewise, down to the quads. Ties keep their order.
// Each thread gives its `own`. Those past the `atoms` have no steps, and stay. `keys` is scratch.
template <u32 SIZE>
__device__ inline void sort_and_halve(ClusterMember own, u32 atoms, ClusterMember* members, u32* keys) {
    u32 index = threadIdx.x, first = index / SIZE * SIZE, rank = first;
    u32 axis = widest_axis<SIZE>(own.steps, min(atoms - min(first, atoms), SIZE));
    u32 key = keys[index] = (index < atoms ? own.steps[axis] : u32(COORDINATE_STEPS)) * SUPER_CLUSTER + index;
    __syncthreads();
#pragma unroll
    for (u32 k = 0; k < SIZE; k += 4) {
        uint4 four = *reinterpret_cast<const uint4*>(keys + first + k);
        rank += (four.x < key) + (four.y < key) + (four.z < key) + (four.w < key);
    }
    members[rank] = own;
    __syncthreads();
    if constexpr (SIZE > CLUSTER) sort_and_halve<SIZE / 2>(members[index], atoms, members, keys);
}

// Writes the leaf of a super-cluster, and each node above it of whose children it is the last to arrive. All lanes of
// one warp call it.
template <class T>
__device__ inline void join_upward(const ClusterArgs<T>& args, u32 quads, u32 node, Box<T> box) {
    auto write = [&](const TreeLevel& level, u32 own, Box<T> of_own) {
        u32 begin = min(own * level.span, u64(quads)), end = min((own + 1) * level.span, u64(quads));
        Link link = {begin, end, level.first_child && begin < end ? level.first_child + 8 * own : 0, level.depth};
        args.nodes[level.first_node + own] = NodeBox<T>::of(of_own, link);
        args.links[level.first_node + own] = link;
    };
    for (u32 depth = args.leaf_depth;; depth--, node /= 8) {
        const TreeLevel& level = args.levels[depth];
        if (lane_index() == 0) write(level, node, box);
        if (depth == 0) return;
        u32 first = node / 8 * 8, siblings = min(u32((quads - 1) / level.span + 1) - first, 8u);
        u32* arrivals = args.arrivals + args.levels[depth - 1].first_node + node / 8;
        __threadfence();
        if (shuffle(lane_index() == 0 ? atomicAdd(arrivals, 1u) : 0, 0) + 1 < siblings) return;
        __threadfence();
        if (lane_index() == 0) *arrivals = 0;
        box = Box<T>::empty();
        if (lane_index() < siblings) {
            const NodeBox<T>* sibling = args.nodes + level.first_node + first + lane_index();
            auto load = [](const Vec3<T>& at) { return Vec3<T>{__ldcg(&at.x), __ldcg(&at.y), __ldcg(&at.z)}; };
            box = {load(sibling->lo.position), load(sibling->hi.position)};
        } else if (lane_index() < 8) {
            write(level, first + lane_index(), box);
        }
        for (u32 step = 1; step < 8; step *= 2) box = box.joined(shuffle_xor(box, step));
    }
}

// The sorted point that is at `index` once the atoms of its voxel ascend.
template <class T>
__device__ inline u32 in_atoms_order(const ClusterArgs<T>& args, u32 index) {
    u32 seat = args.seats ? args.seats[index] : 0, rank = seat % MOST_ORDERED, others = seat / MOST_ORDERED;
    const Point<T>* voxel = args.sorted + index - rank;
    for (u32 own = 0; own < others; own++) {
        u32 lower = 0;
        for (u32 k = 0; k <= others; k++) lower += voxel[k].tag < voxel[own].tag;
        if (lower == rank) return index - rank + own;
    }
    return index - rank + others;
}

// Sorts the atoms of a super-cluster. Returns the point of the thread's slot, and gives the `box` of all.
template <class T>
__device__ inline Point<T> sort_members(const ClusterArgs<T>& args, u32 first_slot, u32 atoms, Box<T>& box) {
    __shared__ BlockScratch<Box<T>> scratch;
    __shared__ ClusterMember members[SUPER_CLUSTER];
    alignas(16) __shared__ u32 keys[SUPER_CLUSTER];
    u32 index = threadIdx.x, last = min(index, atoms - 1), source = in_atoms_order(args, first_slot + last);
    Vec3<T> position = load_record(args.sorted + source).position;
    box =
        block_reduce(Box<T>{position, position}, [](const Box<T>& a, const Box<T>& b) { return a.joined(b); }, scratch);
    Vec3<u32> steps = index < atoms ? in_steps(position, box) : Vec3<u32>{0, 0, 0};
    sort_and_halve<SUPER_CLUSTER>({steps, source}, atoms, members, keys);
    return load_record(args.sorted + members[last].source);
}

// Copies an atom's value to its slot.
__device__ inline void carry(const Carried& array, u32 atom, u32 slot) {
    const u32* from = array.by_atom + atom * array.words;
    u32* to = array.by_slot + slot * array.words;
    if (array.words % 4 == 0) {
        for (u32 k = 0; k < array.words / 4; k++)
            reinterpret_cast<uint4*>(to)[k] = __ldg(reinterpret_cast<const uint4*>(from) + k);
    } else {
        for (u32 k = 0; k < array.words; k++) to[k] = __ldg(from + k);
    }
}

// Launch:   any number of blocks of SUPER_CLUSTER threads, which take the super-clusters in turn.
// Requires: `sorted` has the wrapped points along the curve, tagged with their atoms. The arrivals are zero, as they
//           are again afterward.
// Writes:   every array of the atoms, and what is carried along; the boxes and their tree; zeros to `spent`.
template <class T>
__global__ void __launch_bounds__(SUPER_CLUSTER, CLUSTER_BLOCKS)
    cluster(const __grid_constant__ PairListArgs<T> list, const __grid_constant__ ClusterArgs<T> args) {
    __shared__ BlockScratch<double> scratch;
    await_earlier_kernels();
    if (list.skips_build()) return;
    for (u64 k = thread_in_grid(); k < args.spent_count; k += threads_in_grid()) args.spent[k] = 0;
    double rounding = 0;
    for (u32 number = blockIdx.x; number < list.super_clusters(); number += gridDim.x) {
        u32 first_slot = number * SUPER_CLUSTER, slot = first_slot + threadIdx.x;
        Box<T> whole;
        Point<T> point = sort_members(args, first_slot, min(list.count - first_slot, SUPER_CLUSTER), whole);
        for (const Carried& array : args.carried) carry(array, point.tag, slot);
        list.at_build[slot] = point, list.order[slot] = point.tag;
        if (slot < list.count) list.slots[point.tag] = slot;
        Vec3<T> taken = take_atom(list, args.positions, slot, point, convert<double>(point.position), rounding);
        if (list.at_prune) list.at_prune[slot] = {taken, point.tag};

        Box<T> box = {point.position, point.position};
        box = box.joined(shuffle_xor(box, 1));
        box = box.joined(shuffle_xor(box, 2));
        if (slot % QUAD == 0) list.quad_boxes[slot / QUAD] = {{box.lo, 0}, {box.hi, 0}};
        if (warp_in_block() == 0) join_upward(args, (list.count + QUAD - 1) / QUAD, number, whole);
        __syncthreads();
    }
    raise(&list.status->rounding, rounding, scratch);
}
