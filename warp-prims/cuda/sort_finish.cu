// Sorting by counting the keys that belong earlier: within short runs after the sweeps, or over a small input.
#include "nearkin/sort.cuh"

using namespace nearkin;

// Mirrored in src/gpu/sort.rs.
constexpr u32 THREADS = 256;
constexpr u32 KEYS_PER_SMALL_BLOCK = 16;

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
    // The warp probes 32 distances a round, farther and farther apart and then closer again.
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

    // The sorted place of key `i`, where the warp has neighboring keys. Over the budget, it leaves the key where it is.
    __device__ u32 place_in_long_run(u32 i, Control* control) const {
        const u32 first = shuffle(i, 0), last = shuffle(i, WARP_SIZE - 1);
        const u32 begin = first - extent(first, -1), end = last + 1 + extent(last, 1);
        if (end - begin > FREE_SPAN) {
            const u64 work = u64(end - begin) * WARP_SIZE;
            const u64 spent = lane_index() == 0 ? atomicAdd(&control->finish_work, work) + work : 0;
            if (warp_any(is_over_budget(spent, count))) return i;
        }
        const K own = keys[i] & order;
        u32 place = first - count_beyond<true>(begin, first, own) + count_beyond<false>(last + 1, end, own);
        for (u32 lane = 0; lane <= last - first; ++lane) {
            const K other = shuffle(own, lane);
            place += lane < lane_index() ? other <= own : other < own;
        }
        return place;
    }
};

// Sorts each run that the sweeps left.
//
// Launch:   one thread for each pair, in blocks of THREADS.
// Requires: job.scratch sorted by control->plan.finish_depth digits. If that is zero, it does nothing.
// Writes:   job.data, sorted, unless control->finish_work ends over the budget.
// Oracle:   oracle::sort_order, matched exactly.
//
// A key moves down by the greater keys before it and up by the lesser ones after it. No key of another run is
// either, so a warp simply looks outward until all of its lanes have left their runs.
template <class K, class V>
__global__ __launch_bounds__(THREADS) void finish(Job<K, V> job, Control* control) {
    __shared__ K window[HALO + THREADS + HALO];
    __shared__ __align__(16) K staged[THREADS / WARP_SIZE][STAGED];
    const u32 depth = control->plan.finish_depth;
    if (depth == 0) return;
    const Runs<K> runs = {job.scratch.keys, job.count, job.bits.template mask<K>(depth), job.bits.template mask<K>(),
                          staged[warp_in_block()]};
    const i64 i = thread_in_grid();
    const bool has_pair = i < job.count;

    // Beyond the ends lie the least and the greatest key, which move nothing.
    const auto key_at = [&](i64 j) { return j < 0 ? K(0) : j < job.count ? runs.keys[j] : ~K(0); };
    const K whole_key = key_at(i);
    V value;
    if constexpr (HAS_VALUES<V>) value = has_pair ? job.scratch.values[i] : 0;
    K* own = window + HALO + threadIdx.x;
    if (threadIdx.x < HALO) own[-i32(HALO)] = key_at(i - HALO) & runs.order;
    if (threadIdx.x >= THREADS - HALO) own[HALO] = key_at(i + HALO) & runs.order;
    const K key = *own = whole_key & runs.order;
    __syncthreads();

    const K least_in_run = key & runs.prefix, greatest_in_run = key | (runs.order ^ runs.prefix);
    u32 place = i;
    bool is_open = true;
    for (i32 distance = 1; is_open && distance < i32(HALO); distance += 2) {
        const K before = own[-distance - 1], after = own[distance + 1];
        place += (own[distance] < key) + (after < key) - (own[-distance] > key) - (before > key);
        is_open = warp_any(has_pair && (before >= least_in_run || after <= greatest_in_run));
    }
    if (is_open) place = runs.place_in_long_run(Min{}(i, i64(job.count) - 1), control);
    if (has_pair) {
        job.data.keys[place] = whole_key;
        if constexpr (HAS_VALUES<V>) job.data.values[place] = value;
    }
}

// Sorts a few thousand pairs in one launch, by comparing every key with every other.
//
// Launch:   one block of THREADS threads for each KEYS_PER_SMALL_BLOCK pairs.
// Requires: *arrivals zero, as it is again afterwards.
// Writes:   job.data, sorted.
// Oracle:   oracle::sort_order, matched exactly.
template <class K, class V>
__global__ __launch_bounds__(THREADS) void sort_small(Job<K, V> job, u32* arrivals) {
    __shared__ u32 places[KEYS_PER_SMALL_BLOCK];
    const K order = job.bits.template mask<K>();
    const u32 first = blockIdx.x * KEYS_PER_SMALL_BLOCK;
    if (threadIdx.x < KEYS_PER_SMALL_BLOCK) places[threadIdx.x] = 0;
    __syncthreads();

    const u32 i = first + threadIdx.x;
    const bool has_pair = threadIdx.x < KEYS_PER_SMALL_BLOCK && i < job.count;
    const K key = has_pair ? job.data.keys[i] : 0;
    V value;
    if constexpr (HAS_VALUES<V>) value = has_pair && !job.numbers_values ? job.data.values[i] : i;

    K own[KEYS_PER_SMALL_BLOCK];
    u32 earlier[KEYS_PER_SMALL_BLOCK] = {};
#pragma unroll
    for (u32 k = 0; k < KEYS_PER_SMALL_BLOCK; ++k) own[k] = job.data.keys[Min{}(first + k, job.count - 1)] & order;
    // Equal keys count only if they come first. Those of this block are left to the end.
#pragma unroll 4
    for (u32 j = threadIdx.x; j < first; j += THREADS) {
        const K other = job.data.keys[j] & order;
#pragma unroll
        for (u32 k = 0; k < KEYS_PER_SMALL_BLOCK; ++k) earlier[k] += other <= own[k];
    }
#pragma unroll 4
    for (u32 j = first + threadIdx.x; j < job.count; j += THREADS) {
        const K other = job.data.keys[j] & order;
#pragma unroll
        for (u32 k = 0; k < KEYS_PER_SMALL_BLOCK; ++k) earlier[k] += other < own[k];
    }
#pragma unroll
    for (u32 k = 0; k < KEYS_PER_SMALL_BLOCK; ++k) {
        const u32 in_warp = warp_sum(earlier[k]);
        if (lane_index() == 0) atomicAdd(&places[k], in_warp);
    }
    __syncthreads();

    if (has_pair) {
        u32 place = places[threadIdx.x];
#pragma unroll
        for (u32 k = 0; k < KEYS_PER_SMALL_BLOCK; ++k) place += k < threadIdx.x && own[k] == (key & order);
        job.scratch.keys[place] = key;
        if constexpr (HAS_VALUES<V>) job.scratch.values[place] = value;
    }
    if (!is_last_to_arrive(arrivals)) return;

    for (u32 start = threadIdx.x; start < job.count; start += BATCH * THREADS) {
        K keys[BATCH];
        V values[BATCH];
#pragma unroll
        for (u32 k = 0; k < BATCH; ++k) {
            const u32 j = Min{}(start + k * THREADS, job.count - 1);
            keys[k] = job.scratch.keys[j];
            if constexpr (HAS_VALUES<V>) values[k] = job.scratch.values[j];
        }
#pragma unroll
        for (u32 k = 0, j = start; k < BATCH; ++k, j += THREADS) {
            if (j >= job.count) break;
            job.data.keys[j] = keys[k];
            if constexpr (HAS_VALUES<V>) job.data.values[j] = values[k];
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
