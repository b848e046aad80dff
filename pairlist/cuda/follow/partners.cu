// Finds the slot and the nearest image of each exclusion, and later checks that this image is still the nearest.
#include "nearkin-pairlist/state/list.cuh"
#include "nearkin/block.cuh"

using namespace nearkin;

// Launch:   a thread for each slot, in blocks of 256.
// Requires: the status's `partners` is zero.
// Writes:   `partner_rows`, and `partners` with each block's rows together. The two entries of one exclusion have
//           opposite shifts.
template <class T>
__global__ void __launch_bounds__(256, 4) find_partners(const __grid_constant__ PairListArgs<T> list, u32 slots) {
    __shared__ BlockScratch<u32> scratch;
    __shared__ u32 first_of_block;
    await_earlier_kernels();
    if (list.skips_build()) return;
    u32 slot = thread_in_grid(), atom = slot < list.count ? list.order[slot] : ~0u, from = 0, count = 0, total;
    if (atom < list.exclusion_rows) from = list.exclusion_starts[atom], count = list.exclusion_starts[atom + 1] - from;
    u32 first = block_exclusive_sum(count, scratch, &total);
    if (threadIdx.x == 0) first_of_block = atomicAdd(&list.status->partners, u64(total));
    __syncthreads();
    first += first_of_block;
    if (slot < slots) list.partner_rows[slot] = {first, first + count};

    for (u32 k = 0; k < count; k++) {
        u32 other = list.slots[list.excluded_atoms[from + k]];
        // Most exclusions are bonds, which no rounding could take to another image.
        Vec3<T> plain = load_record(list.points + other).position - load_record(list.points + slot).position;
        bool is_bond = length2(plain) < list.bounds(list.half_spacing).sure;
        list.partners[first + k] = {other, is_bond ? Vec3<i32>{0, 0, 0} : list.nearest_shift(slot, other)};
    }
}

// Launch: a thread for each atom's slot.
// Writes: the status's `has_stale_mask`, if that holds.
template <class T>
__global__ void check_partners(const __grid_constant__ PairListArgs<T> list) {
    if (thread_in_grid() >= list.count) return;
    list.template for_some_excluded<false>(thread_in_grid(), [&](const Excluded<T>& excluded) {
        if (excluded.has_changed && excluded.is_in_range) atomicMax(&list.status->has_stale_mask, 1ull);
    });
}
