// The weakest acceleration to expect in each target node, which sets the error that it may take from a source.
#include "nearkin-nbody/tree/gpu/mod.rs"
#include "nearkin-nbody/tree/nodes.cuh"

using namespace nearkin;

// Where forces cancel, this share of their scalar sum stands in.
constexpr float LEAST_SHARE_OF_FORCES = 0.01f;
// A later pass lowers an estimate to no less than this share.
constexpr float LEAST_SHARE_OF_ESTIMATE = 0.01f;

// Lowers the estimate of a leaf and of its ancestors. The result does not depend on the order of the calls.
template <class T>
__device__ inline void lower_weakest(const NodeArgs<T>& tree, u32 node, double acceleration) {
    u32 bits = __float_as_uint(fminf(float(acceleration), 0x1p127f));
    for (u32 up = 0; up <= MAX_DEPTH; up++) {
        if (load_relaxed(tree.weakest + node) <= bits || atomicMin(tree.weakest + node, bits) <= bits || node == 0)
            break;
        node = tree.inner_nodes[tree.parents[node]];
    }
}

// Calls `take(center, shape)` with the nodes of a depth-first walk, which opens those for which it returns true. A team
// shares the walk, a lane for each of a node's children. All 32 lanes must call it.
template <class T, class Take>
__device__ inline void walk_in_team(const NodeArgs<T>& sources, bool is_wanted, Take take) {
    static_assert(ESTIMATE_TEAM == 8, "a lane takes each child");
    struct Siblings {
        u32 first, unopened;
    } above[MAX_DEPTH + 1];
    u32 member = lane_index() % ESTIMATE_TEAM, first = 0, count = is_wanted, depth = 0;
    // Each round opens another node.
    while (warp_any(count > 0)) {
        u32 node = first + member;
        bool opens = member < count && take(load_record(sources.centers + node), load_record(sources.shapes + node));
        Siblings next = {first, warp_ballot(opens) >> (lane_index() - member) & 0xff};
        if (!next.unopened && depth > 0) next = above[--depth];
        count = 0;
        if (!next.unopened) continue;
        NodeShape<T> parent = load_record(sources.shapes + next.first + __ffs(next.unopened) - 1);
        if ((next.unopened &= next.unopened - 1)) above[depth++] = next;
        first = parent.first_child_or_count, count = parent.children;
    }
}

// A rough acceleration at each leaf, smoothed over its size, from a walk with monopoles at an opening angle of 1.
// Beside a mesh, the walk gives only the short range, and a leaf of ghosts keeps its infinite estimate.
//
// Launch: blocks of THREADS, with ESTIMATE_TEAM threads for each group of `targets`.
template <class T>
__global__ void __launch_bounds__(THREADS) estimate(NodeArgs<T> sources, NodeArgs<T> targets, T softening2,
                                                    T share_of_length2, u32 takes_means, LongRangeArgs<T> mesh) {
    u64 group = thread_in_grid() / ESTIMATE_TEAM;
    bool is_wanted = group < targets.group_count, is_leader = lane_index() % ESTIMATE_TEAM == 0;
    u32 leaf = targets.groups[is_wanted ? group : 0].node;
    NodeExtent<T> extent = load_record(targets.extents + leaf);
    if (targets.softenings) {
        T own = targets.softenings[leaf].largest;
        softening2 = share_of_length2 * (takes_means ? pair2<Law::PlummerMean>(own, own) : own);
    }
    T reach2 = extent.reach * extent.reach, forces = 0;
    Vec3<T> acceleration = {};
    if (mesh.sums) {
        u32 i = targets.nodes[leaf].begin, end = i + targets.nodes[leaf].count;
        while (i < end && mesh.rows[i] >= mesh.count) i++;
        is_wanted &= i < end;
        if (is_wanted && is_leader) {
            const T* sum = mesh.sums[mesh.sorted[mesh.rows[i]]];
            acceleration = convert<T>(Vec3<double>{sum[0], sum[1], sum[2]} * mesh.scale);
        }
    }
    walk_in_team(sources, is_wanted, [&](Body<T> center, NodeShape<T> shape) {
        Vec3<T> d = center.position - extent.middle;
        T d2 = square(d), r2 = d2 + reach2 + softening2;
        bool opens = shape.children && shape.radius * shape.radius >= r2;
        // What lies within the leaf may be the target itself.
        if (!opens && (d2 > reach2 || (shape.children && r2 > 0))) {
            T inverse = quick_rsqrt(r2), force = center.mass * inverse * inverse;
            if (T x = T(mesh.decay) * r2; mesh.sums) force *= exp(-x) * sqrt(1 + T(1.4) * x);
            forces += force * (d2 * inverse * inverse), acceleration = acceleration + d * inverse * force;
        }
        return opens;
    });
    forces = team_reduce<ESTIMATE_TEAM>(forces, Sum{}), acceleration = team_reduce<ESTIMATE_TEAM>(acceleration, Sum{});
    double least = fmax(double(LEAST_SHARE_OF_FORCES * forces), mesh.floor);
    if (is_wanted && is_leader) lower_weakest(targets, leaf, fmax(length(acceleration), least));
}

// For another pass: lowers the estimates to the accelerations just computed, but not below `floor`.
//
// Launch: a thread for each group.
template <class T>
__global__ void __launch_bounds__(THREADS)
    refine(NodeArgs<T> targets, const FieldSum<T>* __restrict__ totals, double floor) {
    if (thread_in_grid() >= targets.group_count) return;
    LeafGroup group = targets.groups[thread_in_grid()];
    Node leaf = targets.nodes[group.node];
    if (group.begin != leaf.begin) return;
    double least = infinity<double>();
    for (u32 i = leaf.begin; i < leaf.begin + leaf.count; i++) least = fmin(least, length(totals[i].acceleration));
    double lowest = fmax(floor, double(LEAST_SHARE_OF_ESTIMATE * __uint_as_float(targets.weakest[group.node])));
    lower_weakest(targets, group.node, fmax(least, lowest));
}
