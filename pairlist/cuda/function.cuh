// Sums of a user's pair function F over the list. nearkin/function.cuh describes F.
//
// Oracle: the function over oracle::pairs from both sides, matched in its pairs exactly and in its sums to rounding.
#pragma once
#include "nearkin/function.cuh"
#include "nearkin/sweep.cuh"

namespace nearkin {

// The blocks to fit on a multiprocessor, which limits registers.
template <class T, class F>
constexpr u32 FUNCTION_BLOCKS = sizeof(T) == 4 && F::OUTPUTS == 1 && sizeof(typename F::Fields) <= 8 ? 32
                                : F::OUTPUTS * sizeof(T) <= 16 && sizeof(typename F::Fields) <= 32   ? 16
                                                                                                     : 8;

// With HAS_PARITY, bit k of ODD says whether output k changes its sign when the atoms swap.
template <class T, class F, bool HAS_PARITY, u64 ODD>
struct UserSums {
    using Real = T;
    using Fields = typename F::Fields;
    static constexpr int OUTPUTS = F::OUTPUTS;
    static constexpr bool HAS_FIELDS = F::HAS_FIELDS, IS_EXACT = true;

    const typename F::Parameters& parameters;
    const Tables<T>& tables;

    __device__ void add(bool counts, const Meeting<T, Fields>& pair, T* own, T* other) const {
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

    __device__ void end_item() const {}
};

// Launch: a block of one warp for each entry.
// Writes: adds the outputs of the live pairs to `sums`.
template <class T, class F, bool HAS_PARITY, u64 ODD>
__global__ void __launch_bounds__(WARP_SIZE, (FUNCTION_BLOCKS<T, F>))
    sweep_function(const __grid_constant__ Scene<T> scene, const __grid_constant__ typename F::Parameters parameters,
                   const __grid_constant__ Tables<T> tables, const typename F::Fields* fields, T* sums) {
    using Visitor = UserSums<T, F, HAS_PARITY, ODD>;
    Visitor visitor = {parameters, tables};
    Sweep<Visitor>::run(scene, load_record(scene.entries + blockIdx.x), fields, sums, visitor);
}

// Launch:   a thread for each slot.
// Requires: the sweep has run.
// Writes:   each atom's row, with its excluded pairs' outputs; zeros in `sums`; an earlier bad position in `fault`.
template <class T, class F>
__global__ void finish_function(const __grid_constant__ Scene<T> scene,
                                const __grid_constant__ typename F::Parameters parameters,
                                const __grid_constant__ Tables<T> tables, const typename F::Fields* fields, T* sums,
                                T* out, u64* fault) {
    u32 slot = thread_in_grid();
    T totals[F::OUTPUTS];
    take_sums(sums, slot, totals);
    if (slot == 0) atomicMin(fault, scene.status->position_fault);
    if (slot >= scene.count) return;

    using Fields = typename F::Fields;
    u32 atom = scene.order[slot];
    scene.for_each_excluded(slot, atom, [&](const Partner& partner, u32 other, Vec3<T> vector) {
        Fields of_i = F::HAS_FIELDS ? fields[slot] : Fields{}, of_j = F::HAS_FIELDS ? fields[partner.slot] : Fields{};
        T outputs[F::OUTPUTS] = {};
        F::call(parameters, {atom, other, vector, length2(vector), of_i, of_j, true, tables}, outputs);
#pragma unroll
        for (int k = 0; k < F::OUTPUTS; k++) totals[k] += outputs[k];
    });
#pragma unroll
    for (int k = 0; k < F::OUTPUTS; k++) out[u64(atom) * F::OUTPUTS + k] = totals[k];
}

}  // namespace nearkin
