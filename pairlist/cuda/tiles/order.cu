// Copies values from the caller's order to the slots, and sums back.
#include "nearkin-pairlist/tiles/sums.cuh"

using namespace nearkin;

// Launch: a thread for each slot.
// Writes: `width` words of each slot's record, from `first_word` on: its atom's entry of the array.
__global__ void arrange(const u32* order, u32 slots, const u32* array, u32 width, u32* records, u32 record_words,
                        u32 first_word) {
    if (thread_in_grid() >= slots) return;
    const u32* from = array + u64(order[thread_in_grid()]) * width;
    u32* to = records + thread_in_grid() * record_words + first_word;
    for (u32 word = 0; word < width; word++) to[word] = __ldg(from + word);
}

// Launch: a thread for each atom.
// Writes: each atom's row of `out`; in `fault` an earlier bad position, a tile loop that left some of its claims,
//         and a row that is not finite, unless BAD_ROW, its code, is zero.
//
// Reading the sums at random is several times faster than writing them so.
template <class T, int OUTPUTS, u8 BAD_ROW>
__global__ void collect(const __grid_constant__ PairListArgs<T> list, const SumRow<T, OUTPUTS>* sums, T* out,
                        FaultSlot* fault, const u32* next_entry) {
    await_earlier_kernels();
    u64 atom = thread_in_grid();
    if (atom >= list.count) return;
    if (atom == 0) atomicMin(fault, list.status->position_fault);
    if (atom == 0 && *next_entry < list.claims()) record_stop(fault);
    SumRow<T, OUTPUTS> row = sums[list.slots[atom]];
    bool is_finite = true;
#pragma unroll
    for (int k = 0; k < OUTPUTS; k++) out[atom * OUTPUTS + k] = row.of[k], is_finite &= isfinite(row.of[k]);
    if (!BAD_ROW || is_finite) return;
    record_fault(fault, BAD_ROW, atom);
    record_fault(&list.status->force_fault, BAD_ROW, atom);
}
