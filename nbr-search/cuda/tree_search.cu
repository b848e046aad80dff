// Neighbor lists from the tree, a warp for each 32 targets along the curve.
//
// Oracle: oracle::rows, matched exactly.
//
// Most groups fit their hits in shared memory, claim their rows with one atomic add, and write them: one pass. A group
// with more candidates counts to the end and then searches again, writing as it goes. A group with far more is
// deferred, and then split between many warps: search_parts counts, place_parts claims, and search_parts writes.
#include "nearkin/group.cuh"

using namespace nearkin;

// Mirrors gpu/search.rs.
constexpr u32 WARPS = 2;
// A group is deferred after this many rounds of 32 particles, so that no warp runs for long alone.
constexpr u32 MAX_ROUNDS = 1024;

template <class T>
struct Member {
    Target target;
    Vec3<T> position;
};

// Lanes past the last target repeat it.
template <class T>
__device__ inline Member<T> load_member(const Job<T>& job, u32 group) {
    u32 place = min(u64(group * WARP_SIZE + lane_index()), job.targets.count - 1);
    Point<T> point = load_record(job.targets.sorted + place);
    return {job.target_at(place, point.tag), point.position};
}

template <class T>
__device__ inline Member<T> among_lanes(Member<T> member, u32 lanes) {
    if (lanes == FULL_WARP) return member;
    return shuffle(member, lanes >> lane_index() & 1 ? lane_index() : __ffs(lanes) - 1);
}

template <class V>
__device__ inline Vec3<i32> wrap_of(const Job<typename V::Real>& job, const Target& target) {
    return V::SHIFTS ? job.targets.wraps[target.index] : Vec3<i32>{0, 0, 0};
}

// Searches for the targets in `lanes`, which share a system.
template <class V, class T = typename V::Real>
__device__ inline void search_lanes(const Job<T>& job, GroupScratch<V>& scratch, u32 number, u32 lanes,
                                    Member<T> member) {
    Group<V> group(job, scratch, number * WARP_SIZE, lanes, member.target, member.position);
    if (!group.find_images()) return;

    u32 count = 0;
    u64 slot = 0;
    bool has_spilled = false;
#pragma unroll 1
    for (bool is_writing = false;; is_writing = true) {
        auto write = [&](bool ends_row) {
            if (V::TILES == 1) return;
            write_hits(job, scratch.tiles, group.hit_tiles, group.hits, slot, ends_row, wrap_of<V>(job, member.target));
            slot += group.hits;
        };
        bool finished = group.sweep(0, 1, MAX_ROUNDS, [&] {
            if (is_writing) write(false);
            count += group.hits, has_spilled = true;
        });
        if (!finished) {
            if (lane_index() == 0) job.deferred[job.tally->deferred.add(1)] = {number, lanes, 0, 0};
            return;
        }
        if (!is_writing) {
            if (job.has(STATS) && lane_index() == 0) job.record_stats(__popc(lanes), group.candidates, group.nodes);
            bool fits;
            slot = claim_rows(job, lanes >> lane_index() & 1, member.target.row, count + group.hits, fits);
            if (!fits) return;
            if (has_spilled) continue;
        }
        return write(true);
    }
}

// Launch: blocks of WARPS warps, a warp for each group, and at least one block.
// Writes: the counts, starts and rows of every group that is not deferred; the tally.
template <class V>
__global__ void __launch_bounds__(WARPS* WARP_SIZE) search_groups(const __grid_constant__ Job<typename V::Real> job) {
    __shared__ GroupScratch<V> scratch[WARPS];
    u32 number = blockIdx.x * WARPS + warp_in_block();
    if (job.has_faulty_input() || number * WARP_SIZE >= job.targets.count) return;

    u32 left = warp_ballot(number * WARP_SIZE + lane_index() < job.targets.count);
    do {
        auto member = load_member(job, number);
        u32 lanes = left;
        if (V::GENERAL) lanes &= warp_ballot(member.target.system == shuffle(member.target.system, __ffs(left) - 1));
        search_lanes<V>(job, scratch[warp_in_block()], number, lanes, among_lanes(member, lanes));
        left &= ~lanes;
    } while (V::GENERAL && left);
}

// Launch:   blocks of WARPS warps, a warp for each part of each deferred group.
// Counting: with one tile. Writes part_counts[(deferred * parts + part) * 32 + lane], unless the search has seen too
// many pairs. Writing:  with more. Requires that place_parts has made those offsets, and that the list has room for
// every row.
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
    if (!is_writing && shuffle(job.tally->seen.read(), 0) > job.limit) return;

    auto member = among_lanes(load_member(job, deferred->group), deferred->lanes);
    Group<V> group(job, scratch, deferred->group * WARP_SIZE, deferred->lanes, member.target, member.position);
    group.find_images();
    u64 slot = is_writing ? job.starts[member.target.row] + *part_count : 0;
    auto empty_tiles = [&] {
        if (is_writing)
            write_hits(job, scratch.tiles, group.hit_tiles, group.hits, slot, false, wrap_of<V>(job, member.target));
        slot += group.hits;
    };
    group.sweep(part, job.parts, ~0u, empty_tiles);
    empty_tiles();
    if (is_writing) return;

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
    claim_rows(job, deferred.lanes >> lane_index() & 1, load_member(job, deferred.group).target.row, count, fits);
}
