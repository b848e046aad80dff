// Sorting by counting the keys that belong earlier: within short runs after the passes, or over a small input.
#include "nearkin-warp-prims/sort/digits.cuh"

using namespace nearkin;

constexpr u32 THREADS = FINISH_THREADS;
constexpr u32 HALO = 32;        // How far a run is followed in shared memory.
constexpr u32 STAGED = 128;     // Keys of a longer run that a warp fetches at once.
constexpr u32 BATCH = 8;        // Loads in flight while the last block of a small sort copies back.
constexpr u32 FREE_SPAN = 128;  // Longer spans count against the budget. Shorter ones are not worth an atomic.

// Keys that are sorted by the bits of `prefix`. A run is a stretch in which those agree.
template <class K>
struct Runs {
    const K* keys;
    u32 count;
    K prefix;
    K order;    // All the bits that order keys.
    K* staged;  // The warp's own STAGED keys of shared memory.

    // How many keys in a row, from the one beside `i` in the direction `step`, are in the run of key `i`.
    // The warp tries 32 distances a round, farther and farther apart and then closer again.
    __device__ u32 extent(u32 i, i32 step) const {
        const K own = keys[i];
        const u64 room = step < 0 ? i : count - 1 - i;
        u64 known = 0;
        bool is_bracketed = false;
        for (u64 stride = 1; stride > 0; stride = is_bracketed ? stride / WARP_SIZE : stride * WARP_SIZE) {
            const u64 distance = known + (lane_index() + 1) * stride;
            const u32 inside = warp_count(distance <= room && ((keys[i + step * i64(distance)] ^ own) & prefix) == 0);
            known += inside * stride;
            is_bracketed |= inside < WARP_SIZE;
        }
        return known;
    }

    // How many of the keys in [begin, end) are greater than the caller's own, or else less. The warp reads them once.
    template <bool GREATER>
    __device__ u32 count_beyond(u32 begin, u32 end, K own) const {
        u32 found = 0;
        for (u32 left = end - begin; left > 0; left -= Min{}(left, STAGED)) {
            __syncwarp();
#pragma unroll
            for (u32 row = 0, k = lane_index(); row < STAGED / WARP_SIZE; ++row, k += WARP_SIZE) {
                staged[k] = k < left ? keys[end - left + k] & order : GREATER ? K(0) : ~K(0);
            }
            __syncwarp();
#pragma unroll 1
            for (u32 step = 0; step < Min{}(left, STAGED); step += 8) {
#pragma unroll
                for (u32 k = 0; k < 8; ++k) found += GREATER ? staged[step + k] > own : staged[step + k] < own;
            }
        }
        return found;
    }

    // The sorted index of key `i`, where the warp has neighboring keys. Over the budget, it leaves the key where it is.
    __device__ u32 rank_in_long_run(u32 i, SortState* state) const {
        const u32 first = shuffle(i, 0), last = shuffle(i, WARP_SIZE - 1);
        const u32 begin = first - extent(first, -1), end = last + 1 + extent(last, 1);
        if (end - begin > FREE_SPAN) {
            const u64 work = u64(end - begin) * WARP_SIZE;
            const u64 spent = lane_index() == 0 ? atomicAdd(&state->finish_work, work) + work : 0;
            if (warp_any(is_over_budget(spent, count))) return i;
        }
        const K own = keys[i] & order;
        u32 rank = first - count_beyond<true>(begin, first, own) + count_beyond<false>(last + 1, end, own);
        for (u32 lane = 0; lane <= last - first; ++lane) {
            const K other = shuffle(own, lane);
            rank += lane < lane_index() ? other <= own : other < own;
        }
        return rank;
    }
};

// Sorts each run that the passes left.
//
// Launch:   one thread for each pair, in blocks of THREADS.
// Requires: args.spare() sorted by state->plan.finish_depth digits. If that is zero, it does nothing.
// Writes:   args.data(), sorted, unless state->finish_work ends over the budget.
// Oracle:   oracle::sort_order, matched exactly.
//
// A key moves down by the greater keys before it and up by the lesser ones after it. No key of another run is
// either, so a warp simply looks outward until all of its lanes have left their runs.
template <class K, class V>
__global__ __launch_bounds__(THREADS) void finish(SortArgs<K, V> args, SortState* state) {
    __shared__ K window[HALO + THREADS + HALO];
    __shared__ __align__(16) K staged[THREADS / WARP_SIZE][STAGED];
    const u32 depth = state->plan.finish_depth;
    if (depth == 0) return;
    const Runs<K> runs = {args.spare_keys, args.count, args.bits.template mask<K>(depth), args.bits.template mask<K>(),
                          staged[warp_in_block()]};
    const i64 i = thread_in_grid();
    const bool has_pair = i < args.count;

    // Beyond the ends lie the least and the greatest key, which move nothing.
    const auto key_at = [&](i64 j) { return j < 0 ? K(0) : j < args.count ? runs.keys[j] : ~K(0); };
    const K whole_key = key_at(i);
    V value;
    if constexpr (HAS_VALUES<V>) value = has_pair ? args.spare_values[i] : 0;
    K* own = window + HALO + threadIdx.x;
    if (threadIdx.x < HALO) own[-i32(HALO)] = key_at(i - HALO) & runs.order;
    if (threadIdx.x >= THREADS - HALO) own[HALO] = key_at(i + HALO) & runs.order;
    const K key = *own = whole_key & runs.order;
    __syncthreads();

    const K least_in_run = key & runs.prefix, greatest_in_run = key | (runs.order ^ runs.prefix);
    u32 rank = i;
    bool is_open = true;
    for (i32 distance = 1; is_open && distance < i32(HALO); distance += 2) {
        const K before = own[-distance - 1], after = own[distance + 1];
        rank += (own[distance] < key) + (after < key) - (own[-distance] > key) - (before > key);
        is_open = warp_any(has_pair && (before >= least_in_run || after <= greatest_in_run));
    }
    if (is_open) rank = runs.rank_in_long_run(Min{}(i, i64(args.count) - 1), state);
    if (has_pair) {
        args.keys[rank] = whole_key;
        if constexpr (HAS_VALUES<V>) args.values[rank] = value;
    }
}

// Sorts a few thousand pairs in one launch, by comparing every key with every other.
//
// Launch:   one block of THREADS threads for each KEYS_PER_SMALL_BLOCK pairs.
// Requires: *arrivals zero, as it is again afterwards.
// Writes:   args.data(), sorted.
// Oracle:   oracle::sort_order, matched exactly.
template <class K, class V>
__global__ __launch_bounds__(THREADS) void sort_small(SortArgs<K, V> args, u32* arrivals) {
    __shared__ u32 ranks[KEYS_PER_SMALL_BLOCK];
    const K order = args.bits.template mask<K>();
    const u32 first = blockIdx.x * KEYS_PER_SMALL_BLOCK;
    if (threadIdx.x < KEYS_PER_SMALL_BLOCK) ranks[threadIdx.x] = 0;
    __syncthreads();

    const u32 i = first + threadIdx.x;
    const bool has_pair = threadIdx.x < KEYS_PER_SMALL_BLOCK && i < args.count;
    const K key = has_pair ? args.keys[i] : 0;
    V value;
    if constexpr (HAS_VALUES<V>) value = has_pair && !args.numbers_values ? args.values[i] : i;

    K own[KEYS_PER_SMALL_BLOCK];
    u32 earlier[KEYS_PER_SMALL_BLOCK] = {};
#pragma unroll
    for (u32 k = 0; k < KEYS_PER_SMALL_BLOCK; ++k) own[k] = args.keys[Min{}(first + k, args.count - 1)] & order;
    // Equal keys count only if they come first. Those of this block are left to the end.
#pragma unroll 4
    for (u32 j = threadIdx.x; j < first; j += THREADS) {
        const K other = args.keys[j] & order;
#pragma unroll
        for (u32 k = 0; k < KEYS_PER_SMALL_BLOCK; ++k) earlier[k] += other <= own[k];
    }
#pragma unroll 4
    for (u32 j = first + threadIdx.x; j < args.count; j += THREADS) {
        const K other = args.keys[j] & order;
#pragma unroll
        for (u32 k = 0; k < KEYS_PER_SMALL_BLOCK; ++k) earlier[k] += other < own[k];
    }
#pragma unroll
    for (u32 k = 0; k < KEYS_PER_SMALL_BLOCK; ++k) {
        const u32 in_warp = warp_sum(earlier[k]);
        if (lane_index() == 0) atomicAdd(&ranks[k], in_warp);
    }
    __syncthreads();

    if (has_pair) {
        u32 rank = ranks[threadIdx.x];
#pragma unroll
        for (u32 k = 0; k < KEYS_PER_SMALL_BLOCK; ++k) rank += k < threadIdx.x && own[k] == (key & order);
        args.spare_keys[rank] = key;
        if constexpr (HAS_VALUES<V>) args.spare_values[rank] = value;
    }
    if (!is_last_to_arrive(arrivals)) return;

    for (u32 start = threadIdx.x; start < args.count; start += BATCH * THREADS) {
        K keys[BATCH];
        V values[BATCH];
#pragma unroll
        for (u32 k = 0; k < BATCH; ++k) {
            const u32 j = Min{}(start + k * THREADS, args.count - 1);
            keys[k] = args.spare_keys[j];
            if constexpr (HAS_VALUES<V>) values[k] = args.spare_values[j];
        }
#pragma unroll
        for (u32 k = 0, j = start; k < BATCH; ++k, j += THREADS) {
            if (j >= args.count) break;
            args.keys[j] = keys[k];
            if constexpr (HAS_VALUES<V>) args.values[j] = values[k];
        }
    }
}

// The order that a sort by no bits gives.
//
// Launch:   one thread for each value.
// Writes:   order[i] = i.
__global__ void number(u32* order, u32 count) {
    if (thread_in_grid() < count) order[thread_in_grid()] = thread_in_grid();
}
