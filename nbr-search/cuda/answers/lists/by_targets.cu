// Neighbor lists by brute force, a warp for each target.
//
// Oracle: oracle::rows, matched exactly.
//
// A block takes some adjacent targets, and stages their rows in shared memory. It then claims room for all of them, and
// writes them. A row that was too long to stage is searched again.
#include "nearkin-nbr-search/answers/lists/gpu/by_targets.rs"
#include "nearkin-nbr-search/candidates/brute_force/method.cuh"
#include "nearkin/block.cuh"

using namespace nearkin;

// The hits that a warp can stage, for all of its targets.
constexpr u32 STAGED_PAIRS = 512;
constexpr u32 BLOCKS_PER_MULTIPROCESSOR = 4;
// A long row reports how far it has come after this many pairs, and gives up if that or the list is past its limit.
constexpr u32 PAIRS_BETWEEN_REPORTS = 1 << 14;

// An image is staged as a float that has a byte for each axis.
struct alignas(8) StagedHit {
    static constexpr float MOST_CELLS = 120;
    u32 id;
    float bytes;

    __device__ static StagedHit of(u32 id, Vec3<float> image) {
        return {id, fmaf(image.z, 0x10000, fmaf(image.y, 0x100, image.x + 0x808080))};
    }
    __device__ Vec3<i32> image() const {
        i32 word = bytes;
        return {(word & 0xff) - 0x80, (word >> 8 & 0xff) - 0x80, (word >> 16) - 0x80};
    }
};

struct WarpScratch {
    StagedHit hits[STAGED_PAIRS];
    // The method's queue, and then the shifts on their way out.
    u32 words[3 * WARP_SIZE];
};

// Nothing here is a call, after which the compiler would no longer know what is uniform in a warp.

// One lane reports that a row has come to `count` pairs. Returns whether to go on.
template <class T>
__device__ inline bool report_row(const SearchArgs<T>& search, u64 limit, u32 row, u64 count) {
    if (count >= search.row_limit) search.record_long_row(row);
    return search.status->seen.add(PAIRS_BETWEEN_REPORTS) + PAIRS_BETWEEN_REPORTS <= limit && !search.has_given_up();
}

// Returns the length of a row, or zero if it gave up, and stages as much of it as there is room for after the `used`.
template <class T, bool IS_PLAIN>
__device__ inline u32 count_row(const SearchArgs<T>& search, const RowsArgs& rows, const Window<T>& window,
                                WarpScratch& scratch, u32 used) {
    u32 end = used, reports = 0;
    auto keep = [&](u32 hits, u32 id, Vec3<float> image) {
        u32 place = end + __popc(hits & lanes_below());
        StagedHit hit = StagedHit::of(id, image);
        if (bool(hits & 1u << lane_index()) & (place < STAGED_PAIRS)) scratch.hits[place] = hit;
        end += __popc(hits);
        if (end < STAGED_PAIRS + PAIRS_BETWEEN_REPORTS) return true;
        end -= PAIRS_BETWEEN_REPORTS, reports++;
        return warp_all(lane_index() > 0 ||
                        report_row(search, rows.limit, window.target.row, u64(reports) * PAIRS_BETWEEN_REPORTS));
    };
    if (!BruteForce<T, IS_PLAIN>(search, window, scratch.words).find_hits(keep)) return 0;
    u64 count = u64(reports) * PAIRS_BETWEEN_REPORTS + (end - used);
    if (count < search.row_limit) return count;
    if (lane_index() == 0) search.record_long_row(window.target.row);
    return 0;
}

template <class T, bool IS_PLAIN>
__device__ inline Vec3<i32> pair_shift(const SearchArgs<T>& search, const Window<T>& window, u32 id, Vec3<i32> image) {
    return window.shift_of(image) + window.wrap -
           search.sources.wraps[BruteForce<T, IS_PLAIN>::particle_of(search, id)];
}

template <class T, bool IS_PLAIN>
__device__ inline void write_staged(const SearchArgs<T>& search, const ListArraysArgs& arrays, const Window<T>& window,
                                    const StagedHit* staged, u32* words, u64 slot, u32 count) {
#pragma unroll 1
    for (u32 done = 0; done < count; done += WARP_SIZE) {
        u32 own = done + lane_index(), dims = IS_PLAIN ? 3 : arrays.dims;
        StagedHit hit = staged[min(own, count - 1)];
        if (own < count) arrays.store_pair(slot + own, window.target.row, hit.id);
        if (!arrays.shifts) continue;
        // Adjacent lanes store adjacent words.
        Vec3<i32> shift = pair_shift<T, IS_PLAIN>(search, window, hit.id, hit.image());
        __syncwarp();
#pragma unroll
        for (u32 k = 0; k < 3; k++)
            if (k < dims) words[lane_index() * dims + k] = shift[k];
        __syncwarp();
        i32* to = arrays.shifts + (slot + done) * dims + lane_index();
        u32 filled = min(count - done, WARP_SIZE) * dims;
#pragma unroll
        for (u32 word = 0; word < 3 * WARP_SIZE; word += WARP_SIZE)
            if (word + lane_index() < filled) __stcs(to + word, i32(words[word + lane_index()]));
    }
    __syncwarp();
}

template <class T>
__device__ inline void search_and_write(const SearchArgs<T>& search, const ListArraysArgs& arrays,
                                        const Window<T>& window, u32* queue, u64 slot) {
    BruteForce<T, false>(search, window, queue).find_hits([&](u32 hits, u32 id, Vec3<float> image) {
        bool hit = hits >> lane_index() & 1;
        u64 before = slot, at = slot + __popc(hits & lanes_below());
        if (hit) arrays.store_pair(at, window.target.row, id);
        if (hit && arrays.shifts) arrays.store_shift(at, pair_shift<T, false>(search, window, id, convert<i32>(image)));
        slot += __popc(hits);
        return before / PAIRS_BETWEEN_REPORTS == slot / PAIRS_BETWEEN_REPORTS || !search.watch.warp_is_stopped();
    });
}

// The pairs of the blocks before this one, by the look-back of grid.cuh with a thread for each earlier block.
// A block's word is zero, then has its own `pairs`, and then those of all up to it. All threads call it.
__device__ inline u64 pairs_before(u64* totals, u32 block, u64 pairs) {
    constexpr u64 IS_WRITTEN = 1ull << 62, IS_RUNNING = 1ull << 63;
    __shared__ BlockScratch<u64> scratch;
    if (threadIdx.x == 0) store_relaxed(totals + block, IS_WRITTEN | pairs);
    auto join = [](u64 nearer, u64 further) { return nearer & IS_RUNNING ? nearer : nearer + further; };
    u64 before = 0;
    for (u32 end = block; !(before & IS_RUNNING); end -= blockDim.x) {
        u64 word = threadIdx.x < end ? 0 : IS_RUNNING, more;
        while (word == 0) word = load_relaxed(totals + (end - 1 - threadIdx.x));
        block_inclusive_scan(word & ~IS_WRITTEN, join, scratch, &more);
        before += more;
    }
    if (threadIdx.x == 0) store_relaxed(totals + block, before + pairs);
    return before & ~IS_RUNNING;
}

// Launch:   blocks of TARGET_WARPS warps, one for each TARGET_WARPS * `args.per_warp` targets, and at least one.
// Requires: `args.totals` is null or has a zero for each block, as it does again afterward.
// Writes:   the rows with their counts and starts, or the edges, with no room between rows; the status, which it posts.
template <class T, bool IS_PLAIN>
__global__ void __launch_bounds__(TARGET_WARPS* WARP_SIZE, BLOCKS_PER_MULTIPROCESSOR)
    search_targets(const __grid_constant__ SearchArgs<T> search, const __grid_constant__ RowsArgs rows,
                   const __grid_constant__ TargetArgs args) {
    static_assert(TARGET_WARPS * MOST_PER_WARP <= WARP_SIZE, "a lane stands for each target of the block");
    __shared__ Window<T> windows[WARP_SIZE];
    __shared__ WarpScratch all_scratch[TARGET_WARPS];
    __shared__ u32 counts[WARP_SIZE], ticket;
    __shared__ u64 claimed;
    u32 warp = shuffle(warp_in_block(), 0), lane = lane_index(), per_block = TARGET_WARPS * args.per_warp;
    WarpScratch& scratch = all_scratch[warp];

    // Blocks that wait for earlier ones are numbered as they start.
    u32 block = blockIdx.x;
    if (args.totals) {
        if (threadIdx.x == 0) ticket = search.status->started.add(1);
        __syncthreads();
        block = shuffle(ticket, 0);
    }
    if (u32 own = threadIdx.x / LANES_PER_WINDOW; warp * WARP_SIZE < per_block * LANES_PER_WINDOW) {
        bool is_too_large = search.sources.status->tests > args.most_tests;
        if (is_too_large && thread_in_grid() == 0) search.record_long_row(0);
        bool is_wanted = !search.has_faulty_input() & search.begin_item(block, gridDim.x) & !is_too_large;
        u32 row = block * per_block + own, rows = search.targets.count;
        if (warp_all(is_wanted && rows > 0)) windows[own].open(search, min(row, rows - 1));
        if (lane % LANES_PER_WINDOW == 0)
            is_wanted&& row < rows ? windows[own].check_images(search) : windows[own].close();
    }
    __syncthreads();

    u32 first = warp * args.per_warp, staged_rows = 0;
#pragma unroll 1
    for (u32 own = first, used = 0; own < first + args.per_warp; own++) {
        const Window<T>& window = windows[own];
        u32 count = count_row<T, IS_PLAIN>(search, rows, window, scratch, used);
        if (lane == 0) counts[own] = count;
        if (count == 0 || count > STAGED_PAIRS - used) continue;
        Vec3<float> cells = window.cells + window.margin;
        if (warp_all(fmaxf(fmaxf(cells.x, cells.y), cells.z) < StagedHit::MOST_CELLS))
            used += count, staged_rows |= 1u << own;
    }
    __syncthreads();

    u32 count = lane < per_block ? counts[lane] : 0, row = block * per_block + lane;
    bool has_row = lane < per_block && row < search.targets.count;
    u64 end = warp_inclusive_sum(u64(count)), pairs = shuffle(end, WARP_SIZE - 1);
    if (threadIdx.x == 0) claimed = search.status->pairs.add(pairs);
    if (warp == 1) {
        if (u32 longest = warp_max(count); lane == 0) search.status->row.offer(longest);
        if (has_row && search.has(STATS)) search.record_stats(1, windows[lane].end - windows[lane].begin, 0);
    }
    u64 start = args.totals ? pairs_before(args.totals, block, pairs) : 0;
    __syncthreads();
    if (!args.totals) start = claimed;
    if (warp == 0 && (search.mailbox || args.totals) && search.finish_block() && args.totals)
        for (u32 other = lane; other < gridDim.x; other += WARP_SIZE) args.totals[other] = 0;

    bool fits = warp_all(search.has(LIST) && start + pairs <= rows.capacity);
    start += end - count;
    if (warp == 1 && has_row) {
        rows.counts[row] = count;
        if (search.has(LIST)) rows.starts[row] = start;
    }
#pragma unroll 1
    for (u32 own = first, used = 0; fits && own < first + args.per_warp; own++) {
        u64 slot = shuffle(start, own);
        if (u32 length = shuffle(count, own); staged_rows >> own & 1) {
            write_staged<T, IS_PLAIN>(search, rows.arrays, windows[own], scratch.hits + used, scratch.words, slot,
                                      length);
            used += length;
        } else if (length > 0) {
            search_and_write(search, rows.arrays, windows[own], scratch.words, slot);
        }
    }
}
