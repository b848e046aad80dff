// The short range over the grid. Oracle: periodic/grid/cpu.rs, matched to within rounding.
#include "nearkin-nbody/audit.cuh"
#include "nearkin-nbody/periodic/grid/gpu.rs"
#include "nearkin-nbody/periodic/sets.cuh"
#include "nearkin-octree/layout.cuh"
#include "nearkin/block.cuh"

using namespace nearkin;

// The sources in some bins of one column: `count` of them from `first` on, of which the one at `end` is at `restart`.
struct Run {
    u32 first, count, end, restart;

    __device__ u32 operator[](u32 k) const { return k < end - first ? first + k : restart + (k - (end - first)); }
};

// Calls `visit` with the runs of sources that may be within `cutoff` of a target. Rounding can only lose pairs at the
// cutoff, whose field is zero.
template <class T, class Visit>
__device__ inline void for_each_run(const PointsArgs<T>& sources, const CellPoint<T>& target, float cutoff,
                                    Visit visit) {
    const u32* bins = sources.shape.bins;
    Vec3<i32> own;
    Vec3<float> within, edges[3];  // of a bin, turned
#pragma unroll
    for (int axis = 0; axis < 3; axis++) {
        own[axis] = target.part(axis, bins[axis]), within[axis] = target.within_part(axis, bins[axis]);
        edges[axis] = convert<float>(sources.cell.turned[axis]) * (1.0f / bins[axis]);
    }
    Vec3<float> slack = (absolute(edges[0]) + absolute(edges[1])) * 0.5f;
    float reach_x = cutoff * bins[0] / float(sources.cell.heights.x),
          reach_y = cutoff * bins[1] / float(sources.cell.heights.y);
    float per_height = 1 / edges[2].z;
    for (i32 x = floorf(within.x - reach_x), last_x = within.x + reach_x; x <= last_x; x++) {
        for (i32 y = floorf(within.y - reach_y), last_y = within.y + reach_y; y <= last_y; y++) {
            Vec3<float> middle = edges[0] * (x + 0.5f - within.x) + edges[1] * (y + 0.5f - within.y);
            float gap_x = fmaxf(fabsf(middle.x) - slack.x, 0), gap_y = fmaxf(fabsf(middle.y) - slack.y, 0);
            float chord2 = cutoff * cutoff - gap_x * gap_x - gap_y * gap_y;
            if (chord2 <= 0) continue;
            float center = within.z - middle.z * per_height, reach = (sqrtf(chord2) + slack.z) * per_height;
            i32 low = floorf(center - reach), high = floorf(center + reach);
            const u32* starts =
                sources.starts + (wrapped(own.x + x, bins[0]) * bins[1] + wrapped(own.y + y, bins[1])) * bins[2];
            u32 first = wrapped(wrapped(own.z + low, bins[2]), bins[2]),
                end = first + min(u32(high - low + 1), bins[2]);
            Run run = {__ldg(starts + first), 0, __ldg(starts + min(end, bins[2])), 0};
            run.count = run.end - run.first;
            if (end > bins[2]) run.restart = __ldg(starts), run.count += __ldg(starts + end - bins[2]) - run.restart;
            visit(run);
        }
    }
}

// A target's sum in W, over sets in T. Its acceleration is summed in ticks, and turned into a vector once.
template <class T, class W, Law LAW, int DEGREE, bool POTENTIAL>
struct TargetSum {
    const SetArgs<T>& sets;
    const Screen<W>& screen;
    u32 target;
    CellPoint<T> point = sets.targets.points[target];
    W softening = sets.target_softening(target);
    Vec3<W> a = per_tick(0), b = per_tick(1), c = per_tick(2);
    FieldSum<W> in_ticks = {};

    __device__ Vec3<W> per_tick(int axis) const {
        return convert<W>(sets.sources.cell.turned[axis] * CellPoint<T>::TICK);
    }

    // Returns the source's mass times its strength.
    __device__ W add(u32 source) {
        CellPoint<T> other = load_record(sets.sources.points + source);
        Vec3<W> ticks = other.template ticks_from<W>(point);
        Vec3<W> d = {ticks.x * a.x, ticks.x * a.y + ticks.y * b.y, ticks.x * a.z + ticks.y * b.z + ticks.z * c.z};
        W r2 = square(d), own = LAW == Law::Plummer ? W(sets.softening2) : W(sets.source_softening(source));
        // One branch serves both rare cases.
        UnitField<W> unit =
            IS_SPLINE<LAW> ? unit_field<Law::Plummer>(d, W(0), W(0)) : unit_field<LAW>(d, own, softening);
        if (r2 <= (IS_SPLINE<LAW> ? pair2<LAW>(own, softening) : 0)) {
            if (r2 == 0 && (other.weight == 0 || sets.sources.order[source] == sets.target_id(target))) return 0;
            unit = unit_field<LAW>(d, own, softening);
        }
        unit = screened<DEGREE>(unit, r2, screen);
        add_mass<true, POTENTIAL>(in_ticks, unit, ticks, W(other.weight));
        return other.weight * unit.strength;
    }

    __device__ FieldSum<W> total() const {
        Vec3<double> fractions = convert<double>(in_ticks.acceleration) * CellPoint<T>::TICK;
        return {convert<W>(combine(fractions, sets.sources.cell.vectors)), in_ticks.depth};
    }
};

// Launch: blocks of THREADS, with a thread for each target.
// Writes: its sum, plus its short range. After a stop it is unfinished.
template <class T, Law LAW, int DEGREE, bool POTENTIAL>
__global__ void __launch_bounds__(THREADS)
    add_pairs(const __grid_constant__ SetArgs<T> sets, const __grid_constant__ Screen<T> screen, FieldSum<T>* sums,
              Watch watch) {
    u64 target = thread_in_grid();
    if (target % (256 * THREADS) == 0) watch.report(target, sets.targets.count);
    if (target >= sets.targets.count || watch.is_stopped()) return;
    TargetSum<T, T, LAW, DEGREE, POTENTIAL> sum = {sets, screen, u32(target)};
    for_each_run(sets.sources, sum.point, sqrtf(screen.cutoff2), [&](Run run) {
#pragma unroll 1
        for (u32 source = run.first, left = run.count; left > 0; left--, source++) {
            if (source == run.end) source = run.restart, run.end = NO_ID;
            sum.add(source);
        }
    });
    sums[target] = sums[target] + sum.total();
}

// Launch: a block of THREADS for each part.
// Writes: the mass of its share of the sources, and the candidates of one target.
template <class T>
__global__ void survey(const __grid_constant__ SetArgs<T> sets, float cutoff, Survey* parts) {
    __shared__ BlockScratch<double> scratch;
    double mass = 0;
    for (u64 source = thread_in_grid(); source < sets.sources.count; source += threads_in_grid())
        mass += sets.sources.points[source].weight;
    mass = block_reduce(mass, Sum{}, scratch);
    if (threadIdx.x > 0) return;
    u32 candidates = 0, target = u64(blockIdx.x) * sets.targets.count / gridDim.x;
    for_each_run(sets.sources, sets.targets.points[target], cutoff, [&](Run run) { candidates += run.count; });
    parts[blockIdx.x] = {mass, double(candidates)};
}

// Launch: a block of THREADS for each chosen target.
// Writes: how far its sum is from its long range plus its short one, and what moving the points by `resolution` does.
template <class T, Law LAW, int DEGREE>
__global__ void __launch_bounds__(THREADS)
    audit(const __grid_constant__ SetArgs<T> sets, const __grid_constant__ Screen<double> screen, const u32* chosen,
          const FieldSum<T>* long_range, const FieldSum<T>* sums, double resolution, AuditSample* samples,
          Watch watch) {
    __shared__ BlockScratch<FieldSum<double>> scratch;
    if (watch.block_is_stopped()) return;
    TargetSum<T, double, LAW, DEGREE, false> sum = {sets, screen, chosen[blockIdx.x]};
    double tides2 = 0;
    for_each_run(sets.sources, sum.point, sqrtf(screen.cutoff2), [&](Run run) {
        for (u64 k = threadIdx.x; k < run.count; k += THREADS) {
            double tide = sum.add(run[k]);
            tides2 += tide * tide;
        }
    });
    FieldSum<double> total = block_reduce(FieldSum<double>{sum.total().acceleration, tides2}, Sum{}, scratch);
    if (threadIdx.x > 0) return;
    Vec3<double> right = total.acceleration + convert<double>(long_range[blockIdx.x].acceleration);
    Vec3<double> got = convert<double>(sums[sum.target].acceleration);
    samples[blockIdx.x] = {length(right), length(got - right) + resolution * sqrt(total.depth)};
}
