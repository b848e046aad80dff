// The audit of the tree method: some targets are computed again, each by a far stricter walk of its own.
#include "nearkin-nbody/tree/gpu/lists.rs"
#include "nearkin-nbody/tree/rule.cuh"

using namespace nearkin;

// A source acts through its series only if its radius is under this share of its distance...
constexpr float ANGLE = 0.6f;
// ...and its estimated error under this share of the tolerance, relative to the target's acceleration.
constexpr float SHARE = 0.02f;
// Errors from unequal softenings all have one sign, so they are held to this share relative to the source's own force.
constexpr float SOFTENING_SHARE = 0.2f;
// Deep enough that every round tests 32 nodes.
constexpr u32 STACK = 2560;
constexpr u32 ROUNDS_PER_WATCH = 256;

// A bound on how far a node's softenings are from their mean, on average by mass. It is reached if all lie at the two
// ends, and is far under half the range if few particles are near one of them.
template <class T>
__device__ inline T most_deviation(Softenings<T> own) {
    return own.least < own.largest ? 2 * (own.largest - own.mean) / (own.largest - own.least) * (own.mean - own.least)
                                   : 0;
}

// Compares sampled accelerations of `totals` with those of the stricter walk.
//
// Launch: blocks of THREADS, with a warp for each of `count` samples.
// Writes: each one's error, unless it is stopped. It includes an estimate of the rounding that this walk shares with
//         the result.
template <class T, int P, Law LAW, bool PILES>
__global__ void __launch_bounds__(THREADS)
    audit(NodeArgs<T> sources, ParticleArgs<T> targets, const FieldSum<T>* __restrict__ totals, T softening2,
          T tolerance, u32 count, PassStatus* status, Watch watch) {
    __shared__ u32 stacks[WARPS][STACK];
    u32 sample = thread_in_grid() / WARP_SIZE, lane = lane_index();
    if (sample >= count) return;
    u32 index = sampled_index(sample, count, targets.count), id = targets.ids[index];
    Vec3<T> position = targets.bodies[index].position, got = totals[index].acceleration;
    T own = softening_at<LAW>(targets, index, softening2), allowed = T(SHARE * tolerance * length(got));

    Vec3<double> right = {};
    T per_allowed = 1 / allowed, forces2 = 0;  // the sum of their squares, relative to `allowed`
    auto add = [&](Vec3<T> acceleration) {
        right = right + convert<double>(acceleration);
        forces2 += square(acceleration * per_allowed);
    };

    NodeStack<STACK, PILES> stack = {stacks[warp_in_block()], 1};
    if (lane == 0) stack.entries[0] = 0;
    __syncwarp();
    // Each round decides at least one source, and none comes up twice.
    for (u32 round = 0; stack.top > 0; round++) {
        if (round % ROUNDS_PER_WATCH == 0 && watch.warp_is_stopped()) return;
        u32 taken = min(min(stack.may_open(), WARP_SIZE), stack.top);
        stack.top -= taken;
        u32 source = lane < taken ? stack.entries[stack.top + lane] : 0;
        Body<T> center = load_record(sources.centers + source);
        NodeShape<T> shape = load_record(sources.shapes + source);
        Softenings<T> softenings = softenings_of<LAW>(sources, source, softening2), of_target = one_softening(own);
        Vec3<T> d = position - center.position;
        T r2 = square(d);
        auto softened = SoftenedError<T>::template of<LAW, true>(of_target, softenings, r2, shape.radius, shape.spread,
                                                                 shape.spread, 0);
        T inverse = softened.inverse, error = power<P>(shape.spread * inverse) + softened.knots;
        if (LAW == Law::PlummerLarger)
            softened.range_error = fmin(softened.range_error, T(1.5) * most_deviation(softenings) * inverse * inverse);
        bool is_far = shape.radius * shape.radius < ANGLE * ANGLE * r2 && softened.fits_range &&
                      softened.range_error <= SOFTENING_SHARE * tolerance &&
                      center.mass * inverse * inverse * error <= allowed;
        // A pile at the target's own position exerts no force.
        bool is_near = lane < taken && !is_far && !(PILES && shape.radius == 0 && r2 == 0);
        Node leaf = is_near && !shape.children ? load_record(sources.nodes + source) : Node{};
        stack.push_children(is_near && shape.children, shape);

        if (lane < taken && is_far) {
            auto moments = Series<T, P - 1>::load(sources.moments + source, sources.node_count);
            Series<T, 1> field = {};
            add_field<P, LAW>(field, moments, d - moments.first_order(), pair2<LAW>(own, softenings.mean));
            add(field.first_order());
        }
        if (!warp_any(leaf.count > 0)) continue;
        for (RangeExpander particles(leaf.begin, leaf.count); !particles.done();) {
            u32 j;
            if (!particles.next(j)) continue;
            Body<T> body = load_record(sources.particles.bodies + j);
            Vec3<T> across = body.position - position;
            UnitField<T> unit = unit_field<LAW>(across, own, softening_at<LAW>(sources.particles, j, softening2));
            if (__ldg(sources.particles.ids + j) != id) add(across * (body.mass * unit.strength));
        }
    }

    right = warp_sum(right), forces2 = warp_sum(forces2);
    double epsilon = sizeof(T) == 4 ? 0x1p-23 : 0x1p-52;
    double rounding = allowed > 0 && isfinite(forces2) ? epsilon * sqrt(double(forces2)) * allowed : 0;
    if (lane == 0) status->samples[sample] = {length(right), length(right - convert<double>(got)) + rounding};
}
