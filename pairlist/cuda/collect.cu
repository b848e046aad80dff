// Puts the sums in the caller's order. Reading them at random is several times faster than writing them so.
#include "nearkin/pair_sums.cuh"

using namespace nearkin;

// Launch: a thread for each atom.
// Writes: each atom's row of `out`; in `fault` an earlier bad position, a sweep that left some of its `entries`, and
//         if IS_FORCE a row that is not finite.
template <class T, int OUTPUTS, bool IS_FORCE>
__global__ void collect(const u32* slots, u32 count, const SumRow<T, OUTPUTS>* sums, T* out, Status* status, u64* fault,
                        const u32* tickets, u32 entries) {
    u64 atom = thread_in_grid();
    if (atom >= count) return;
    if (atom == 0) atomicMin(fault, status->position_fault);
    if (atom == 0 && *tickets < entries) record_stop(fault);
    SumRow<T, OUTPUTS> row = sums[slots[atom]];
    bool is_finite = true;
#pragma unroll
    for (int k = 0; k < OUTPUTS; k++) out[atom * OUTPUTS + k] = row.of[k], is_finite &= isfinite(row.of[k]);
    if (!IS_FORCE || is_finite) return;
    record_fault(fault, FORCE_NOT_FINITE, atom);
    record_fault(&status->force_fault, FORCE_NOT_FINITE, atom);
}
