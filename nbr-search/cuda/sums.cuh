// Sums of a user's pair function F over each target's pairs, on the walk that makes lists. function.cuh describes F.
//
// Oracle: the function over oracle::row, matched in its pairs exactly and in its sums to within rounding.
#pragma once
#include "nearkin/nbr-search/function/pair.cuh"
#include "nearkin/visit.cuh"

namespace nearkin {

// Mirrors gpu/sums.rs.
constexpr u32 SUM_WARPS = 2;
// The blocks to fit on a multiprocessor, which limits registers. A large function is better off with fewer.
template <class T, class F>
constexpr u32 SUM_BLOCKS = 2 * sizeof(typename F::Fields) + 2 * F::OUTPUTS * sizeof(T) <= 128 ? 10 : 4;

// Mirrors gpu/sums.rs. Fields are by place.
template <class T, class F>
struct SumArrays {
    const typename F::Fields *source_fields, *target_fields;
    const Point<T>* lost;
    T* sums;
    Tables<T> tables;
};

template <class T, class F>
struct Totals {
    T of[F::OUTPUTS];
};

// Sums one of `parts` parts of the members' pairs. Returns false if it gave up. All lanes call it.
template <class V, class F, class T = typename V::Real>
__device__ inline bool sum_members(const Job<T>& job, const typename F::Parameters& parameters,
                                   const SumArrays<T, F>& arrays, Members members, const Member<T>& member, u32 part,
                                   u32 parts, u32 max_rounds, Totals<T, F>& totals) {
    using Fields = typename F::Fields;
    struct Scratch {
        GroupScratch<V> group;
        Point<T> points[V::TILES * WARP_SIZE];
        // As bytes, in case the user's type has a constructor.
        alignas(16) u8 fields[(F::HAS_FIELDS ? V::TILES * WARP_SIZE : 1) * sizeof(Fields)];
    };
    __shared__ Scratch of_warps[SUM_WARPS];
    Scratch& scratch = of_warps[warp_in_block()];
    Fields* staged_fields = reinterpret_cast<Fields*>(scratch.fields);

    Group<V> group(job, scratch.group, members);
    if (!group.prepare(member)) return true;
    Visit<V> visit(job, scratch.group, scratch.points, arrays.lost, member);
    Fields own = {};
    if (F::HAS_FIELDS && members.is_active()) own = arrays.target_fields[members.first_place + lane_index()];
    u32 i = member.target.label == NO_LABEL ? member.target.row : member.target.label;

    auto stage_fields = [&](u32 slot, u32 place) {
        if (F::HAS_FIELDS) staged_fields[slot] = arrays.source_fields[place];
    };
    auto add_pair = [&](u32 slot, u32 j, Vec3<T> vector) {
        const Fields& other = staged_fields[F::HAS_FIELDS ? slot : 0];
        T out[F::OUTPUTS] = {};
        F::call(parameters, {i, j, vector, dot(vector, vector), own, other, false, arrays.tables}, out);
#pragma unroll
        for (int k = 0; k < F::OUTPUTS; k++) totals.of[k] += out[k];
    };
    return group.sweep_to_end(part, parts, max_rounds, [&] { visit.empty(group, stage_fields, add_pair); });
}

// Launch: blocks of SUM_WARPS warps, a warp for each group, and at least one block.
// Writes: the sums of every group, which are zeros where it is deferred; the tally.
template <class V, class F>
__global__ void __launch_bounds__(SUM_WARPS* WARP_SIZE, (SUM_BLOCKS<typename V::Real, F>))
    sum_groups(const __grid_constant__ Job<typename V::Real> job,
               const __grid_constant__ typename F::Parameters parameters,
               const __grid_constant__ SumArrays<typename V::Real, F> arrays) {
    using T = typename V::Real;
    u32 first_place = (blockIdx.x * SUM_WARPS + warp_in_block()) * WARP_SIZE;
    if (job.has_faulty_input() || first_place >= job.targets.count) return;
    if (!job.begin_item(first_place / WARP_SIZE, job.targets.count / WARP_SIZE + 1)) return;

    // A lane has hits only while its own target is a member.
    Totals<T, F> totals = {};
    for_each_ordinary<V>(job, first_place, [&](Members members, const Member<T>& member) {
        if (sum_members<V>(job, parameters, arrays, members, member, 0, 1, MAX_ROUNDS, totals)) return;
        defer(job, members, true);
        if (members.is_active()) totals = {};
    });
    if (first_place + lane_index() >= job.targets.count) return;
    u32 row = Members{first_place, FULL_WARP}.load(job).target.row;
#pragma unroll
    for (int k = 0; k < F::OUTPUTS; k++) arrays.sums[u64(row) * F::OUTPUTS + k] = totals.of[k];
}

// Launch: blocks of SUM_WARPS warps, a warp for each part of each deferred group.
// Writes: adds each part to its targets' sums.
template <class V, class F>
__global__ void __launch_bounds__(SUM_WARPS* WARP_SIZE)
    sum_parts(const __grid_constant__ Job<typename V::Real> job,
              const __grid_constant__ typename F::Parameters parameters,
              const __grid_constant__ SumArrays<typename V::Real, F> arrays, u32 deferred_count) {
    u32 item = blockIdx.x * SUM_WARPS + warp_in_block();
    if (item / job.parts >= deferred_count || job.watch.warp_is_stopped()) return;
    Members members = {job.deferred[item / job.parts].first_place, job.deferred[item / job.parts].lanes};
    auto member = members.load(job);
    Totals<typename V::Real, F> totals = {};
    sum_members<V>(job, parameters, arrays, members, member, item % job.parts, job.parts, UNBOUNDED, totals);
#pragma unroll
    for (int k = 0; k < F::OUTPUTS; k++) {
        if (members.is_active() && totals.of[k] != 0)
            atomicAdd(arrays.sums + u64(member.target.row) * F::OUTPUTS + k, totals.of[k]);
    }
}

}  // namespace nearkin
