// Neighbor lists from the tree, a warp for each 32 targets along the curve.
//
// Oracle: oracle::rows, matched exactly.
//
// Most groups fit their hits in shared memory, claim their rows with one atomic add, and write them: one pass. A group
// with more candidates counts to the end and then searches again, writing as it goes. A group with far more is
// deferred, and then split between many warps: search_parts counts, place_parts claims, and search_parts writes.
#include "nearkin/schedule.cuh"

using namespace nearkin;

// Mirrors gpu/search.rs.
constexpr u32 WARPS = 2;
// As many as Hopper's shared memory holds, which sets the limit on registers.
constexpr u32 BLOCKS_PER_MULTIPROCESSOR = 10;

template <class V, class T = typename V::Real>
__device__ inline void search_members(const Job<T>& job, GroupScratch<V>& scratch, Members members,
                                      const Member<T>& member) {
    Group<V> group(job, scratch, members);
    if (!group.prepare(member)) return;
    u32 row = member.target.row, index = member.target.index;

    u32 count = 0;
    u64 slot = 0, in_piles = 0;
    bool has_spilled = false;
#pragma unroll 1
    for (bool is_writing = false;; is_writing = true) {
        auto write = [&](bool ends_row) {
            if (V::TILES == 1) return;
            write_hits(job, scratch.tiles, group.hit_tiles, group.hits, slot, ends_row, index);
            slot += group.hits;
        };
        auto empty_tiles = [&] {
            if (is_writing) write(false);
            count += group.hits, has_spilled = true;
        };
        auto take_pile = [&](const Pile<T>& pile) { return pile.count_into(in_piles); };
        bool finished = group.sweep(0, 1, MAX_ROUNDS, empty_tiles, take_pile);
        if (!finished) return defer(job, members, true);
        if (!is_writing) {
            if (job.has(STATS) && lane_index() == 0)
                job.record_stats(__popc(members.lanes), group.candidates, group.nodes);
            bool fits;
            slot = claim_rows(job, members.is_active(), row, in_piles + (count + group.hits), fits);
            if (!fits) return;
            if (has_spilled) continue;
        }
        return write(true);
    }
}

// Launch: blocks of WARPS warps, a warp for each group, and at least one block.
// Writes: the counts, starts and rows of every group that is not deferred; the tally.
template <class V>
__global__ void __launch_bounds__(WARPS* WARP_SIZE, BLOCKS_PER_MULTIPROCESSOR)
    search_groups(const __grid_constant__ Job<typename V::Real> job) {
    __shared__ GroupScratch<V> scratch[WARPS];
    u32 first_place = (blockIdx.x * WARPS + warp_in_block()) * WARP_SIZE;
    if (job.has_faulty_input() || first_place >= job.targets.count) return;
    if (!job.begin_item(first_place / WARP_SIZE, job.targets.count / WARP_SIZE + 1)) return;

    for_each_ordinary<V>(job, first_place, [&](Members members, const Member<typename V::Real>& member) {
        search_members<V>(job, scratch[warp_in_block()], members, member);
    });
}

// Whether the images of a deferred group show at once that a row or the list is too long. All lanes call it.
template <class T>
__device__ inline bool is_hopeless(const Job<T>& job, Members members, const Member<T>& member, u32 part) {
    double least = members.is_active() ? least_row(job, member) : 0;
    if (!warp_any(least > 0)) return false;
    ImageRange images;
    if (!find_images<false>(job, member, images)) return true;
    if (least >= job.row_limit) job.note_long_row(member.target.row);
    if (warp_any(least >= job.row_limit)) return true;
    u64 pairs = warp_sum(u64(least));
    if (pairs > job.limit && part == 0 && lane_index() == 0) job.tally->seen.add(pairs);
    return pairs > job.limit;
}

// Counts the parts of the deferred groups if the variant has one tile, and otherwise writes them.
//
// Launch:   blocks of WARPS warps, a warp for each part of each deferred group.
// Counting: writes part_counts[(deferred * parts + part) * 32 + lane], which is zero once too many pairs were seen.
// Writing:  requires that place_parts has made offsets of those, and that the list has room for every row.
template <class V>
__global__ void __launch_bounds__(WARPS* WARP_SIZE)
    search_parts(const __grid_constant__ Job<typename V::Real> job, u32 deferred_count) {
    constexpr bool is_writing = V::TILES > 1;
    __shared__ GroupScratch<V> all_scratch[WARPS];
    GroupScratch<V>& scratch = all_scratch[warp_in_block()];
    u32 item = blockIdx.x * WARPS + warp_in_block(), part = item % job.parts;
    if (item / job.parts >= deferred_count) return;
    Deferred* deferred = job.deferred + item / job.parts;
    u32* part_count = job.part_counts + u64(item) * WARP_SIZE + lane_index();
    if (!is_writing) *part_count = 0;

    Members members = {deferred->first_place, deferred->lanes};
    auto member = members.load(job);
    if (!is_writing && V::GENERAL && job.lattices && is_hopeless(job, members, member, part)) return;
    if (job.should_give_up() || (!is_writing && shuffle(job.tally->seen.read(), 0) > job.limit)) return;
    Group<V> group(job, scratch, members);
    if (!group.prepare(member)) return;
    u32 leader = __ffs(members.lanes) - 1;
    u64 slot = is_writing ? job.starts[member.target.row] + *part_count : 0;
    u64 in_piles = 0;
    auto take_pile = [&](const Pile<typename V::Real>& pile) { return pile.count_into(in_piles); };
    auto check_length = [&] {
        if (!is_writing && members.is_active() && slot + in_piles >= job.row_limit)
            job.note_long_row(member.target.row);
    };
    if (__popc(members.lanes) == 1) {
        ShiftFinder<typename V::Real> find_shift(job, member.target.index, V::SHIFTS);
        slot = shuffle(slot, leader);
        auto keep = [&](bool hit, u32 label, Vec3<i32> shift) {
            u32 hits = warp_ballot(hit);
            u64 at = slot + __popc(hits & lanes_below());
            if (is_writing && hit) job.indices[at] = label;
            if (V::SHIFTS && hit) job.store_shift(at, find_shift(shift, label));
            slot += __popc(hits), check_length();
        };
        group.sweep_alone(part, job.parts, keep, take_pile);
        slot = lane_index() == leader ? slot : 0;
    } else {
        auto empty_tiles = [&] {
            if (is_writing)
                write_hits(job, scratch.tiles, group.hit_tiles, group.hits, slot, false, member.target.index);
            slot += group.hits, check_length();
        };
        group.sweep(part, job.parts, UNBOUNDED, empty_tiles, take_pile);
        empty_tiles();
    }
    if (is_writing) return;

    if (members.is_active()) slot += in_piles;
    *part_count = min(slot, u64(~0u));
    u64 pairs = warp_sum(slot);
    if (lane_index() > 0) return;
    job.tally->seen.add(pairs);
    if (job.has(STATS))
        atomicAdd(&deferred->candidates, u64(group.candidates)), atomicAdd(&deferred->nodes, u64(group.nodes));
}

// Launch: whole warps, one for each deferred group.
// Writes: its rows' counts and starts, and each part's offset in its row in place of the part's count.
template <class T>
__global__ void place_parts(const __grid_constant__ Job<T> job, u32 deferred_count) {
    constexpr u32 IN_FLIGHT = 16;
    u64 number = thread_in_grid() / WARP_SIZE, count = 0;
    if (number >= deferred_count) return;
    u32* of_parts = job.part_counts + number * job.parts * WARP_SIZE + lane_index();
    for (u32 first = 0; first < job.parts; first += IN_FLIGHT) {
        u32 counts[IN_FLIGHT];
#pragma unroll
        for (u32 k = 0; k < IN_FLIGHT; k++) counts[k] = first + k < job.parts ? of_parts[(first + k) * WARP_SIZE] : 0;
#pragma unroll
        for (u32 k = 0; k < IN_FLIGHT; count += counts[k++])
            if (first + k < job.parts) of_parts[(first + k) * WARP_SIZE] = count;
    }
    Deferred deferred = job.deferred[number];
    if (job.has(STATS) && lane_index() == 0)
        job.record_stats(__popc(deferred.lanes), deferred.candidates, deferred.nodes);
    bool fits;
    Members members = {deferred.first_place, deferred.lanes};
    claim_rows(job, members.is_active(), members.load(job).target.row, count, fits);
}
