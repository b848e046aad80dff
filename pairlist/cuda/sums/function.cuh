// Sums of a user's pair function F over the list. nearkin-nbr-search/function/pair.cuh describes F.
//
// Oracle: the function over oracle::pairs from both sides, matched in its pairs exactly and in its sums to rounding.
#pragma once
#include "nearkin-nbr-search/function/pair.cuh"
#include "nearkin-pairlist/tiles/loop.cuh"

namespace nearkin {

// Parameters up to this size stay in registers.
constexpr u32 HELD_PARAMETER_BYTES = 16;

// With HAS_PARITY, bit k of ODD says whether output k changes its sign when the atoms swap.
template <class T, class F, bool HAS_PARITY, u64 ODD>
struct UserSums {
    using Real = T;
    using Fields = typename F::Fields;
    static constexpr int OUTPUTS = F::OUTPUTS;
    static constexpr bool HAS_FIELDS = F::HAS_FIELDS, IS_EXACT = true;

    const typename F::Parameters& parameters;
    const Tables<T>& tables;

    __device__ void add(bool counts, const TilePair<T, Fields>& pair, T* own, T* other) const {
        if (!counts) return;
        T out[OUTPUTS] = {}, back[OUTPUTS] = {};
        Vec3<T> vector = pair.vector, reverse = {-vector.x, -vector.y, -vector.z};
        F::call(parameters, {pair.atom_i, pair.atom_j, vector, pair.distance2, pair.of_i, pair.of_j, false, tables},
                out);
        if (!HAS_PARITY)
            F::call(parameters,
                    {pair.atom_j, pair.atom_i, reverse, pair.distance2, pair.of_j, pair.of_i, false, tables}, back);
#pragma unroll
        for (int k = 0; k < OUTPUTS; k++) {
            own[k] += out[k];
            other[k] += !HAS_PARITY ? back[k] : ODD >> k & 1 ? -out[k] : out[k];
        }
    }

    __device__ void end_chunk() const {}
};

// Launch:   blocks of one warp, BLOCKS of which fit on a multiprocessor.
// Requires: `begin_function` has run.
// Writes:   adds the outputs of the live pairs to `sums`.
template <class T, class F, bool HAS_PARITY, u64 ODD, u32 BLOCKS, bool MAY_OVERFLOW>
__global__ void __launch_bounds__(WARP_SIZE, BLOCKS)
    add_function(const __grid_constant__ PairListArgs<T> list,
                 const __grid_constant__ typename F::Parameters parameters, const __grid_constant__ Tables<T> tables,
                 const typename F::Fields* fields, SumRow<T, F::OUTPUTS>* sums, u32* next_entry) {
    using Visitor = UserSums<T, F, HAS_PARITY, ODD>;
    auto run_with = [&](const typename F::Parameters& held) {
        Visitor visitor = {held, tables};
        TileLoop<Visitor>(list, fields, sums, visitor).template run_all<MAY_OVERFLOW>(next_entry);
    };
    if constexpr (sizeof(parameters) <= HELD_PARAMETER_BYTES) {
        // A copy from shared memory stays in registers, where the argument would be loaded again in each tile.
        __shared__ __align__(16) u8 bytes[HELD_PARAMETER_BYTES];
        typename F::Parameters held = parameters;
        if (lane_index() == 0) memcpy(bytes, &held, sizeof(held));
        __syncwarp();
        memcpy(&held, bytes, sizeof(held));
        run_with(held);
    } else {
        run_with(parameters);
    }
}

// Launch: a thread for each slot.
// Writes: the outputs of each slot's excluded pairs in `sums`; zero in `next_entry`.
template <class T, class F>
__global__ void begin_function(const __grid_constant__ PairListArgs<T> list,
                               const __grid_constant__ typename F::Parameters parameters,
                               const __grid_constant__ Tables<T> tables, const typename F::Fields* fields,
                               SumRow<T, F::OUTPUTS>* sums, u32* next_entry) {
    using Fields = typename F::Fields;
    u32 slot = thread_in_grid();
    if (slot >= list.super_clusters() * SUPER_CLUSTER) return;
    SumRow<T, F::OUTPUTS> row = {};
    list.for_each_excluded(slot, [&](const Excluded<T>& other) {
        if (!other.is_in_range) return;
        Fields of_i = F::HAS_FIELDS ? fields[slot] : Fields{}, of_j = F::HAS_FIELDS ? fields[other.slot] : Fields{};
        T outputs[F::OUTPUTS] = {};
        Vec3<T> vector = other.vector;
        F::call(parameters, {list.order[slot], other.atom, vector, length2(vector), of_i, of_j, true, tables}, outputs);
#pragma unroll
        for (int k = 0; k < F::OUTPUTS; k++) row.of[k] += outputs[k];
    });
    sums[slot] = row;
    if (slot == 0) *next_entry = 0;
}

}  // namespace nearkin
