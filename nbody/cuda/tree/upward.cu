// The upward pass: each node's box, center of mass, radii and moments, from its particles or its children.
//
// Differences come first everywhere, so that distance from the origin costs no accuracy.
#include "nearkin-nbody/tree/nodes.cuh"

using namespace nearkin;

// One of the things that a node is made of: a particle, or a child.
template <class T, bool LEAF>
struct Parts {
    const NodeArgs<T>& tree;
    u32 begin, end;

    __device__ u32 first() const { return begin + threadIdx.x % UPWARD_TEAM; }
    __device__ Body<T> body(u32 i) const { return LEAF ? load_record(tree.particles.bodies + i) : tree.centers[i]; }
    __device__ NodeShape<T> shape(u32 i) const { return LEAF ? NodeShape<T>{} : tree.shapes[i]; }
    __device__ NodeExtent<T> extent(u32 i) const {
        return LEAF ? NodeExtent<T>{body(i).position, 0, {0, 0, 0}, 0} : tree.extents[i];
    }

    __device__ Softenings<T> softenings(u32 i) const {
        return LEAF ? one_softening(tree.particles.softenings[i]) : tree.softenings[i];
    }

    __device__ IdRange ids(u32 i) const {
        return LEAF ? IdRange{tree.particles.ids[i], tree.particles.ids[i]} : tree.ids[i];
    }

    // Over the team, whose parts have this mass together. All 32 lanes must call these two.
    __device__ Softenings<T> all_softenings(T mass) const {
        T least = infinity<T>(), largest = 0, mean = 0;
        for (u32 i = first(); i < end; i += UPWARD_TEAM) {
            Softenings<T> own = softenings(i);
            least = fmin(least, own.least), largest = fmax(largest, own.largest), mean += body(i).mass * own.mean;
        }
        least = team_reduce<UPWARD_TEAM>(least, Min{}), largest = team_reduce<UPWARD_TEAM>(largest, Max{});
        return {least, largest, fmin(fmax(team_reduce<UPWARD_TEAM>(mean, Sum{}) / mass, least), largest), 0};
    }

    __device__ IdRange all_ids() const {
        u32 least = NO_ID, largest = 0;
        for (u32 i = first(); i < end; i += UPWARD_TEAM)
            least = min(least, ids(i).least), largest = max(largest, ids(i).largest);
        return {team_reduce<UPWARD_TEAM>(least, Min{}), team_reduce<UPWARD_TEAM>(largest, Max{})};
    }

    // From `origin` to the exact center of mass.
    __device__ Vec3<T> offset(u32 i, Vec3<T> origin) const {
        Vec3<T> rounded = body(i).position - origin;
        return LEAF ? rounded : rounded + Series<T, 1>::load(tree.moments + i, 0).first_order();
    }
};

// From a point to the farthest corner of a box.
template <class T>
__device__ inline Vec3<T> farthest(const Box<T>& box, Vec3<T> from) {
    Vec3<T> up = box.hi - from, down = from - box.lo;
    return {fmax(up.x, down.x), fmax(up.y, down.y), fmax(up.z, down.z)};
}

// A team of lanes sums up one node. All 32 lanes must call it, and a team with nothing to do passes NONE.
template <int P, bool LEAF, class T>
__device__ inline void summarize(const NodeArgs<T>& tree, u32 index) {
    Node node = index == NONE ? Node{} : load_record(tree.nodes + index);
    u32 begin = LEAF ? node.begin : node.first_child;
    Parts<T, LEAF> parts = {tree, begin, begin + (LEAF ? node.count : node.children)};

    // The box, and the center of mass with what rounding it loses.
    Vec3<T> anchor = index == NONE ? Vec3<T>{} : parts.body(begin).position, moment = {};
    Box<T> box = Box<T>::empty();
    T mass = 0;
    for (u32 i = parts.first(); i < parts.end; i += UPWARD_TEAM) {
        NodeExtent<T> extent = parts.extent(i);
        box = box.joined({extent.middle - extent.half, extent.middle + extent.half});
        mass += parts.body(i).mass, moment = moment + parts.offset(i, anchor) * parts.body(i).mass;
    }
    box = team_reduce<UPWARD_TEAM>(box, [](const Box<T>& a, const Box<T>& b) { return a.joined(b); });
    mass = team_reduce<UPWARD_TEAM>(mass, Sum{}), moment = team_reduce<UPWARD_TEAM>(moment, Sum{});
    bool writes = index != NONE && threadIdx.x % UPWARD_TEAM == 0;
    if (tree.softenings) {
        Softenings<T> softenings = parts.all_softenings(mass);
        if (writes) tree.softenings[index] = softenings;
    }
    if (tree.ids) {
        IdRange ids = parts.all_ids();
        if (writes) tree.ids[index] = ids;
    }
    Vec3<T> to_center = mass > 0 ? Vec3<T>{moment.x / mass, moment.y / mass, moment.z / mass} : Vec3<T>{};
    Vec3<T> center = anchor + to_center, lost = to_center - (center - anchor), middle = (box.lo + box.hi) * T(0.5);
    Vec3<T> half = farthest(box, middle);
    T corner = sqrt(square(farthest(box, center))), per_corner = corner > 0 ? 1 / corner : 0;

    // The moments and the radii.
    Series<T, P - 1> moments = {};
    T radius = 0, reach = 0, spread = 0;
    for (u32 i = parts.first(); i < parts.end; i += UPWARD_TEAM) {
        Body<T> body = parts.body(i);
        NodeShape<T> shape = parts.shape(i);
        NodeExtent<T> extent = parts.extent(i);
        Vec3<T> shift = lost - parts.offset(i, center);
        radius = fmax(radius, sqrt(square(body.position - center)) + shape.radius);
        reach = fmax(reach, sqrt(square(extent.middle - middle)) + extent.reach);
        spread += body.mass * power<P>(sqrt(square(shift, shape.spread * shape.spread)) * per_corner);
        if (LEAF) {
            add_particle(moments, body.mass, shift);
        } else {
            auto of_child = Series<T, P - 1>::load(tree.moments + i, tree.node_count);
            of_child.set_first_order({});
            move<MOMENTS>(of_child, shift);
            moments.add(of_child);
        }
    }
#pragma unroll
    for (int k = terms(1); k < terms(P - 1); k++) moments.c[k] = team_reduce<UPWARD_TEAM>(moments.c[k], Sum{});
    moments.c[0] = mass, moments.set_first_order(lost);
    radius = fmin(team_reduce<UPWARD_TEAM>(radius, Max{}), corner) + 2 * sqrt(square(lost));
    reach = fmin(team_reduce<UPWARD_TEAM>(reach, Max{}), sqrt(square(half)));
    spread = team_reduce<UPWARD_TEAM>(spread, Sum{});

    if (!writes) return;
    spread = mass > 0 ? corner * powf(float(spread / mass), 1.0f / P) : 0;
    tree.centers[index] = {center, mass};
    tree.shapes[index] = {radius, spread, LEAF ? node.count : node.first_child, node.children};
    tree.extents[index] = {middle, reach, half, 0};
    moments.store(tree.moments + index, tree.node_count);
    tree.weakest[index] = __float_as_uint(infinity<float>());
}

// The upward pass for the leaves.
//
// Launch: blocks of THREADS, with UPWARD_TEAM threads for each group.
template <class T, int P>
__global__ void __launch_bounds__(THREADS) sum_up_leaves(NodeArgs<T> tree) {
    u64 index = thread_in_grid() / UPWARD_TEAM;
    LeafGroup group = index < tree.group_count ? tree.groups[index] : LeafGroup{0, NONE};
    summarize<P, true>(tree, tree.nodes[group.node].begin == group.begin ? group.node : NONE);
}

// The upward pass for some levels of inner nodes, deepest first.
//
// Launch:   blocks of TOP_THREADS: any number for one level, and one for several.
// Requires: the leaves and the deeper levels are done.
template <class T, int P>
__global__ void __launch_bounds__(TOP_THREADS)
    sum_up_levels(NodeArgs<T> tree, const __grid_constant__ LevelArgs levels) {
    for (u32 level = levels.count; level-- > 0;) {
        u32 end = levels.starts[level + 1], stride = threads_in_grid() / UPWARD_TEAM;
        for (u32 inner = levels.starts[level] + thread_in_grid() / UPWARD_TEAM; warp_any(inner < end); inner += stride)
            summarize<P, false>(tree, inner < end ? tree.inner_nodes[inner] : NONE);
        __syncthreads();
    }
}
